"""One text, read once and only as far as is needed."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, time, timedelta
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import Any

from needle_core.text import words as texts
from needle_core.text.dates import DateReader, Moment
from needle_core.text.quantities import Quantity, read_quantities, with_digits
from needle_core.text.times import read_times
from needle_core.text.words import Word
from needle_core.types.results import Source

_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_LONGEST_SECONDS = 1e9


class Passage:
    """One text. A place in it is a range of word indices."""

    def __init__(self, text: str, source: Source, today: date, day_first: bool | None = None) -> None:
        self.text, self.source, self.today, self.day_first = text, source, today, day_first

    @cached_property
    def words(self) -> list[Word]:
        return texts.words(self.text)

    @cached_property
    def clauses(self) -> list[range]:
        return [self.place(clause.start, clause.end) for clause in texts.clauses(self.text)]

    @cached_property
    def sentences(self) -> list[range]:
        return [self.place(part.start, part.end) for part in texts.sentences(self.text)]

    @cached_property
    def quotations(self) -> list[range]:
        return [place for span in texts.quotations(self.text) if (place := self.place(span.start, span.end))]

    @cached_property
    def quantities(self) -> list[tuple[range, Quantity]]:
        return self._placed(read_quantities(self._digits[0]))

    @cached_property
    def durations(self) -> list[tuple[range, timedelta]]:
        """Those in hours, minutes or seconds. The parts of "1 hour 30 minutes" are not listed beside the whole."""
        stated = [(place, each) for place, each in self.quantities if each.unit in _SECONDS]
        parts = {at for place, _ in stated if len(place) > 3 for at in place}
        wholes = ((place, each) for place, each in stated if len(place) > 3 or place.start not in parts)
        lengths = ((place, each.values[0] * _SECONDS[str(each.unit)]) for place, each in wholes)
        return [(place, timedelta(seconds=seconds)) for place, seconds in lengths if 0 < seconds < _LONGEST_SECONDS]

    @cached_property
    def dates(self) -> list[tuple[range, Moment[date]]]:
        return self._placed(DateReader(self._digits[0], self.today, self.day_first).read())

    @cached_property
    def times(self) -> list[tuple[range, Moment[time]]]:
        times = self._placed(read_times(self._digits[0]))
        in_dates = {index for place, _ in self.dates for index in place} if times else set()
        return [(place, moment) for place, moment in times if place.start not in in_dates]

    @cached_property
    def moments(self) -> list[tuple[range, Moment[Any]]]:
        """Days and times, without periods such as "next week" and bare numbers that may be no hour."""
        stated: list[tuple[range, Moment[Any]]] = [*self.dates, *self.times]
        return [(place, moment) for place, moment in stated if not moment.is_period]

    def place(self, start: int, end: int) -> range:
        """The words that overlap these characters."""
        starts, ends = self._edges
        return range(bisect_right(ends, start), bisect_left(starts, end))

    def clause_of(self, index: int) -> range:
        return _around(index, self.clauses)

    def sentence_of(self, index: int) -> range:
        return _around(index, self.sentences)

    def extent(self, place: range) -> tuple[int, int]:
        return self.words[place[0]].start, self.words[place[-1]].end

    def quote(self, place: range) -> str:
        return self.text[slice(*self.extent(place))]

    def excerpt(self, place: range) -> str:
        """A quotation that is short enough for a message."""
        start, end = self.extent(place)
        return self.text[start : min(end, start + 200)]

    def word_at(self, index: int) -> str:
        return self.words[index].text if 0 <= index < len(self.words) else ""

    def content(self, indices: Iterable[int]) -> list[int]:
        """Those of these words that carry meaning, in order."""
        return sorted(index for index in indices if index < len(self.words) and self.words[index].is_content)

    def is_a(self, index: int, *classes: str) -> bool:
        """Whether there is such a word, and it is in one of these classes of the lexicon."""
        return 0 <= index < len(self.words) and self.words[index].is_a(*classes)

    def has(self, indices: Iterable[int], *classes: str) -> bool:
        return any(self.is_a(index, *classes) for index in indices)

    def matching(self, senses: Iterable[str]) -> set[int]:
        """The words that have any of these senses."""
        return {index for sense in self._by_sense.keys() & senses for index in self._by_sense[sense]}

    def places(self, pattern: re.Pattern[str]) -> list[range]:
        return [place for match in pattern.finditer(self.text) if (place := self.place(*match.span()))]

    def is_capitalised(self, index: int) -> bool:
        return self.text[self.words[index].start].isupper() and self._has_lower_case

    def find(self, letters: str) -> list[range]:
        """Where a run of whole words spells these letters, whatever separates them."""
        joined, edges = self._joined
        places, start = [], joined.find(letters) if letters else -1
        while start >= 0:
            if start in edges and start + len(letters) in edges:
                places.append(range(edges[start], edges[start + len(letters)]))
            start = joined.find(letters, start + 1)
        return places

    @cached_property
    def _has_lower_case(self) -> bool:
        return not self.text.isupper()

    @cached_property
    def _edges(self) -> tuple[list[int], list[int]]:
        return [word.start for word in self.words], [word.end for word in self.words]

    @cached_property
    def _digits(self) -> tuple[str, list[int]]:
        return with_digits(self.text)

    @cached_property
    def _joined(self) -> tuple[str, dict[int, int]]:
        edges = accumulate((len(word.text) for word in self.words), initial=0)
        return "".join(word.text for word in self.words), {edge: index for index, edge in enumerate(edges)}

    @cached_property
    def _by_sense(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, word in enumerate(self.words):
            for sense in word.senses:
                indices[sense].append(index)
        for place, quantity in self.quantities:
            if not (self.word_at(place.start).isdigit() or quantity.is_vague):  # So that "zone four" is "Zone 4".
                indices[f"{quantity.values[0]:.15g}"].append(place.start)
        return indices

    def _placed(self, readings: list[Any]) -> list[tuple[range, Any]]:
        origins = self._digits[1]
        placed = [(self.place(origins[reading.start], origins[reading.end]), reading) for reading in readings]
        return [(place, reading) for place, reading in placed if place]


def _around(index: int, places: list[range]) -> range:
    position = bisect_right(places, index, key=attrgetter("stop"))
    return places[position] if position < len(places) else range(index, index + 1)
