"""Entries, days, amounts and options that the model got wrong, and values that nothing supports."""

import difflib
import re
from typing import Any

from needle_core.gates.case import Case, value_at
from needle_core.gates.coverage import coverage_of
from needle_core.gates.grounding import moments, numbers
from needle_core.gates.grounding.checks import is_implied, spare_quantities
from needle_core.gates.grounding.options import named_choices
from needle_core.gates.grounding.tracing import TracedCall, Value
from needle_core.gates.opposites import against_choice
from needle_core.gates.repairs.edits import each_value
from needle_core.gates.scope import scope_of
from needle_core.text.units import is_money
from needle_core.types.values import ABSENT

_CENTS = re.compile(r"(?i)cents|pence|(?:smallest|minor) (?:currency )?unit")
_NAMESPACES = ("namespace", "domain")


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
def complete_ranges(case: Case, call: TracedCall, value: Value) -> str | None:
    """An end that was left out or repeats the start, where the request says "7-8am" or "at 9 for an hour"."""
    if not (value.slot.is_end and "string" in value.slot.types):
        return None
    starts = [each for each in call.stated if each is not value and len(moments.parts(each.value)) == 2]
    if len(starts) != 1 or (value.ground == "words" and value.value != starts[0].value):
        return None
    start, taken = starts[0], case.held_besides(value)
    clock = moments.parts(start.value)[1]
    end = moments.end_after(clock, start.indices, taken, case.request)  # type: ignore[arg-type]
    takes_both = value.slot.keyword("format") == start.slot.keyword("format") and not value.slot.is_date
    return moments.with_part(start.value, clock, end) if end and takes_both else None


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
    # Models write cents unasked, since many payment tools want them.
    is_in_cents = is_money(whole.unit) and value.value == round(100 * amount) and not _CENTS.search(call.tool.key)
    is_of_its_kind = is_of_its_kind or is_in_cents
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


def _is_given(call: TracedCall, value: Value) -> bool:
    return value.slot.path[-1] in value_at(call.call, value.slot.path[:-1])  # type: ignore[operator]


def _is_miscopied(value: str, request: str) -> bool:
    tokens, size = request.lower().split()[:200], len(value.split())
    spans = [" ".join(tokens[start : start + size]).strip(".,;:!?\"'()") for start in range(len(tokens))]
    return (
        len(value) < 80 and not moments.parts(value) and bool(difflib.get_close_matches(value.lower(), spans, 1, 0.75))
    )
