"""What code knows better than the model. Each repair acts only where the request leaves no doubt."""

import difflib
import re
import zoneinfo
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from needle_core.gates.case import Case, value_at
from needle_core.gates.coverage import coverage_of
from needle_core.gates.grounding import moments, numbers, strings
from needle_core.gates.grounding.checks import is_implied, spare_quantities
from needle_core.gates.grounding.options import named_choices
from needle_core.gates.grounding.tracing import ZONE, TracedCall, Value
from needle_core.gates.meanings import meaning
from needle_core.gates.opposites import against_choice, against_tool
from needle_core.gates.scope import scope_of
from needle_core.gates.slots import slot_at
from needle_core.text.lexicon import stem
from needle_core.types.conversation import Call
from needle_core.types.results import Repair
from needle_core.types.values import ABSENT, with_value

_NAMESPACES = ("namespace", "domain")
_REPETITION = re.compile(r"(?i)\b(?:twice|thrice|times|both|each|again|another|two|three|four|five|[2-9])\b")


class Edit(NamedTuple):
    """What one call becomes. None drops it."""

    at: int
    change: Callable[[Call], Call | None]
    repair: Repair


Mender = Callable[[Case], Iterator[Edit]]


def repaired(case: Case, menders: tuple[Mender, ...]) -> tuple[Case, list[Repair]]:
    """Apply the repairs in turn, so that each sees what those before it left."""
    made = []
    for mender in menders:
        if edits := list(mender(case)):
            calls: list[Call | None] = [traced.call for traced in case.calls]
            for index, change, repair in edits:
                calls[index] = (call := calls[index]) and change(call)
                made.append(repair)
            case = case.with_calls(filter(None, calls))
    return case, made


def each_value(mend: Callable[[Case, TracedCall, Value], Any]) -> Mender:
    """Make a repair of a function that returns what a value should be: None to leave it, `ABSENT` to drop it."""

    def mender(case: Case) -> Iterator[Edit]:
        for index, call in enumerate(case.calls):
            for value in call.values:
                if (right := mend(case, call, value)) is not None and right != value.value:
                    yield _edit(index, value, right)

    mender.__name__ = mend.__name__
    return mender


@each_value
def use_records(case: Case, call: TracedCall, value: Value) -> Any:
    """A name becomes the id of the one entry that it names."""
    return value.record.value if value.record and value.record.outcome == "replace" else None


@each_value
def qualify_names(case: Case, call: TracedCall, value: Value) -> Any:
    """A name is unique only in its namespace, so a call to an entry takes that too, if the tool has several."""
    slot = value.slot
    if value.ground != "empty" or slot.key not in _NAMESPACES:
        return None
    entries = {each.record.fields for each in call.values if each.record and each.record.outcome == "grounded"}
    found = [text for fields in entries for key, text in fields if key.lower() == slot.key]
    is_list = "array" in slot.types
    options = slot.inner(0).options if is_list else slot.options
    if len(found) != 1 or len(options) == 1 or (options and found[0] not in options):
        return None
    return found if is_list else found[0]


@each_value
def resolve_moments(case: Case, call: TracedCall, value: Value) -> str | None:
    """Models miscount days. What the request states and nothing uses beats anything from earlier."""
    slot, request = value.slot, case.request
    if not (value.slot.is_date or moments.parts(value.value)) or value.is_choice:
        return None
    claimed = {part for each in case.values for part in moments.parts(each.value)}
    if value.ground == "empty":
        is_only_place = len(case.calls) == 1 and (
            case.extracting or sum(each.slot.is_date for each in call.values) == 1
        )
        day = moments.stated_instead(None, slot, request, claimed) if is_only_place else None
        is_free = case.extracting or all(place.start in scope_of(case).live - case.held for place, _ in request.dates)
        return day.isoformat() if day and is_free and len(slot.path) == 1 else None
    text = value.value
    for part in moments.parts(text):
        right = moments.stated_instead(part, slot, request, claimed)
        if not right and case.sources.held_back and not moments.find_part(part, slot, request):
            right = moments.stated_instead(part, slot, case.sources.held_back, set())
        text = moments.with_part(text, part, right) if right else text
    return text


@each_value
def convert_units(case: Case, call: TracedCall, value: Value) -> float | None:
    """The request's one amount of this kind, if it takes a sum or a sign to get it: "2 hours" for `minutes`."""
    slot = value.slot
    if value.places or not slot.types & {"integer", "number"}:
        return None
    is_left_out = value.ground == "empty" and not slot.is_required
    if len(parts := {tuple(each) for _, each in numbers.calendar_parts(slot, case.request)}) == 1:
        readings = set(parts.pop())
        is_wanted = not is_left_out or (slot.key.startswith("minute") and len(case.calls) == 1 and readings != {0})
        return readings.pop() if len(readings) == 1 and is_wanted else None
    if is_left_out:
        return None
    spare = [each for each in spare_quantities(case) if numbers.amounts(each, slot)]
    whole = max(spare, key=lambda each: each.end - each.start, default=None)
    if whole is None or any(not whole.start <= each.start < whole.end for each in spare):
        return None
    amount = numbers.amounts(whole, slot)[0]
    is_of_its_kind = (slot.unit and (whole.unit or whole.letter)) or whole.unit == "cent" or value.value == -amount
    is_alone = sum(each.ground == "none" and not isinstance(each.value, str) for each in case.values) <= 1
    amount = float(f"{amount:.6g}") if case.extracting and amount != round(amount, 2) else amount
    # A tool gets a converted amount only if nobody has to choose how to round it.
    is_exact = amount == round(amount, 0 if "integer" in slot.types else 9 if case.extracting else 2)
    is_usable = is_of_its_kind and is_alone and is_exact and slot.allows(amount)
    return (int(amount) if amount == int(amount) else amount) if is_usable else None


@each_value
def follow_choices(case: Case, call: TracedCall, value: Value) -> str | bool | None:
    """An option or a flag becomes the one that the request names: "louder" is not `down`."""
    slot = value.slot
    is_wrong = value.is_choice and (not value.places or against_choice(case, call, value) is not None)
    if (case.extracting and value.ground != "empty") or not (
        is_wrong or (value.ground == "empty" and slot.is_required)
    ):
        return None
    live = set(range(len(case.request.words))) if case.extracting else scope_of(case).live - scope_of(case).in_values
    named = {choice: each for choice, each in named_choices(slot, case.request).items() if each.indices <= live}
    if len(named) != 1 or len(case.calls) > 1:
        return None
    ((choice, support),) = named.items()
    is_plain = support.is_exact or (is_wrong and against_choice(case, call, value) is not None)
    return choice if is_plain and support.indices.isdisjoint(case.held - value.indices) else None


@each_value
def narrow_by_choices(case: Case, call: TracedCall, value: Value) -> list[str | bool] | None:
    """A domain that was left out takes the one option that the request names: "the kitchen lights"."""
    is_filter = "array" in value.slot.types and value.slot.key in _NAMESPACES
    if value.ground != "empty" or not is_filter or len(case.calls) > 1:
        return None
    named = named_choices(value.slot.inner(0), case.request)
    free = scope_of(case).live - case.held
    return list(named) if len(named) == 1 and all(each.indices <= free for each in named.values()) else None


@each_value
def complete_copies(case: Case, call: TracedCall, value: Value) -> str | None:
    """A phone number, address or quotation that was cut short is made whole, and code keeps its punctuation."""
    request, shape = case.request, strings.shape_of(value.slot)
    found = list(dict.fromkeys(shape.pattern.findall(request.text))) if shape and shape.name != "SQL" else []
    if value.ground == "empty":
        is_free = case.extracting and len(found) == 1 and all(each.value != found[0] for each in case.values)
        return found[0] if is_free and "string" in value.slot.types and len(value.slot.path) == 1 else None
    if not (value.is_text and value.places):
        return None
    if shape and shape.name.startswith("a time zone") and "/" not in value.value:
        return _zones().get(value.value.lower())
    if len(whole := [each for each in found if value.value in each]) == 1:
        return whole[0]
    for place in request.quotations if value.is_exact else ():
        others = {at for each in case.values if each is not value for at in each.indices}
        text = _quoted(request.text, *request.extent(place))
        is_cut = len(value.places) == 1 and value.indices < set(place) and 2 * len(value.indices) > len(place)
        if others.isdisjoint(place) and (is_cut or (f"`{text}`" in request.text and value.indices == set(place))):
            return text
    return None


def split_names(case: Case) -> Iterator[Edit]:
    """A full name in the argument for a first name is shared with that for the last."""
    for index, call in enumerate(case.calls):
        by_name = {value.slot.name[0].text: value for value in call.values if "name" in value.slot.key.lower()}
        first, last = (next((by_name[key] for key in keys if key in by_name), None) for keys in _NAME_PARTS)
        if (
            first
            and last
            and first.is_text
            and len(parts := first.value.split()) == 2
            and last.value in (None, parts[1])
        ):
            yield from (_edit(index, first, parts[0]), _edit(index, last, parts[1]))


_NAME_PARTS = (("first", "given"), ("last", "family", "surname"))


@each_value
def drop_baseless(case: Case, call: TracedCall, value: Value) -> Any:
    """An optional argument that nothing supports is left out. A near copy stays: the user did give a value."""
    slot = value.slot
    if value.ground == "empty" and slot.is_required and value.value is None:
        return slot.keyword("default")
    if value.is_choice and not case.extracting and against_choice(case, call, value) is not None:
        return None
    if slot.is_required or value.ground not in ("none", "empty") or not _is_given(call, value):
        return None
    if value.ground == "empty":
        return ABSENT
    is_bent = (
        any(token.wanted for token in case.tokens(value))
        if value.is_choice
        else bool(spare_quantities(case)) and not isinstance(value.value, str)
    )
    is_kept = is_bent or (value.is_text and _is_miscopied(value.value, case.request.text))
    # A garbled name must not be dropped, which would turn a call for one thing into a call for all.
    is_only_name = value.is_text and not case.extracting and not any(each.is_text for each in call.stated)
    is_kept = is_kept or (is_only_name and value.slot.is_for("entity") and bool(coverage_of(case).leftovers))
    return None if is_kept or is_implied(value, case) else ABSENT


def follow_verb(case: Case) -> Iterator[Edit]:
    """ "Unlock" asks for `unlock_door`, when that differs from `lock_door` in nothing else."""
    for index, call in enumerate(case.calls):
        if (word := against_tool(case, call)) is None:
            continue
        own, said = {stem(each.text) for each in call.meaning.name}, case.request.words[word].senses
        twins = [
            rival.name
            for rival in case.tools.values()
            if slot_at(rival).keys == slot_at(call.tool).keys and len(meaning(rival).name) == len(own)
            if [not said.isdisjoint(each.senses) for each in meaning(rival).name if stem(each.text) not in own]
            == [True]
        ]
        if len(twins) == 1:
            repair = Repair("changed_tool", call.tool.name, after=twins[0])
            yield Edit(index, lambda old, name=twins[0]: Call(name, old.arguments), repair)  # type: ignore[misc]


def drop_repeats(case: Case) -> Iterator[Edit]:
    """Drop a call that has finished, or is listed twice without being asked for twice."""
    calls, finished = [each.call for each in case.calls], [each.call for each in case.finished]
    is_deliberate = len(calls) > 1 and any(each.start not in case.held for each in case.request.places(_REPETITION))
    for index, call in enumerate(calls) if not all(call in finished for call in calls) else ():
        if call in finished or (call in calls[:index] and not is_deliberate):
            yield _drop(index, call)


def drop_ruled_out(case: Case) -> Iterator[Edit]:
    """Drop a call that the request negates or takes back, if it plainly asks for another instead."""
    objections = [scope_of(case).objection(call) for call in case.calls] if len(case.calls) > 1 else []
    wanted = {call.tool.name for call, objection in zip(case.calls, objections, strict=False) if not objection}
    for index, (call, objection) in enumerate(zip(case.calls, objections, strict=False)):
        kinds = ("negated", "retracted") if call.tool.name in wanted else ("negated",)
        if wanted and objection and objection.kind in kinds:
            yield _drop(index, call.call)


def _edit(index: int, value: Value, right: Any) -> Edit:
    slot, is_dropped = value.slot, right is ABSENT
    kind = "dropped_argument" if is_dropped else "changed"
    repair = Repair(kind, slot.tool.name, slot.label, value.value, None if is_dropped else right)  # type: ignore[arg-type]
    return Edit(index, lambda call: Call(call.name, with_value(call.arguments, slot.path, right)), repair)


def _drop(index: int, call: Call) -> Edit:
    return Edit(index, lambda _: None, Repair("dropped_call", call.name, before=call.arguments))


def _is_given(call: TracedCall, value: Value) -> bool:
    return value.slot.path[-1] in value_at(call.call, value.slot.path[:-1])  # type: ignore[operator]


@cache
def _zones() -> dict[str, str]:
    """Each zone by the city that it is named for."""
    zones = sorted(zoneinfo.available_timezones(), key=len, reverse=True)
    return {zone.rpartition("/")[2].replace("_", " ").lower(): zone for zone in zones if ZONE.match(zone)}


def _quoted(text: str, start: int, end: int) -> str:
    """Widen a quotation's words to its marks."""
    before, after = (
        re.search(r"[^\"“‘'`\w]*\Z", text[max(start - 9, 0) : start]),
        re.match(r"[^\"”’'`\w]*", text[end : end + 9]),
    )
    return f"{before and before[0]}{text[start:end]}{after and after[0]}".strip("\r\n")


def _is_miscopied(value: str, request: str) -> bool:
    tokens, size = request.lower().split()[:200], len(value.split())
    spans = [" ".join(tokens[start : start + size]).strip(".,;:!?\"'()") for start in range(len(tokens))]
    return (
        len(value) < 80 and not moments.parts(value) and bool(difflib.get_close_matches(value.lower(), spans, 1, 0.75))
    )
