"""The texts that a value may come from, each read once and only as far as is needed."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from datetime import date, time
from functools import cached_property, lru_cache
from itertools import accumulate
from operator import attrgetter
from typing import Any

from needle_core.text import words as texts
from needle_core.text.dates import DateReader, Moment
from needle_core.text.lexicon import Senses, is_a
from needle_core.text.quantities import Quantity, read_quantities, with_digits
from needle_core.text.system_text import split_date
from needle_core.text.times import read_times
from needle_core.text.words import Word
from needle_core.types.answer import Path
from needle_core.types.conversation import Conversation, current_request, current_turns
from needle_core.types.results import Source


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
    def dates(self) -> list[tuple[range, Moment[date]]]:
        return self._placed(DateReader(self._digits[0], self.today, self.day_first).read())

    @cached_property
    def times(self) -> list[tuple[range, Moment[time]]]:
        times = self._placed(read_times(self._digits[0]))
        in_dates = {index for place, _ in self.dates for index in place} if times else set()
        return [(place, moment) for place, moment in times if place.start not in in_dates]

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
        return self.quote(place)[:200]

    def word_at(self, index: int) -> str:
        return self.words[index].text if 0 <= index < len(self.words) else ""

    def content(self, indices: Iterable[int]) -> list[int]:
        """Those of these words that carry meaning, in order."""
        return sorted(index for index in indices if index < len(self.words) and self.words[index].is_content)

    def has(self, indices: Iterable[int], words: Container[str]) -> bool:
        return any(self.word_at(index) in words for index in indices)

    def has_class(self, indices: Iterable[int], *classes: str) -> bool:
        """Whether any of these words is in one of the lexicon's classes."""
        return any(is_a(self.word_at(index), *classes) for index in indices)

    def matching(self, senses: Iterable[str]) -> set[int]:
        """The words that have any of these senses."""
        return {index for sense in senses for index in self._by_sense.get(sense, ())}

    def having(self, vocabularies: Iterable[Senses]) -> set[int]:
        """Like `matching`, and faster for many senses."""
        distinct = set(vocabularies)
        return {
            index for senses in distinct for index, word in enumerate(self.words) if not senses.isdisjoint(word.senses)
        }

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


_cached_passage = lru_cache(maxsize=64)(Passage)  # System text and history come back on every step of an agent.


class Sources:
    """A conversation's passages. Iterating gives them in the order in which they are believed."""

    def __init__(self, conversation: Conversation) -> None:
        today, self._system = split_date(conversation.system)
        locale = re.search(r"\blocale: *[a-z]{2}[-_]([A-Z]{2})", self._system)
        self._reading = (today or date.today(), locale[1] != "US" if locale else None)
        self._history = conversation.history
        self.request = Passage(current_request(conversation), "request", *self._reading)
        self.finished = current_turns(conversation)  # The steps already taken for this request.
        earlier = conversation.history[: len(conversation.history) - len(self.finished)]
        self._said = [self._passage(turn.query, "history") for turn in reversed(earlier) if turn.query]
        last = current_turns(Conversation(None, earlier))
        self.last_called = {call.name for turn in last for call in turn.calls}
        # The request before this one, if nothing ran for it: this one may supply what was missing.
        self.held_back = self._said[0] if self._said and not self.last_called else None

    def __iter__(self) -> Iterator[Passage]:
        yield self.request
        yield from self._others

    @cached_property
    def _others(self) -> list[Passage]:
        # Earlier calls are not among them: a value from a result's prose gains no trust from having been used.
        turns = self._history[::-1]
        fields = list(dict.fromkeys(_text(value) for turn in turns for _, value in leaves(turn.results)))
        prose = [text for text in (*fields, *(turn.reply for turn in turns)) if " " in text]
        return [
            *self._said[:1],
            self._passage(self._system, "system"),
            *self._said[1:],
            *(self._passage(text, "result") for text in fields),
            *(self._passage(text, "result_prose") for text in prose),
        ]

    def _passage(self, text: str, source: Source) -> Passage:
        return (_cached_passage if 100 < len(text) < 20_000 else Passage)(text, source, *self._reading)


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every scalar inside a JSON value, with its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    elif hasattr(value, "__dict__") and len(path) < 8:  # A tool may return a dataclass or a pydantic model.
        yield from leaves(vars(value), path)
    else:
        yield path, value


def _text(value: Any) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _around(index: int, places: list[range]) -> range:
    position = bisect_right(places, index, key=attrgetter("stop"))
    return places[position] if position < len(places) else range(index, index + 1)
