"""Evidence for numbers, in the unit that the argument asks for."""

import calendar
import math
import re
from typing import Any

from needle_core.gates.evidence.profiles import Slot
from needle_core.gates.evidence.traces import Support
from needle_core.gates.reading.passages import Passage
from needle_core.text.lexicon import UP, is_a, opposites, word_set
from needle_core.text.quantities import Quantity

_ARTICLES = word_set("a an past last next coming whole")
_DOWNWARDS = re.compile(r"(?i:\b(?:back\w*|rewind|south|west|los[est]+|less|below)\b)|\d°? ?[SW]\b|\w ?[-−] ?\d")
_EITHER_END = r"all the way|as \w+ as|completely"
_EXTREMES = {
    "maximum": re.compile(rf"(?i)\b(?:max|maximum|full|fully|(?:high|bright|loud|hott|fast)est|{_EITHER_END})\b"),
    "minimum": re.compile(rf"(?i)\b(?:minimum|off|mute|none|no|(?:low|dimm|quiet|cold|slow)est|{_EITHER_END})\b"),
}
_FLOAT_DIGITS = 1e14


def find_number(value: float, slot: Slot, passage: Passage) -> Support | None:
    if abs(value) > _FLOAT_DIGITS:  # A float cannot tell it from its neighbours, so unless it is round, compare digits.
        places = passage.find(str(value))
        if places or (isinstance(value, int) and (value % 1000 or value.bit_length() > 1000)):
            return Support(passage, places) if places else None
    targets = [value, -value] if value < 0 and _points_down(passage) else [value]
    stated = [
        place
        for place, quantity in passage.quantities
        if any(_is_equal(target, reading) for reading in converted(quantity, slot) for target in targets)
    ]
    if places := [place for place in stated if len(place) > 1 or passage.word_at(place.start) not in _ARTICLES]:
        return Support(passage, places)
    places = _calendar_parts(value, slot, passage)
    if not places and passage.source == "request":
        # "A pizza" is one pizza, but "a payment" is not of 1.
        counted = stated if any(is_a(word.text, "count") for word in slot.name) else []
        places = _extremes(value, slot, passage) or _durations(value, slot, passage) or counted
    return Support(passage, places, is_exact=False) if places else None


def converted(quantity: Quantity, slot: Slot) -> tuple[float, ...]:
    """A quantity's readings in the argument's unit."""
    wanted, given, values = slot.unit, quantity.unit, quantity.values
    dimensions = {unit.dimension for unit in (wanted, given) if unit}
    if len(dimensions) == 2 and dimensions != {"months", "time"}:  # "112 kg" is no percentage.
        return ()
    if given and given.dimension == "percent":
        is_whole = "integer" in slot.types or (slot.keyword("maximum") or 0) > 1
        return values if is_whole else (*values, *(value / 100 for value in values))
    if wanted and given and wanted.dimension == given.dimension:
        return tuple(value * given.size / wanted.size for value in values)
    if wanted and wanted.dimension == "money":
        return (*values, *(value / wanted.size for value in values))
    if wanted and given and (given.dimension, wanted.dimension) == ("months", "time"):
        days = 30 if given.size == 1 else 365 * given.size / 12
        return tuple(value * days * 86400 / wanted.size for value in values)
    return values


def only_amount(slot: Slot, request: Passage) -> float | None:
    """The request's one amount of this argument's kind, if it takes a sum to get it: "2 hours" for `minutes`."""
    unit = slot.unit
    if unit is None or sum(bool(other.unit and other.unit.dimension == unit.dimension) for other in slot.siblings) > 1:
        return None
    stated = [
        (place, each) for place, each in request.quantities if each.unit and each.unit.dimension == unit.dimension
    ]
    if not stated:
        return None
    whole, quantity = max(stated, key=lambda pair: len(pair[0]))
    if any(place.start not in whole for place, _ in stated) or (len(stated) == 1 and quantity.unit == unit):
        return None
    amount = round(float(converted(quantity, slot)[0]), 9)
    return int(amount) if amount.is_integer() else None if "integer" in slot.types else amount


def _is_equal(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-15 if abs(one) > 1e6 else 1e-9)


def _points_down(passage: Passage) -> bool:
    return bool(passage.matching(opposites([UP])) or _DOWNWARDS.search(passage.text))


def _calendar_parts(value: float, slot: Slot, passage: Passage) -> list[range]:
    """An hour, minute, day, month or year that is an argument of its own."""
    places = []
    for part in (word.text.removesuffix("s") for word in slot.name):
        if part in ("hour", "minute", "day", "month", "year"):
            moments: list[Any] = passage.times if part in ("hour", "minute") else passage.dates
            places += [place for place, each in moments if any(getattr(when, part) == value for when in each.values)]
    if any(word.text == "month" for word in slot.name) and value in range(1, 13):
        places += passage.find(calendar.month_name[int(value)].lower())
    return places


def _extremes(value: float, slot: Slot, passage: Passage) -> list[range]:
    bounds = (pattern for bound, pattern in _EXTREMES.items() if value == slot.keyword(bound))
    return [place for pattern in bounds for place in passage.places(pattern)]


def _durations(value: float, slot: Slot, passage: Passage) -> list[range]:
    """A duration in seconds or minutes, when the argument names no unit."""
    return [
        place
        for place, each in passage.quantities
        if not slot.unit and each.unit and each.unit.dimension == "time"
        if each.values[0] * each.unit.size in (value, 60 * value)
    ]
