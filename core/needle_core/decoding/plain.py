"""Greedy decoding with nothing added, to compare with other runtimes."""

from needle_core.engine.runtime import Feed
from needle_core.models.model import Model
from needle_core.types.errors import InputError, TooLongError


def generate(model: Model, prompt: str, max_tokens: int) -> list[int]:
    """Return the new tokens, up to and without EOS or `<|im_end|>`."""
    vocabulary, runtime = model.vocabulary, model.runtime
    tokens = ([] if vocabulary.bos is None else [vocabulary.bos]) + vocabulary.encode_markup(prompt)
    if not tokens:
        raise InputError("The prompt is empty")
    if len(tokens) > runtime.max_tokens:
        raise TooLongError(f"The prompt takes {len(tokens):,} tokens, and {model.name} reads {runtime.max_tokens:,}")
    tools_end = vocabulary.markers.get("</tools>")
    context = runtime.start(tokens.index(tools_end) + 1 if tools_end in tokens else None)
    written: list[int] = []
    for _ in range(min(max_tokens, runtime.max_tokens - len(tokens) + 1)):
        token = int(runtime.extend([Feed(context, written[-1:] or tokens)])[0].argmax())
        if token in (vocabulary.eos, vocabulary.markers.get("<|im_end|>")):
            break
        written.append(token)
    return written
