"""A user's examples: checked, split, and laid out as the model will meet them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from os import PathLike
from random import Random
from typing import Any

from needle_core.decoding.answering import shortlists
from needle_core.decoding.excerpts import focused
from needle_core.decoding.presentation import presented
from needle_core.decoding.prompts import training_ids
from needle_core.decoding.prompts.needle import REPLY_CHARACTERS
from needle_core.evaluation.examples import JOURNAL, Example, read_examples
from needle_core.evaluation.labels import without_nulls
from needle_core.gates.form import check_form
from needle_core.models.model import Model
from needle_core.text.system_text import with_date_fact
from needle_core.tools.definitions import as_schema, as_tools
from needle_core.tools.descriptions import with_listed_options
from needle_core.tools.schemas import compact_json
from needle_core.tuning.training_batches import Sample
from needle_core.types.conversation import MAX_REQUEST_CHARACTERS, MAX_SYSTEM_CHARACTERS, Conversation, Turn, check_text
from needle_core.types.errors import InputError, NeedleError
from needle_core.types.tool import Schema, Tool

MAX_EXAMPLE_TOKENS = 4096  # Training keeps about 2 MB for each token of a 135M-parameter model.

# A journal has a closing step for nearly every request. They all teach the same, so one in this many is enough.
CLOSING_STEPS = 5

# Training needs no more of a tool, and a checkpoint's key is made from just these.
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
    specs = tuple({field: getattr(tool, field) for field in _TOOL_FIELDS} for tool in offered)
    examples = _read_checked(path, specs, system)
    if isinstance(validation, float):
        examples, held = _split(examples, validation, rng)
    else:
        held = _read_checked(validation, specs, system)
        seen = {_requests(example.conversation) for example in examples}
        if repeated := next((example for example in held if _requests(example.conversation) in seen), None):
            raise InputError(f"{validation}, {repeated.place}: this request is also in {path}, so it cannot score it.")
    with_effects = tuple(map(as_schema, offered))
    return examples, [replace(example, tools=with_effects) if example.tools is specs else example for example in held]


def _read_checked(path: str | PathLike[str], tools: tuple[Schema, ...], system: str | None) -> list[Example]:
    """Read examples, give `tools` and `system` to those without, and refuse answers that the grammar would forbid."""
    examples = []
    for row in _with_fewer_closings(read_examples(path)):
        conversation = replace(row.conversation, system=row.conversation.system or system or "")
        try:
            check_text("request", conversation.request or "", MAX_REQUEST_CHARACTERS)
            check_text("system text", conversation.system, MAX_SYSTEM_CHARACTERS)
            if not (offered := as_tools(row.tools or tools)):
                raise InputError('it has no "tools", and none were given for the whole file')
            example = without_nulls(replace(row, tools=row.tools or tools, conversation=conversation), offered)
            if findings := check_form(example.calls, offered):
                raise InputError(findings[0].message)
        except NeedleError as error:
            raise InputError(f"{path}, {row.place}: {error}") from error
        examples.append(example)
    return examples


def _with_fewer_closings(examples: Sequence[Example]) -> Iterator[Example]:
    closings = count()
    for example in examples:
        is_closing = example.source == JOURNAL and example.conversation.request is None and not example.calls
        if not is_closing or next(closings) % CLOSING_STEPS == 0:
            yield example


def _split(examples: Sequence[Example], share: float, rng: Random) -> tuple[list[Example], list[Example]]:
    """Return training and validation examples. A chat, or a request that is given twice, is never on both sides."""
    last_of_row = {example.place: example for example in examples}
    groups = defaultdict(list)
    for example in examples:
        groups[_requests(last_of_row[example.place].conversation)].append(example)
    if len(groups) < 2:
        raise InputError("Tuning needs at least two different requests, since some are held out to score it.")
    shuffled = rng.sample(list(groups.values()), len(groups))
    held = min(max(round(len(groups) * share), 1), len(groups) - 1)
    return [each for group in shuffled[held:] for each in group], [each for group in shuffled[:held] for each in group]


def _requests(conversation: Conversation) -> tuple[str, ...]:
    texts = [*(turn.query for turn in conversation.history), conversation.request]
    return tuple(" ".join(text.casefold().split()) for text in texts if text is not None)


def as_samples(model: Model, examples: Sequence[Example], threads: int | None) -> list[Sample]:
    """Tokenise each example with the tools and the text that inference would show for it."""
    samples, limit = [], min(model.runtime.max_tokens, MAX_EXAMPLE_TOKENS)
    for example in examples:
        tools = tuple(map(with_listed_options, as_tools(example.tools)))
        dated = replace(example.conversation, system=with_date_fact(example.conversation.system))
        (ranking,) = shortlists(model, [dated], tools, threads, "cpu")
        listed = _with_called(ranking.tools, tools, example)
        shown, conversation = presented(listed) if ranking.is_cut else listed, focused(dated)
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
            raise InputError(f"The example on {example.place} has {sample.length:,} tokens; the limit is {limit:,}.")
    return samples


def _with_called(shortlist: Sequence[Tool], tools: Sequence[Tool], example: Example) -> list[Tool]:
    """A called tool that the shortlist missed takes the place of its last."""
    called = [tool for tool in tools if any(call.name == tool.name for call in example.calls)]
    kept = list(dict.fromkeys([*called, *shortlist]))[: max(len(shortlist), len(called))]
    return [tool for tool in dict.fromkeys([*shortlist, *called]) if tool in kept]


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
