"""The decode loop: reasoning if the model has any, then the call list under its grammar."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from needle_core.decoding.copying import ESCAPED, escaped_copy
from needle_core.decoding.cursor import Cursor
from needle_core.decoding.drafts import Drafter
from needle_core.decoding.matcher import Matcher, grammar_for
from needle_core.decoding.prefix_cache import TURNS, resume
from needle_core.decoding.prompts import Prompt, format_for
from needle_core.decoding.sampling import Sampler, Sampling
from needle_core.decoding.tape import Feeding, Tape
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.engine.runtime import Floats
from needle_core.models.model import Model
from needle_core.types.answer import Answer, Choice
from needle_core.types.conversation import Call
from needle_core.types.tool import Tool

# Needle's reasoning averages 21 tokens. Much more would push the request out of its window.
MAX_REASONING_TOKENS = 128


@dataclass(frozen=True)
class Job:
    """One answer to decode. Names are as the model spells them."""

    prompt: Prompt
    tools: tuple[Tool, ...]
    forced: bool  # Whether the answer must be a call.
    parallel: bool
    sampling: Sampling
    max_tokens: int
    request: str  # What values may be copied from.
    drafter: Drafter | None

    @property
    def key(self) -> str:
        """All that the answer depends on besides the model, unless it is sampled without a seed."""
        tools = [(tool.name, tool.parameters) for tool in self.tools]
        settings = (self.forced, self.parallel, self.sampling, self.max_tokens, self.request)
        return repr((self.prompt.tokens, self.prompt.request_start, tools, settings))


def decode(model: Model, job: Job) -> Feeding[Answer]:
    """Yield feeds for `drive` to run, and return the answer."""
    grammar = grammar_for(
        model.vocabulary,
        model.runtime.vocab_size,
        job.tools,
        may_be_empty=not job.forced,
        parallel=job.parallel,
        nullable=format_for(model.family, model.vocabulary).writes_null,
    )
    with grammar.matcher() as matcher:
        if matcher.error:
            return Answer(ended="grammar_error", error=matcher.error)
        return (yield from _Decoder(model, job, matcher).answer())


class _Decoder:
    def __init__(self, model: Model, job: Job, matcher: Matcher) -> None:
        self.model, self.job, self.matcher = model, job, matcher
        self.vocabulary = model.vocabulary
        self.tape = Tape(resume(model.runtime, job.prompt), job.prompt.tokens)
        self.end = min(self.tape.length + job.max_tokens, model.runtime.max_tokens)
        self.sampler = Sampler(job.sampling)
        self.cursor = Cursor()
        self.choices: list[Choice] = []
        self.prose_probabilities: list[float] = []
        self.reasoning_was_cut = False
        self.has_escapes = not ESCAPED.isdisjoint(job.request)

    def answer(self) -> Feeding[Answer]:
        prompt, runtime = self.job.prompt, self.model.runtime
        reasoning, calling = ("", True) if self.model.family.reasons == "never" else (yield from self.preamble())
        if calling:
            answer = yield from self.call_list()
        else:
            answer = Answer(ended="reply") if self.tape.length < self.end else self.truncated()
        if self.reasoning_was_cut and answer.ended in ("empty", "reply"):
            answer = Answer(ended="truncated", error="Its reasoning did not end")
        if answer.ended in ("calls", "empty", "reply"):
            answer = yield from self.rate(answer)
        if answer.calls or prompt.continues:
            self.tape.drop_draft()
            TURNS.keep(runtime, self.tape.context)
        return replace(
            answer,
            reasoning=reasoning,
            choices=tuple(self.choices),
            lost_tokens=max(len(prompt.tokens) - prompt.request_start - (runtime.window or self.end), 0),
            input_tokens=len(prompt.tokens),
            output_tokens=self.tape.length - len(prompt.tokens),
        )

    def preamble(self) -> Feeding[tuple[str, bool]]:
        """Decode up to Needle's call list. Return its reasoning, and whether a list follows."""
        markers, newline = self.vocabulary.markers, _encode(self.vocabulary, "\n")
        think, open_call = markers["<think>"], markers["<tool_call>"]
        reasoning, stop = "", None
        if self.model.family.reasons == "at will":
            _, stop = yield from self.prose(2 if self.job.forced else self.job.max_tokens)
        if self.model.family.reasons == "always" or stop == think:
            self.write([think, *newline])
            reasoning, stop = yield from self.prose(min(MAX_REASONING_TOKENS, self.job.max_tokens // 2))
            self.reasoning_was_cut = stop is None
            self.write([*([] if reasoning.endswith("\n") else newline), markers["</think>"], *newline])
            if self.job.drafter:
                self.job.drafter.reasoning = reasoning
            if stop != open_call and not self.job.forced:
                _, stop = yield from self.prose(self.job.max_tokens, [open_call])
        calling = self.job.forced or stop == open_call
        self.write([open_call] * calling)
        return reasoning.strip(), calling

    def prose(self, limit: int, opening: Sequence[int] = ()) -> Feeding[tuple[str, int | None]]:
        """Decode free text up to a marker, which is returned and not written. `opening` is a likely start."""
        pieces, stops = self.vocabulary.token_bytes, _stops(self.vocabulary)
        text, end = b"", min(self.tape.length + limit, self.end)

        def draft() -> list[int]:
            if opening and not text:
                return [*opening, *self.guess(lambda drafter: drafter.calls(self.cursor))][: self.room()]
            return self.guess(lambda drafter: drafter.prose(text.decode(errors="ignore")))

        while self.tape.length < end:
            token, probability = self.sampler.choose((yield from self.tape.logits(draft))) or (0, 0.0)
            self.prose_probabilities.append(probability)
            if token in stops:
                return text.decode(errors="replace"), token
            self.tape.write(token)
            text += pieces[token]
        return text.decode(errors="replace"), None

    def call_list(self) -> Feeding[Answer]:
        matcher, cursor, pieces = self.matcher, self.cursor, self.vocabulary.token_bytes
        forced: list[int] = []

        def draft() -> list[int]:
            guess = self.guess(lambda drafter: drafter.calls(cursor))
            return guess[: matcher.valid_length(guess)] if guess[: len(forced)] == forced else forced[: self.room()]

        while not matcher.is_stopped():
            if self.tape.length >= self.end:
                return self.truncated()
            forced = forced or matcher.forced_tokens()
            location = cursor.location()
            # A forced token needs no logits, except inside a value, where it may be bending what the model meant.
            if forced and location[0] != "value":
                token = forced.pop(0)
            else:
                logits = yield from self.tape.logits(draft)
                if not forced and self.copy_escaped(logits):
                    continue
                chosen = (forced.pop(0), 1.0) if forced else self.sampler.choose(logits, matcher.allowed_among)
                if chosen is None:
                    break
                (token, probability), best, wanted = chosen, int(logits.argmax()), None
                if best != token and not matcher.valid_length([best]):
                    wanted, location = self.vocabulary.decode([best]), cursor.divergence(pieces[best], pieces[token])
                self.choices.append(Choice(pieces[token].decode(errors="replace"), probability, *location, wanted))
            if not self.accept(token):
                break
        if matcher.error or cursor.stack or not cursor.text:
            return Answer(ended="grammar_error", error=matcher.error or "No token is allowed")
        calls = tuple(Call(**call) for call in json.loads(cursor.text))
        return Answer(calls, "calls" if calls else "empty")

    def copy_escaped(self, logits: Floats) -> bool:
        """If the model is copying a backslash, a quote or a line break as it stands, write that as JSON needs it."""
        if not self.cursor.in_value_string or not self.has_escapes:
            return False
        best = int(logits.argmax())
        text = escaped_copy(self.job.request, self.cursor, self.vocabulary.token_bytes[best])
        tokens = _encode(self.vocabulary, text) if text else []
        if not 0 < len(tokens) <= self.room() or self.matcher.valid_length(tokens) < len(tokens):
            return False
        probability = 1 / float(np.exp(logits - logits[best]).sum())
        self.choices.append(Choice(text, probability, *self.cursor.location()))
        return all(map(self.accept, tokens))

    def accept(self, token: int) -> bool:
        if not self.matcher.consume(token):
            return False
        self.cursor.advance(self.vocabulary.token_bytes[token])
        self.tape.write(token)
        return True

    def rate(self, answer: Answer) -> Feeding[Answer]:
        """Add the model's own confidence, as the makers' engine defines it."""
        if answer.ended == "reply":
            decoded = math.prod(each ** (1 / len(self.prose_probabilities)) for each in self.prose_probabilities)
        else:
            decoded = min((choice.probability for choice in self.choices), default=1.0)
        head = None
        if self.model.family.is_archive:
            yield from self.tape.flush()
            head = self.tape.context.confidence()
        return replace(answer, confidence=decoded if head is None else min(head, decoded))

    def truncated(self) -> Answer:
        return Answer(ended="truncated", error=f"It reached {self.end - len(self.job.prompt.tokens)} tokens")

    def write(self, tokens: Sequence[int]) -> None:
        for token in tokens[: self.room()]:
            self.tape.write(token)

    def guess(self, ask: Callable[[Drafter], str]) -> list[int]:
        text = ask(self.job.drafter) if self.job.drafter else ""
        return _encode(self.vocabulary, text)[: self.room()] if text else []

    def room(self) -> int:
        return self.end - self.tape.length


@lru_cache(maxsize=1024)
def _encode(vocabulary: Vocabulary, text: str) -> list[int]:
    return vocabulary.encode(text)


@lru_cache(maxsize=8)
def _stops(vocabulary: Vocabulary) -> frozenset[int]:
    return frozenset([vocabulary.eos, *vocabulary.markers.values()])
