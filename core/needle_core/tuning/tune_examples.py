"""A user's examples: checked, split, and laid out as the model will meet them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from random import Random
from typing import Any

from needle_core.decoding.answering import shortlists
from needle_core.decoding.prompts import training_ids
from needle_core.decoding.prompts.needle import REPLY_CHARACTERS
from needle_core.evaluation.examples import Example, read_examples
from needle_core.gates.form import check_form
from needle_core.models.model import Model
from needle_core.tools.definitions import as_tools
from needle_core.tools.schemas import compact_json
from needle_core.tuning.training_batches import Sample
from needle_core.types.conversation import MAX_REQUEST_CHARACTERS, MAX_SYSTEM_CHARACTERS, Conversation, Turn, check_text
from needle_core.types.errors import InputError, NeedleError
from needle_core.types.tool import Tool

MAX_EXAMPLE_TOKENS = 4096  # Training keeps about 2 MB for each token of a 135M-parameter model.

_TOOL_FIELDS = ("name", "description", "parameters", "triggers")


def training_and_validation(
    path: str | PathLike[str],
    validation: float | str | PathLike[str],
    tools: Iterable[Any],
    system: str | None,
    rng: Random,
) -> tuple[list[Example], list[Example]]:
    """Return the examples to train on and those to score on, which have no request in common."""
    offered = as_tools(tools)
    examples = _read_checked(path, offered, system)
    if isinstance(validation, float):
        return _split(examples, validation, rng)
    held = _read_checked(validation, offered, system)
    seen = {_requests(example.conversation) for example in examples}
    if repeated := next((example for example in held if _requests(example.conversation) in seen), None):
        raise InputError(f"{validation}, line {repeated.line}: this request is also in {path}, so it cannot score it.")
    return examples, held


def _read_checked(path: str | PathLike[str], tools: Sequence[Tool], system: str | None) -> list[Example]:
    """Read examples, give `tools` and `system` to those without, and refuse answers that the grammar would forbid."""
    specs = tuple({field: getattr(tool, field) for field in _TOOL_FIELDS} for tool in tools)
    examples = []
    for row in read_examples(path):
        conversation = replace(row.conversation, system=row.conversation.system or system or "")
        examples.append(example := replace(row, tools=row.tools or specs, conversation=conversation))
        try:
            check_text("request", conversation.request or "", MAX_REQUEST_CHARACTERS)
            check_text("system text", conversation.system, MAX_SYSTEM_CHARACTERS)
            if not example.tools:
                raise InputError('it has no "tools", and none were given for the whole file')
            if findings := check_form(example.calls, as_tools(example.tools)):
                raise InputError(findings[0].message)
        except NeedleError as error:
            raise InputError(f"{path}, line {example.line}: {error}") from error
    return examples


def _split(examples: Sequence[Example], share: float, rng: Random) -> tuple[list[Example], list[Example]]:
    """Return training and validation examples. A chat, or a request that is given twice, is never on both sides."""
    last_of_line = {example.line: example for example in examples}
    groups = defaultdict(list)
    for example in examples:
        groups[_requests(last_of_line[example.line].conversation)].append(example)
    if len(groups) < 2:
        raise InputError("Tuning needs at least two different requests, since some are held out to score it.")
    shuffled = rng.sample(list(groups.values()), len(groups))
    held = min(max(round(len(groups) * share), 1), len(groups) - 1)
    return [each for group in shuffled[held:] for each in group], [each for group in shuffled[:held] for each in group]


def _requests(conversation: Conversation) -> tuple[str, ...]:
    texts = [*(turn.query for turn in conversation.history), conversation.request]
    return tuple(" ".join(text.casefold().split()) for text in texts if text is not None)


def as_samples(model: Model, examples: Sequence[Example], threads: int | None) -> list[Sample]:
    """Tokenise each example with the tools that inference would show for it."""
    samples, limit = [], min(model.runtime.max_tokens, MAX_EXAMPLE_TOKENS)
    for example in examples:
        tools, conversation = as_tools(example.tools), example.conversation
        shown = _with_called(shortlists(model, [conversation], tools, threads, "cpu")[0].tools, tools, example)
        # Needle writes prose only after results, and only a line of it.
        reply = example.reply if conversation.request is None and len(example.reply) <= REPLY_CHARACTERS else ""
        answer = Turn(conversation.request, example.calls, reasoning=example.reasoning, reply=reply)
        if model.family.reasons == "always":
            answer = _reasoned(answer)
            conversation = replace(conversation, history=tuple(map(_reasoned, conversation.history)))
        prompt, tokens = training_ids(
            model.family, model.vocabulary, shown, conversation, answer.calls, answer.reasoning, answer.reply
        )
        samples.append(sample := Sample(prompt.tokens, tokens, prompt.pinned))
        if sample.length > limit:
            raise InputError(
                f"The example on line {example.line} has {sample.length:,} tokens; the limit is {limit:,}."
            )
    return samples


def _with_called(shortlist: Sequence[Tool], tools: Sequence[Tool], example: Example) -> list[Tool]:
    """A called tool that the shortlist missed takes the place of its last."""
    called = [tool for tool in tools if any(call.name == tool.name for call in example.calls)]
    return list(dict.fromkeys([*called, *shortlist]))[: max(len(shortlist), len(called))]


def _reasoned(turn: Turn) -> Turn:
    """Needle 3 is always made to reason first, so an answer without reasoning would teach it another format."""
    steps = [
        "; ".join(_derivation(key, value, turn.query or "") for key, value in call.arguments.items())
        or f"{call.name} needs no arguments"
        for call in turn.calls
    ]
    without_calls = "Done; respond." if turn.query is None else "No tool call fits this request."
    return replace(turn, reasoning=turn.reasoning or ". ".join(steps) or without_calls)


def _derivation(key: str, value: Any, request: str) -> str:
    """In the published model's own manner, such as `city 'Berlin' from query`."""
    text = value if isinstance(value, str) else compact_json(value)
    shown = f"'{text:.60}'" if isinstance(value, str) else f"{text:.60}"
    return f"{key} {shown}{' from query' * (text.casefold() in request.casefold())}"
