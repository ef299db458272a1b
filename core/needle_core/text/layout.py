"""A document as lines, figures, and values under labels, each with its place in the text."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from needle_core.text.labels import CURRENCY_CODES, Label, read_label
from needle_core.text.quantities import read_quantities
from needle_core.text.words import Span

LABEL_CHARACTERS = 60
BLOCK_LINES = 5

_TAX_CODE = r"(?!(?:[BGKLM]|[CKM][GLM]|BN|LB|OZ)\b) [A-Z]{1,2}\b"  # As in "3.49T", but no unit or scale.
_FIGURE = re.compile(
    rf"""(?<![\w/$€£¥₹]) (?<!\w[-.]) (?<!\d[,:])
    (?P<minus> (?<!-)[-−–] )? (?P<currency> (?:[A-Z]{{0,2}}[$€£¥₹] | (?:{CURRENCY_CODES})\.?) [ ]{{0,3}} )?
    (?P<inner>-)?
    (?P<digits> \d{{1,3}}(?:[ \u00a0\u202f]\d{{3}}){{1,4}},\d\d | \d{{1,4}}(?:[ ]\.|\.[ ])\d\d(?=[ \r]{{0,9}}$)
              | \d{{1,20}}(?:[.,']\d{{1,20}}){{0,6}} | (?<!\.)\.\d\d )
    (?![/\d]|[-.,:]\d|[ ]?%)
    (?: (?<=[.,]\d\d) (?: (?P<after> -(?![$€£]) | [ ]?C[Rr]\b ) | {_TAX_CODE} ) | (?![^\W\dx]|x\w) )
    (?P<suffix> [ ]?(?:[€£](?![ ]?\d) | (?:{CURRENCY_CODES})\b(?![ .]?\d)) )?""",
    re.VERBOSE | re.MULTILINE,
)
_COLUMN_BRACKET = re.compile(r"(?:^|[:|;\t] *|,|  |[$€£] ?)\($")
_CLOSE_BRACKET = re.compile(r"\)(?= ?[A-Z]{0,3} ?(?:[\r\n|;\t]|,\S|  |$))")
_LINE = re.compile(r"[^\s\ufeff](?:[^\r\n]*\S)?")
_LETTERS = re.compile(r"[^\W\d_]{2}")
_BREAK = re.compile(r"(?i)(?<!incl)(?<!excl)(?<!amt)(?<!adj)(?<!\bno)(?<![. ])[.;!?,]\s|\w:\s+(?=[^\W\d]{4})")
_ASIDE = re.compile(r"\([^()]{0,30}[A-Za-z]{4}[^()]{0,30}\)")
_UNIT = re.compile(r"[ -]?(?:[a-z]|['\"°]|[A-Z][A-Za-z]+\b(?![\w ]{0,20}:))")
_SCALE = re.compile(r"(?i) ?(?:[kmb]|bn|thousand|million|billion|per|a|each)\b")
_NAMED = re.compile(
    r"""(?: ^[-*•#> ]{0,4} | (?<=[.;,|!?:{][ ]) | (?<=\s\s) | (?<=[\t{]) ) ["*]{0,2}
    (?P<label> [^\W\d_][\w'’/()#-]{0,24} (?:[ ][\w'’/()#&-]{1,24}){0,3} )
    \.? ["*]{0,2} [ \t]{0,20} [:=](?!//) \*{0,2}""",
    re.VERBOSE,
)
# What a figure counts or is, as in "2 bedrooms", "$500 deposit" and "14 Mill Lane".
_NOUN = re.compile(r"[ -](?:[A-Z][a-z]+ (?=[A-Z])|(?=[a-z]))(?P<noun>[A-Za-z]{2,20})\b(?!:| [\d$€£])")
_TERM = re.compile(r""" \((?:hereinafter |hereafter )?(?:the )?["“']?(?P<label>[A-Z][A-Za-z ]{2,24})["”']?\)""")
_NAME_BEFORE = re.compile(r"\b[A-Z][\w'’.-]*(?:(?: &| of|,(?= Inc| LLC))? [A-Z][\w'’.-]*)*$")
_OPENING = re.compile(r"(?:(?i:between|by|and|from|to) )+")
_COLUMN = re.compile(r"\S+(?: \S+)*")


class Figure(NamedTuple):
    """A number in digits that is no part of a date, a code or a percentage."""

    text: str
    start: int
    end: int
    value: float
    is_amount: bool  # It has a currency or two decimals.

    @property
    def span(self) -> Span:
        return Span(self.text, self.start, self.end)


class Entry(NamedTuple):
    """A value, and the label that stands before it or above it."""

    label: Label
    start: int  # Of the label.
    value: Span
    figure: Figure | None = None  # The value, if it is a figure.
    is_bare: bool = True  # No unit or second figure goes with it.
    more: int = 0  # Where the block of lines under the label ends, if there is one.

    @property
    def number(self) -> float:
        return self.figure.value if self.figure else math.nan

    @property
    def is_trailing(self) -> bool:
        """Whether the label is a second one, which comes after the value."""
        return self.start == self.value.start and not (self.figure and self.is_bare) and bool(self.label.meaning)

    @property
    def is_amount(self) -> bool:
        return self.figure is not None and self.figure.is_amount


class Layout:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def lines(self) -> list[Span]:
        """The lines that are not blank. One of nothing but figures goes with a line of words above it."""
        lines: list[Span] = []
        for match in _LINE.finditer(self.text):
            line = Span(match[0], *match.span())
            if lines and self._continues(lines[-1], line):
                line = self.span(lines.pop().start, line.end)
            lines.append(line)
        return lines

    @cached_property
    def figures(self) -> list[Figure]:
        return [figure for match in _FIGURE.finditer(self.text) if (figure := _figure(match))]

    @cached_property
    def labelled_figures(self) -> list[Entry]:
        return [entry for line in self.lines for entry in self._figure_entries(line)]

    @cached_property
    def labelled_texts(self) -> list[Entry]:
        named = [entry for index in range(len(self.lines)) for entry in self._text_entries(index)]
        return [*named, *self._defined_terms()]

    def span(self, start: int, end: int, trim: str | None = None) -> Span:
        """The text between two places, without space or the characters of `trim` at its ends."""
        text = self.text[start:end]
        start += len(text) - len(text.lstrip(trim))
        text = text.strip(trim)
        return Span(text, start, start + len(text))

    def figures_in(self, start: int, end: int) -> list[Figure]:
        first, last = (bisect_right(self.figures, at, key=lambda figure: figure.end) for at in (start, end))
        return self.figures[first:last]

    def entries_in(self, start: int, end: int) -> list[Entry]:
        entries = self.labelled_figures
        first, last = (bisect_right(entries, at, key=lambda entry: entry.value.end) for at in (start, end))
        return entries[first:last]

    def is_apart(self, above: Span, below: Span) -> bool:
        """Whether a blank line stands between two lines."""
        return self.text.count("\n", above.end, below.start) > 1

    def block(self, index: int) -> list[Span]:
        """The lines under one, up to a blank line or the next label."""
        pairs = pairwise(self.lines[index : index + 1 + BLOCK_LINES])
        return [line for _, line in takewhile(lambda pair: not (self.is_apart(*pair) or is_named(pair[1])), pairs)]

    def _continues(self, above: Span, line: Span) -> bool:
        figures = self.figures_in(line.start, line.end)
        if not figures or _LETTERS.search(_FIGURE.sub("", line.text)) or "|" in line.text or "\n" in above.text:
            return False
        has_room = not any(each.is_amount or each.end == above.end for each in self.figures_in(above.start, above.end))
        is_header = len(figures) > 1 and len(_COLUMN.findall(above.text.replace(",", "  "))) > 1
        is_value = figures[-1].is_amount or above.text.endswith(":")
        return has_room and is_value and not is_header and bool(_LETTERS.search(above.text))

    def _figure_entries(self, line: Span) -> Iterator[Entry]:
        after = line.start
        for group in self._groups(line):
            after = max(after, group[0].start - LABEL_CHARACTERS)
            start = max((each.end() for each in _BREAK.finditer(self.text, after, group[0].start)), default=after)
            label, after = read_label(self.text[start : group[0].start]), group[-1].end
            rest = read_label(self.text[after : min(line.end, after + LABEL_CHARACTERS)])
            if not label.meaning and rest.is_sum and not self.figures_in(after, line.end):
                label = rest  # The amount came out of the scanner before its label.
            # A count may stand before an amount, unless the two could be one number with a space in it.
            amounts = [figure for figure in group if figure.is_amount]
            is_alone = len(group) == 1 or (amounts == group[-1:] and not re.match(r"\d{3}", amounts[0].text))
            for figure in amounts or group:
                has_unit = _SCALE.match(self.text, figure.end) or (
                    _UNIT.match(self.text, figure.end, figure.end + 40) and _may_have_a_unit(figure, label)
                )
                yield Entry(label, start, figure.span, figure, is_alone and not has_unit)
            if (noun := _NOUN.match(self.text, after, line.end)) and (label := read_label(noun["noun"])).meaning:
                yield Entry(label, group[-1].start, group[-1].span, group[-1], is_bare=False)
                after = noun.end()

    def _groups(self, line: Span) -> list[list[Figure]]:
        """A line's figures, apart from those in a remark, with neighbours together."""
        asides = {line.start + at for aside in _ASIDE.finditer(line.text) for at in range(*aside.span())}
        groups: list[list[Figure]] = []
        for figure in self.figures_in(line.start, line.end):
            if figure.start not in asides:
                gap = self.text[groups[-1][-1].end : figure.start] if groups else ""
                groups += [[]] * (not groups or bool(_LETTERS.search(gap) or _BREAK.search(gap)))
                groups[-1].append(figure)
        return groups

    def _defined_terms(self) -> Iterator[Entry]:
        """Names with their label after them, as in 'Alder Ltd (the "Supplier")'."""
        for term in _TERM.finditer(self.text):
            if name := _NAME_BEFORE.search(self.text, max(term.start() - LABEL_CHARACTERS, 0), term.start()):
                opening = _OPENING.match(name[0])
                start = name.start() + (opening.end() if opening else 0)
                yield Entry(read_label(term["label"]), start, self.span(start, name.end()))

    def _text_entries(self, index: int) -> Iterator[Entry]:
        line = self.lines[index]
        named = [(read_label(match["label"]), *match.span()) for match in _NAMED.finditer(line.text)]
        if not named and len(line.text) < LABEL_CHARACTERS and not re.search(r"\d", line.text):
            named = [(read_label(match[0]), *match.span()) for match in _COLUMN.finditer(line.text)]
            named = named if all(label.means("customer", "recipient", "sender") for label, *_ in named) else []
        places = [(line.start + start, line.start + end) for _, start, end in named] + [(line.end, line.end)]
        # A label right after another is part of its value, as in "Subject: Re: Budget".
        ends = [line.end if following == end + 1 else following for (_, end), (following, _) in pairwise(places)]
        ends = [start for start, _ in places[1:]] if line.text.endswith(":") else ends
        values = [self.span(start, end, " \t\r\n|,;") for (_, start), end in zip(places, ends, strict=False)]
        more = 0
        if named and not any(value.text for value in values) and (block := self.block(index)):
            first = block[0]
            columns = [self.span(*match.span()) for match in _COLUMN.finditer(self.text, first.start, first.end)]
            values, more = ([first], block[-1].end) if len(named) == 1 else (columns, 0)
        if len(values) == len(named):
            for (label, *_), (start, _), value in zip(named, places, values, strict=False):
                if value.text:
                    yield Entry(label, start, value, more=more)


def is_named(line: Span) -> bool:
    """Whether a line opens with a label and a colon."""
    return bool(_NAMED.match(line.text))


def _may_have_a_unit(figure: Figure, label: Label) -> bool:
    return not figure.is_amount or (figure.text[0].isdigit() and figure.text[-1].isdigit() and not label.is_sum)


def _figure(match: re.Match[str]) -> Figure | None:
    digits, has_currency = match["digits"], bool(match["currency"] or match["suffix"])
    numbers = read_quantities("$" * has_currency + re.sub(r"[\s']", "", digits))
    if len(numbers) != 1 or not numbers[0].values:
        return None
    is_amount = has_currency or bool(re.search(r"[.,] ?\d\d$", digits))
    is_bracketed = _is_in_minus_brackets(match, is_amount)
    start, end = match.start() - is_bracketed, match.end() + is_bracketed
    sign = -1 if match["minus"] or match["inner"] or match["after"] or is_bracketed else 1
    return Figure(match.string[start:end], start, end, sign * numbers[0].values[0], is_amount)


def _is_in_minus_brackets(match: re.Match[str], is_amount: bool) -> bool:
    """Brackets are a minus in a column or after a sum's label. In "Tea ($3.50)" they are only an aside."""
    text, start = match.string, match.start()
    if not (text.endswith("(", 0, start) and _CLOSE_BRACKET.match(text, match.end())):
        return False
    before = text[max(start - LABEL_CHARACTERS, 0) : start].rpartition("\n")[2]
    if not (is_amount or "," in match[0]):  # Such as a count or a year, unless it fills a cell.
        return bool(re.search(r"[:|;\t] *\($", before)) and len(match[0]) < 4
    label = read_label(before)
    is_of_a_sum = (label.is_sum or "discount" in label.meaning) and not re.search(r"\d \($", before)
    return is_of_a_sum or bool(_COLUMN_BRACKET.search(before))
