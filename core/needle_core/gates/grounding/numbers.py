"""Numbers, in the unit that the argument asks for."""

import calendar
import math
import re
from typing import Any

from needle_core.gates.grounding.support import Support
from needle_core.gates.slots import Slot
from needle_core.text.lexicon import UP, opposites, word_set
from needle_core.text.passage import Passage
from needle_core.text.quantities import Quantity
from needle_core.text.units import convert, is_money

_ARTICLES = word_set("a an past last next coming whole")
_DOWNWARDS = re.compile(r"(?i:\b(?:back\w*|rewind|los[est]+|below|bce?)\b)|\w ?[-−] ?\d")
_EITHER_END = r"all the way|as \w+ as(?: possible| it goes)?|completely"
_EXTREMES = {
    "maximum": re.compile(
        rf"(?i)\b(?:max|maximum|fully?(?: blast| power)?|(?:high|bright|loud|hott|fast)est|{_EITHER_END})\b"
    ),
    "minimum": re.compile(rf"(?i)\b(?:minimum|off|mute|none|no|(?:low|dimm|quiet|cold|slow)est|{_EITHER_END})\b"),
}
_FLOAT_DIGITS = 1e14
ROUNDING = 0.005  # How far a converted amount may be from the exact one, as a share of it.


def find_number(value: float, slot: Slot, passage: Passage) -> Support | None:
    if abs(value) > _FLOAT_DIGITS:  # A float cannot tell it from its neighbours, so unless it is round, compare digits.
        places = passage.find(str(value))
        if places or (isinstance(value, int) and (value % 1000 or value.bit_length() > 1000)):
            return Support.at(passage, places)
    clocks = calendar_parts(slot, passage)
    if places := [place for place, parts in clocks if value in parts]:
        return Support(passage, places)
    # Neither the 12 of "12 am" nor the 3 of "in 3 hours" is an hour of the day.
    taken = {index for place, _ in clocks for index in place}
    is_clock = slot.key == "hour" and not slot.unit
    is_down = value < 0 and (passage.matching(opposites([UP])) or _DOWNWARDS.search(passage.text))
    stated = [
        place
        for place, quantity in passage.quantities
        if (value in quantity.values or quantity.unit or slot.unit or is_down) and place.start not in taken
        if not (is_clock and quantity.unit)
        if any(_is_reading(-value if is_down and one > 0 else value, one, quantity) for one in amounts(quantity, slot))
    ]
    if places := [place for place in stated if len(place) > 1 or passage.word_at(place.start) not in _ARTICLES]:
        return Support(passage, places)
    if passage.source != "request":
        return None
    bounds = (pattern for bound, pattern in _EXTREMES.items() if value == slot.keyword(bound))
    extremes = [place for pattern in bounds for place in passage.places(pattern)]
    # "A pizza" is one pizza, but "a payment" is not of 1.
    counted = stated if any(word.is_a("count") for word in slot.name) else []
    return Support.at(passage, extremes or counted, is_exact=False)


def amounts(quantity: Quantity, slot: Slot) -> list[float]:
    """What a quantity may mean for an argument, likeliest first. It means nothing if their units do not convert."""
    given, wanted, values = quantity.unit, slot.unit, list(quantity.values)
    if quantity.letter == "m" and wanted and not is_money(wanted):
        return [each for unit in ("meter", "minute") if (each := convert(values[-1], unit, wanted)) is not None]
    if quantity.letter == "k":  # "5k" is 5 only of kilometres or kelvins.
        return values[-1:] if wanted in ("kilometer", "kelvin") else values[:1]
    if given == "second" and "latitud" in slot.senses:  # The S of "33.8 S".
        return [-abs(value) for value in values]
    if given == "percent" and wanted in (None, given):
        is_whole = "integer" in slot.types or (slot.keyword("maximum") or 0) > 1
        return values if is_whole else [*values, *(value / 100 for value in values)]
    if given and wanted:
        return [each for value in values if (each := convert(value, given, wanted)) is not None]
    if given == "cent":
        return [value / 100 for value in values]
    if wanted == "cent":
        return [*(100 * value for value in values), *values]
    if given in ("minute", "hour"):  # A bare `duration` is usually in minutes or seconds.
        return [*values, *(convert(values[0], given, unit) or 0 for unit in ("minute", "second"))]
    return values


def calendar_parts(slot: Slot, passage: Passage) -> list[tuple[range, list[int]]]:
    """The hours, minutes, days, months or years that a passage gives, if the argument is for one of those alone."""
    found: list[tuple[range, list[int]]] = []
    for part in (word.text for word in slot.name if word.text in ("hour", "minute", "day", "month", "year")):
        moments: list[Any] = passage.times if part in ("hour", "minute") else passage.dates
        found += [(place, [getattr(when, part) for when in each.values]) for place, each in moments if each.values]
        for month in range(1, 13) if part == "month" else ():
            found += [(place, [month]) for place in passage.find(calendar.month_name[month].lower())]
    return found


def has_foreign_currency(quantity: Quantity, slot: Slot) -> bool:
    """An argument that names no currency is taken to be in dollars, euros or pounds, and never in yen."""
    return is_money(quantity.unit) and not slot.unit and quantity.unit not in ("USD", "EUR", "GBP", "cent")


def _is_reading(value: float, amount: float, quantity: Quantity) -> bool:
    is_rounded = amount not in quantity.values and amount != round(amount, 2)
    return math.isclose(value, amount, rel_tol=ROUNDING if is_rounded else 1e-15 if abs(value) > 1e6 else 1e-9)
