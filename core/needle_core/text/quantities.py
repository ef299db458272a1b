"""Numbers as people write them: words, separators, scales, fractions and units."""

import re
import string
from dataclasses import dataclass

from text_to_num import find_numbers

from needle_core.text.units import convert, is_money, read_unit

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
_SMALLER = {"week": "day", "day": "hour", "hour": "minute", "minute": "second", "foot": "inch", "pound": "ounce"}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # Unlike str.lower, it keeps the length.
_DAY_22 = re.compile(r"(?:the|uary|arch|pril|may|june|july|gust|ber) twenty[ -]second$", re.IGNORECASE)
_DIGITS = r"""\d{1,3} (?:[ ]000|[\u00a0\u202f']\d{3}){1,6} (?:[.,]\d\d)?\b
            | \d{1,40} (?:[.,]\d{1,40}){0,40} | (?<![\w.])\.\d{1,40}"""
_NUMBER = re.compile(
    rf"""(?P<sign> (?<![\w)%])[-−](?=[$€£¥₹₩]?\.?\d) | (?<!\d[ ])\b(?:minus|negative)\s+ )?
    (?P<currency> [$€£¥₹₩]\s? )?
    (?: (?P<whole>\d{{1,4}}\s)? (?<![\d/])(?P<numerator>\d)/(?P<denominator>[1-9]\d?)(?![\d/])
      | (?P<digits>{_DIGITS}) (?:(?:e|\s?[x×*]\s?10\^)(?P<exponent>[-+]?\d\d?)\b)? (?P<ordinal>(?:st|nd|rd|th)\b)?
      | (?<!\w) (?:an?\s+(?=half|quarter|couple|pair))?
        (?P<word>{"|".join(_WORDS)})(?!\w|(?<!le)\s+[\d$€£¥₹₩]) (?:\s+of)? (?:\s+an?\b)? )
    (?P<half> \s+and\s+a\s+half\b | \s?½ )?
    (?: \s*(?P<scale>{"|".join(_SCALES)})\b(?![/²³]) )?
    (?=(?P<gap>[\s-]{{0,3}}(?:more\s+)?))""",
    re.VERBOSE,
)
_AND_A_HALF = re.compile(r"\s+and\s+a\s+half\b")
# As in "5 below" and "33.86 S". A lone letter needs a degree sign or two decimals, or it may be seconds or watts.
_BEARING = re.compile(
    r"""(?: (?:°|\sdegrees?)? \s? (?=below(?:\s0|\sfreezing)?(?!\s?\w)|north|south|east|west)
          | (?: ° | (?<=\.\d\d) | (?<=\.\d{3}) | (?<=\.\d{4}) ) \s? )
        (?: (?P<negative>below(?:\s0)?|s(?:outh)?|w(?:est)?) | n(?:orth)? | e(?:ast)? )\b(?!/)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Quantity:
    """One stated number. `values` are its possible readings, likeliest first."""

    start: int
    end: int
    values: tuple[float, ...]
    unit: str | None = None
    is_vague: bool = False  # "a" or "once" can support a value, but need not be used.
    letter: str = ""  # The m of "5m" or the k of "5k", which may be a unit and not a scale.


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
    text, start = match.string, match.start()
    bearing = _BEARING.match(text, match.end())
    following = None if match["ordinal"] or bearing else read_unit(text, match.end("gap"))
    unit, end = following or (None, match.end())
    if match["currency"] and not is_money(unit):
        unit, end = (read_unit(match["currency"]) or (None,))[0], match.end()
    half = _AND_A_HALF.match(text, end) if following else None
    values = _values(match, unit, has_half=bool(match["half"] or half))
    if bearing:
        values, end = [-abs(value) if bearing["negative"] else value for value in values], bearing.end()
    # Digits that may only look like one number: a list such as "1,2,3", or a rating such as "4/5".
    digits = re.finditer(r"\d+(?:\.\d+)?", match[0]) if match["numerator"] or not values else ()
    parts = [
        Quantity(start + each.start(), start + each.end(), (float(each[0]),), None, bool(values)) for each in digits
    ]
    is_definite = match["scale"] or (unit and values != [1]) or not (match["ordinal"] or match["word"] or values == [1])
    whole = Quantity(
        start,
        half.end() if half else end,
        tuple(values),
        unit,
        not is_definite,
        match["scale"] if match["scale"] in ("m", "k") else "",
    )
    return [*parts, whole] if values else parts


def _values(match: re.Match[str], unit: str | None, has_half: bool) -> list[float]:
    word, scale = match["word"], match["scale"]
    if match["digits"]:
        plain = _readings(match["digits"], is_money(unit))
    elif word:  # "Half" is also 50, of a brightness or a volume.
        plain = [_WORDS[word], 100 * _WORDS[word]] if _WORDS[word] < 1 and not (scale or unit) else [_WORDS[word]]
    else:
        plain = [int(match["whole"] or 0) + int(match["numerator"]) / int(match["denominator"])]
    factor = (-1 if match["sign"] else 1) * 10.0 ** int(match["exponent"] or 0)
    plain = [(value + has_half / 2) * factor for value in plain]
    values = [value * _SCALES.get(scale, 1) for value in plain]
    # "5m" may be metres or minutes, "300 K" kelvin and "5k" a run.
    return values + plain if scale in ("m", "b", "k") and not is_money(unit) else values


def _readings(digits: str, of_money: bool) -> list[float]:
    """English separators first: "1,200" is 1200, while "1.234,56" and "2,5" can only be continental."""
    digits = re.sub(r"[^\d.,]", "", digits)
    if of_money and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        return [float(digits.replace(".", "")), float(digits)]
    if re.fullmatch(r"\d*\.?\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?", digits):
        return [float(digits.replace(",", ""))]
    if re.fullmatch(r"\d+,\d\d?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?", digits):
        return [float(digits.replace(".", "").replace(",", "."))]
    return []


def _sum(first: Quantity, second: Quantity, digits: str) -> Quantity | None:
    """As in "1 hour 30", "5 feet 11 inches" and "3 dollars and 20 cents"."""
    smaller = "cent" if is_money(first.unit) and second.unit else _SMALLER.get(first.unit or "")
    is_joined = re.compile(r"[\s,]*(and\s+)?").fullmatch(digits, first.end, second.start)
    is_bare = not (second.unit or second.is_vague) and first.unit in ("hour", "foot")
    if not (first.unit and smaller and is_joined and (second.unit == smaller or is_bare)):
        return None
    total = (convert(first.values[0], first.unit, smaller) or 0) + second.values[0]
    return Quantity(first.start, second.end, (total,), smaller)
