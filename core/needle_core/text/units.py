"""The words that people use for units. Pint converts between them, and is loaded only when two differ."""

import re
from functools import cache, lru_cache
from typing import Any

# Pint's own names are no guide to English: it reads "at" as a pressure and "pm" as a length.
_NAMES = """
    millisecond ms millis | second s sec | minute min | hour h hr | day night | week wk | fortnight | month | year yr
    | millimeter mm millimetre | centimeter cm centimetre | meter metre | kilometer km kilometre | inch inches
    | foot ft feet | yard yd | mile mi | milligram mg | gram g | kilogram kg kilo | pound lb | ounce oz | stone | tonne
    | milliliter ml millilitre | liter l litre | gallon gal | pint | quart | cup | tablespoon tbsp | teaspoon tsp
    | celsius centigrade | fahrenheit | kelvin | mph | kph kmh | knot | acre | hectare | percent % pct
    | hertz hz | kilohertz khz | megahertz mhz | gigahertz ghz | watt | kilowatt kw | volt | millivolt mv | kilovolt kv
    | byte | kilobyte kb | megabyte mb | gigabyte gb | terabyte tb | pascal | kilopascal kpa | atmosphere atm | psi
    | cent pence penny pennies | USD $ dollar buck | EUR € euro | GBP £ quid sterling | JPY ¥ yen | INR ₹ rupee
    | CNY yuan rmb | CHF franc | CAD | AUD | MXN peso | KRW ₩ | SEK krona kronor | BTC bitcoin"""
_UNITS = {
    word.lower() + plural: entry.split()[0]
    for entry in _NAMES.split("|")
    for word in entry.split()
    for plural in (("", "s") if len(word) > 1 else ("",))
}
_WORD = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
_UNIT = re.compile(
    rf"""(?: (?:°\s?|deg(?:rees?)?\s)? (?P<scale>[cf])\b(?![-/'’])
           | (?:°\s?|deg(?:rees?)?\s|(?P<power>square|sq|cubic|fl|fluid)\.?\s)?
             (?P<unit>{_WORD}|m(?=[/²³]))(?P<raised>[²³])?(?![a-z'’])
             (?: (?:\sper\s|/) (?P<per>{_WORD})(?![a-z]) (?P<squared>\^?[2²]|\ssquared)? )? )""",
    re.VERBOSE,
)
_POWERS = {"square": "{}**2", "sq": "{}**2", "cubic": "{}**3", "fl": "fluid_ounce", "fluid": "fluid_ounce"}
_CALENDAR_DAYS = {"month": 30, "year": 365}  # As people count them. Pint's are the astronomers'.


def read_unit(text: str, start: int = 0) -> tuple[str, int] | None:
    """Return the unit that a lower-case text has at `start`, as Pint writes it, and where it ends."""
    if not (match := _UNIT.match(text, start)):
        return None
    if match["scale"]:
        return {"c": "celsius", "f": "fahrenheit"}[match["scale"]], match.end()
    unit = _POWERS.get(match["power"], "{}").format(_UNITS.get(match["unit"], "meter"))
    unit += {"²": "**2", "³": "**3"}.get(match["raised"], "")
    return unit + (f"/{_UNITS[match['per']]}" if match["per"] else "") + "**2" * bool(match["squared"]), match.end()


def is_money(unit: str | None) -> bool:
    return unit is not None and (unit == "cent" or unit.isupper())


def convert(amount: float, given: str, wanted: str) -> float | None:
    """Return None if the units measure different things. No currency converts to another."""
    given, wanted = (_pounds_sterling(one, other) for one, other in ((given, wanted), (wanted, given)))
    if given == wanted:
        return amount
    if is_money(given) or is_money(wanted):
        is_change = is_money(given) and is_money(wanted) and "cent" in (given, wanted)
        return (amount / 100 if given == "cent" else amount * 100) if is_change else None
    if given in _CALENDAR_DAYS and wanted not in _CALENDAR_DAYS:
        return convert(amount * _CALENDAR_DAYS[given], "day", wanted)
    line = _conversion(given, wanted)
    return line and round(line[0] * amount + line[1], 9)


def _pounds_sterling(unit: str, beside: str) -> str:
    return "GBP" if unit == "pound" and is_money(beside) else unit


@lru_cache(maxsize=1024)
def _conversion(given: str, wanted: str) -> tuple[float, float] | None:
    """The factor and the offset."""
    from pint import PintError

    try:
        zero, thousand = (_registry().Quantity(amount, given).m_as(wanted) for amount in (0.0, 1000.0))
    except PintError:
        return None
    return (thousand - zero) / 1000, zero


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()
