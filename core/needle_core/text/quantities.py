"""Numbers as people write them: words, separators, scales, fractions and units."""

import re
import string
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from text_to_num import find_numbers


class Unit(NamedTuple):
    dimension: str
    size: float


_UNITS: dict[str, dict[str, float]] = {
    "time": {
        "ms millisecond millis": 0.001,
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "day night": 86400,
        "wk week": 604800,
        "fortnight": 1209600,
    },
    "months": {"month": 1, "yr year": 12, "decade": 120},
    "length": {"mm millimeter millimetre": 0.001, "cm centimeter centimetre": 0.01, "meter metre": 1}
    | {"km kilometer kilometre": 1000},
    "mass": {"mg milligram": 0.001, "g gram": 1, "kg kilo kilogram": 1000},
    "volume": {"ml milliliter millilitre": 0.001, "liter litre": 1},
    "percent": {"% percent pct": 1},
    "money": {"cent pence": 0.01, "dollar buck euro usd eur $ € £": 1},
}
_SCALES = {"hundred": 1e2, "k": 1e3, "thousand": 1e3, "grand": 1e3, "lakh": 1e5, "m": 1e6, "mil": 1e6, "million": 1e6}
_SCALES |= {"b": 1e9, "bn": 1e9, "billion": 1e9, "trillion": 1e12, "dozen": 12}
_WORDS = {"half": 0.5, "quarter": 0.25, "couple": 2, "pair": 2, "once": 1, "twice": 2, "single": 1, "double": 2}
_WORDS |= {
    "triple": 3,
    "a": 1,
    "an": 1,
    "past": 1,
    "last": 1,
    "next": 1,
    "coming": 1,
    "whole": 1,
    "½": 0.5,
    "¼": 0.25,
    "¾": 0.75,
}
_PREFIXED = re.compile(r"(kilo|mega|giga|milli|micro|nano|[kmgµμn])(?:hz|hertz|pa|[wvfjbΩ]|watts?|volts?|ohms?|bytes?)")
_POWERS = {"k": (3, -3), "m": (6, 3, -3, -6), "g": (9, 6, 3), "µ": (-6,), "μ": (-6,), "n": (-9,)}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # Unlike str.lower, it keeps the length.
_DAY_22 = re.compile(r"(?:the|uary|arch|pril|may|june|july|gust|ber) twenty[ -]second$", re.IGNORECASE)
_DIGITS = r"""\d{1,3} (?:[ ]000|[\u00a0\u202f']\d{3}){1,6} (?:[.,]\d\d)?\b
            | \d{1,40} (?:[.,]\d{1,40}){0,40} | (?<![\w.])\.\d{1,40}"""
_NUMBER = re.compile(
    rf"""(?P<sign> (?<![\w)%])[-−](?=[$€£]?\.?\d) | (?<!\d[ ])\b(?:minus|negative)\s+ )?
    (?P<currency> [$€£]\s? )?
    (?: (?P<whole>\d{{1,4}}\s)? (?<![\d/])(?P<numerator>\d)/(?P<denominator>[1-9]\d?)(?![\d/])
      | (?P<digits>{_DIGITS}) (?:(?:e|\s?[x×*]\s?10\^)(?P<exponent>[-+]?\d\d?)\b)? (?P<ordinal>(?:st|nd|rd|th)\b)?
      | (?<!\w) (?:an?\s+(?=half|quarter|couple|pair))?
        (?P<word>{"|".join(_WORDS)})(?!\w|(?<!le)\s+\d) (?:\s+of)? (?:\s+an?\b)? )
    (?P<half> \s+and\s+a\s+half\b | \s?½ )?
    (?: \s*(?P<scale>{"|".join(_SCALES)})\b(?!/) )?
    (?: (?=[\s-]{{0,3}}(?:more\s+)?(?P<unit>%|[a-zµμΩ]+)(?P<half_more>\s+and\s+a\s+half\b)?) )?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Quantity:
    """One stated number. `values` are its possible readings, likeliest first."""

    start: int
    end: int
    values: tuple[float, ...]
    unit: Unit | None = None
    is_vague: bool = False  # "a" or "once" can support a value, but need not be used.


@cache
def _units() -> dict[str, Unit]:
    return {
        name + plural: Unit(dimension, size)
        for dimension, sizes in _UNITS.items()
        for names, size in sizes.items()
        for name in names.split()
        for plural in (("", "s") if len(name) > 1 else ("",))
    }


def unit_named(word: str) -> Unit | None:
    return _units().get(word)


class _Token:
    """What `find_numbers` reads. Its methods are built-ins: Ctrl-C inside Python code would make that library panic."""

    nt_separated = frozenset[object]().__contains__  # Never.

    def __init__(self, match: re.Match[str]) -> None:
        word, end = match[0].lower(), match.end()
        is_duration = word == "second" and not _DAY_22.search(match.string[max(end - 30, 0) : end])
        self.match, self.text = match, word.__str__
        self.not_a_number_part = (is_duration or word in ("seconds", "o", "billion", "trillion")).__bool__


def with_digits(text: str) -> tuple[str, list[int]]:
    """Return the text in lower case with digits for number words, and where each of its characters came from."""
    tokens = [_Token(match) for match in re.finditer(r"[A-Za-z]+|(?!(?<=ty)-)[!-~]", text)]
    characters, origins = list(text.translate(_LOWER)), list(range(len(text) + 1))
    for number in reversed(find_numbers(tokens, "en", 0)):
        first, last = tokens[number.start], tokens[number.end - 1]
        start, end = first.match.start(), last.match.end()
        if first.text() in _SCALES:
            if first is last:  # As in "2 million", which is read later.
                continue
            start -= 2 * (text[max(start - 2, 0) : start].lower() == "a ")
        characters[start:end], origins[start:end] = number.text, [start] * len(number.text)
    return "".join(characters), origins


def read_quantities(digits: str) -> list[Quantity]:
    """Read a text that has been through `with_digits`. "1 hour 30 minutes" gives its parts and their sum."""
    quantities: list[Quantity] = []
    for match in _NUMBER.finditer(digits):
        if quantities and match.start() < quantities[-1].end:
            continue
        for quantity in _quantities(match):
            total = _sum(quantities[-1], quantity, digits) if quantities else None
            quantities += [quantity, total] if total else [quantity]
    return quantities


def _quantities(match: re.Match[str]) -> list[Quantity]:
    unit = unit_named((match["currency"] or match["unit"] or "").strip())
    values = _values(match, unit)
    # Digits that may only look like one number: a list such as "1,2,3", or a rating such as "4/5".
    digits = re.finditer(r"\d+(?:\.\d+)?", match[0]) if match["numerator"] or not values else ()
    start = match.start()
    parts = [
        Quantity(start + each.start(), start + each.end(), (float(each[0]),), None, bool(values)) for each in digits
    ]
    is_definite = match["scale"] or (unit and values != [1]) or not (match["ordinal"] or match["word"] or values == [1])
    end = max(match.end("half_more"), match.end("unit")) if unit and not match["currency"] else match.end()
    return [*parts, Quantity(start, end, tuple(values), unit, not is_definite)] if values else parts


def _values(match: re.Match[str], unit: Unit | None) -> list[float]:
    word, scale = match["word"], match["scale"]
    if match["digits"]:
        plain = _readings(match["digits"], is_money=unit is not None and unit.dimension == "money")
    elif word:  # "Half" is also 50, of a brightness or a volume.
        plain = [_WORDS[word], 100 * _WORDS[word]] if _WORDS[word] < 1 and not (scale or unit) else [_WORDS[word]]
    else:
        plain = [int(match["whole"] or 0) + int(match["numerator"]) / int(match["denominator"])]
    half = 0.5 if match["half"] or (match["half_more"] and unit) else 0
    plain = [(-1 if match["sign"] else 1) * (value + half) * 10.0 ** int(match["exponent"] or 0) for value in plain]
    values = [value * _SCALES.get(scale, 1) for value in plain]
    if scale in ("m", "b", "k") and not match["currency"] and not (scale == "k" and match[0][-2].isdigit()):
        values += plain  # "5m" may be metres or minutes, and "300 K" kelvin.
    if prefixed := _PREFIXED.fullmatch(match["unit"] or ""):  # An argument may want "5 kHz" in hertz.
        values += [value * 10.0**power for value in values for power in _POWERS[prefixed[1][0]]]
    return [*values, *(-value for value in values)] if match["unit"] == "below" else values


def _readings(digits: str, is_money: bool) -> list[float]:
    """English separators first: "1,200" is 1200, while "1.234,56" and "2,5" can only be continental."""
    digits = re.sub(r"[^\d.,]", "", digits)
    if is_money and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        return [float(digits.replace(".", "")), float(digits)]
    if re.fullmatch(r"\d*\.?\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?", digits):
        return [float(digits.replace(",", ""))]
    if re.fullmatch(r"\d+,\d\d?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?", digits):
        return [float(digits.replace(".", "").replace(",", "."))]
    return []


def _sum(first: Quantity, second: Quantity, digits: str) -> Quantity | None:
    if not (first.unit and re.fullmatch(r"[\s,]*(and\s+)?", digits[first.end : second.start])):
        return None
    unit = second.unit or (Unit("time", 60) if first.unit == Unit("time", 3600) and not second.is_vague else None)
    if unit is None or unit.dimension != first.unit.dimension or unit.size >= first.unit.size:
        return None
    total = first.values[0] * first.unit.size / unit.size + second.values[0]
    return Quantity(first.start, second.end, (total,), unit)
