"""Is an answer right? Exact match, BFCL's accepted values, and counts for field F1."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from needle_core.evaluation.examples import Example
from needle_core.gates.form import check_form
from needle_core.gates.slots import slot_at
from needle_core.types.conversation import Call
from needle_core.types.tool import Tool
from needle_core.types.values import leaves


class Fields(NamedTuple):
    """Counts of (tool, argument, value) triples."""

    right: int
    given: int
    wanted: int


def wanted_calls(example: Example, tools: Sequence[Tool]) -> tuple[Call, ...]:
    """The calls that should run. None should if the label lacks a value or has one out of range."""
    return () if example.accept is None and check_form(example.calls, tools) else example.calls


def is_right(calls: Sequence[Call], example: Example, tools: Sequence[Tool], in_order: bool = False) -> bool:
    """Whether these are all the wanted calls and no others. Case, and spelling out a default, do not matter."""
    if example.accept is not None:
        return _pair_off(list(calls), list(example.accept), _is_accepted)
    given, wanted = ([_canonical(call, tools) for call in each] for each in (calls, wanted_calls(example, tools)))
    return given == wanted if in_order else _pair_off(given, wanted, lambda one, other: one == other)


def count_fields(calls: Sequence[Call], example: Example, tools: Sequence[Tool]) -> Fields:
    given, wanted = (
        Counter(
            (name, tuple(step for step in path if isinstance(step, str)), value)
            for name, arguments in (_canonical(call, tools) for call in each)
            for path, value in leaves(arguments)
        )
        for each in (calls, wanted_calls(example, tools))
    )
    return Fields((given & wanted).total(), given.total(), wanted.total())


def micro_f1(counts: Sequence[Fields]) -> float | None:
    total = sum(fields.given + fields.wanted for fields in counts)
    return 2 * sum(fields.right for fields in counts) / total if total else None


def auroc(scores: Sequence[float], labels: Sequence[bool]) -> float | None:
    """The chance that a right answer scores above a wrong one, ties counting half. None without both kinds."""
    right = Counter(score for score, label in zip(scores, labels, strict=True) if label)
    wrong = Counter(score for score, label in zip(scores, labels, strict=True) if not label)
    wins, below = 0.0, 0
    for score in sorted({*scores}):
        wins += right[score] * (below + wrong[score] / 2)
        below += wrong[score]
    return wins / (right.total() * wrong.total()) if right and wrong else None


def _canonical(call: Call, tools: Sequence[Tool]) -> tuple[str, dict[str, Any]]:
    tool = next((tool for tool in tools if tool.name == call.name), Tool(call.name))
    defaults = {key: _plain(slot_at(tool, (key,)).keyword("default")) for key in call.arguments}
    return call.name, {key: value for key, value in _plain(call.arguments).items() if value != defaults[key]}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bool):
        return frozenset([value])  # Or else True would equal 1.
    return " ".join(value.casefold().split()) if isinstance(value, str) else value


def _pair_off(given: list[Any], wanted: list[Any], fits: Callable[[Any, Any], bool]) -> bool:
    """Whether each given item can have a wanted one of its own, by augmenting paths."""
    partners: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for other in range(len(wanted)):
            if other not in tried and fits(given[item], wanted[other]):
                tried.add(other)
                if other not in partners or place(partners[other], tried):
                    partners[other] = item
                    return True
        return False

    return len(given) == len(wanted) and all(place(item, set()) for item in range(len(given)))


def _is_accepted(call: Call, accept: Call) -> bool:
    return call.name == accept.name and _matches(call.arguments, accept.arguments)


def _matches(value: Any, accepted: Any) -> bool:
    """In an accepted object each key lists its accepted values, and "" means that it may be left out."""
    if isinstance(accepted, dict):
        choices = {key: each if isinstance(each, list) else [each] for key, each in accepted.items()}
        return (
            isinstance(value, dict)
            and value.keys() <= choices.keys()
            and all(any(_matches(value.get(key, ""), choice) for choice in each) for key, each in choices.items())
        )
    if isinstance(accepted, list):
        return isinstance(value, list) and len(value) == len(accepted) and all(map(_matches, value, accepted))
    if isinstance(accepted, str) and isinstance(value, str):
        return _standardised(value) == _standardised(accepted)
    return _plain(value) == _plain(accepted)


def _standardised(text: str) -> str:
    """As BFCL compares strings."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
