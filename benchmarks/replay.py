"""A model that runs its real network but gives a scripted answer, for benchmarks and tests."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from needle_core.decoding.prompts import format_for
from needle_core.engine.runtime import Context, Feed, Floats
from needle_core.models.model import Model

# Each of the next few scripted tokens is preferred to the one after it, so that an answer recovers from a mask.
_LOOKAHEAD = 4
_MARGIN = 100.0


def replaying(model: Model, answer: str | Callable[[str], str]) -> Model:
    """Steer a model towards an answer, given with its markers, or towards what a function makes of each prompt.

    Needle's answers look like `<think>\\n...\\n</think>\\n<tool_call>[...]</tool_call>`; those of `smollm2-tools`
    are the bare list.
    """
    return replace(model, runtime=_Replay(model, answer))


class _Replay:
    def __init__(self, model: Model, answer: str | Callable[[str], str]) -> None:
        self._runtime, self._vocabulary = model.runtime, model.vocabulary
        self.vocab_size, self.max_tokens = model.runtime.vocab_size, model.runtime.max_tokens
        self.window, self.threads = model.runtime.window, model.runtime.threads
        self._opening = format_for(model.family, model.vocabulary).answer_opening
        self._answer = answer
        self._tokenise = lru_cache(maxsize=256)(self._tokens)

    def start(self, pinned: int | None = None) -> Context:
        return self._runtime.start(pinned)

    def extend(self, feeds: Sequence[Feed]) -> list[Floats]:
        outputs = self._runtime.extend(feeds)
        for feed, rows in zip(feeds, outputs, strict=True):
            if feed.outputs:
                self._steer(feed.context.tokens, rows)
        return outputs

    def _steer(self, tokens: list[int], rows: Floats) -> None:
        size = len(self._opening)
        start = next(
            end for end in range(len(tokens) - len(rows) + 1, 0, -1) if tokens[end - size : end] == self._opening
        )
        text = self._answer if isinstance(self._answer, str) else self._answer(self._vocabulary.decode(tokens[:start]))
        script, position = self._tokenise(text), 0
        for end in range(start, len(tokens) + 1):
            upcoming = script[position : position + _LOOKAHEAD]
            if (row := end - len(tokens) + len(rows) - 1) >= 0:
                for rank, token in reversed(list(enumerate(upcoming))):
                    rows[row, token] = _MARGIN * (2 * _LOOKAHEAD - rank)
            if end < len(tokens) and tokens[end] in upcoming:
                position += upcoming.index(tokens[end]) + 1

    def _tokens(self, text: str) -> list[int]:
        # A marker in front takes the dummy prefix that some tokenizers add, and is then cut off.
        end = self._vocabulary.markers["<|im_end|>"]
        tokens = self._vocabulary.encode_markup(f"<|im_end|>{text}<|im_end|>")
        return tokens[tokens.index(end) + 1 :]
