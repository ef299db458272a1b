"""Values that the request states and no argument holds."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from needle_core.gates.evidence.choices import flag_subject, named_options, stated_flags
from needle_core.gates.evidence.traces import CheckedCall, words_of
from needle_core.gates.lexicon import is_a, word_set
from needle_core.gates.reading.passages import Passage
from needle_core.gates.reading.quantities import Quantity
from needle_core.gates.text import QUOTATION

STATING = word_set("i we it they he she is are was s both")
_IDENTIFIER = re.compile(
    r"(?<!\S)[#(]?(?=\S{0,200}(?:[\d@/_]|\w\w\.[a-z]{2}))\w+(?:[-_.@/:+]+\w+)+|\b[A-Za-z]+\d\w*", re.ASCII
)
_PRESENT = word_set("today tonight morning afternoon evening")
_LEAD_INS = word_set("the a an my our some in on at for to of by with from")
_URL_PARTS = word_set("http https www")


class Usage:
    """Sorts the words that ask for something into those that a value holds, that a tool explains, and the rest."""

    def __init__(self, request: Passage, calls: list[CheckedCall], live: set[int]) -> None:
        self.request, self.calls, self.live = request, calls, live
        self.stated = [traced for checked in calls for traced in checked.stated]
        self.unfilled = [slot for checked in calls for slot in checked.unfilled]
        self.used = words_of(self.stated)
        self.in_texts = words_of(traced for traced in self.stated if traced.is_text)
        self.known = request.having(checked.profile.vocabulary for checked in calls)
        self.purpose = request.having(checked.profile.purpose for checked in calls)
        rest = request.content(live - self.used - self.known)
        self.unexplained = {index for index in rest if not request.has_class([index], "generic", "read_only")}

    @cached_property
    def unused(self) -> list[range]:
        """Numbers, days, times, ids, names, quotations, options and flags, even if they may be only background."""
        request = self.request
        moments = [place for place, day in request.dates if not day.is_period]
        moments += [place for place, time in request.times if not time.is_period]
        in_moments = {index for place in moments for index in place}
        # An alarm for 7 is for tomorrow anyway.
        implied = _PRESENT | {"tomorrow"} if any(place.start in self.used for place, _ in request.times) else _PRESENT
        implied = _PRESENT if any(slot.is_date for slot in self.unfilled) else implied
        places = [place for place in moments if len(place) > 2 or not request.has(place[-1:], implied)]
        numbers = ((place, quantity) for place, quantity in request.quantities if in_moments.isdisjoint(place))
        places += [place for place, quantity in numbers if not self._is_incidental(place, quantity)]
        places += [*self._units(), *self._options(), *self._names(in_moments)]
        places = [place for place in places if place.start in self.live and self.used.isdisjoint(place)]
        return list(dict.fromkeys([*self._indivisibles(in_moments), *places, *self._flags()]))

    def meant_for_the_calls(self) -> list[range]:
        """The unused values in a clause that the calls serve, or nearly alone in one, and the rest of a list."""
        request, meant = self.request, []
        for place in self.unused:
            clause = request.clause_of(place.start)
            is_served = not self.used.isdisjoint(clause) or len(request.clauses) == 1
            is_story = request.word_at(place[-1]) == "ago" and not any(slot.is_date for slot in self.unfilled)
            is_story = is_story or (not is_served and request.has(clause[:2], {"m", "s", "was"}) and not self.unfilled)
            if not is_story and (is_served or len(self.unexplained.intersection(clause).difference(place)) <= 1):
                meant.append(place)
        return [*meant, *self._items()]

    def _is_incidental(self, place: range, quantity: Quantity) -> bool:
        """It counts the calls ("two things"), is part of a name ("R0"), or counts what no argument is for."""
        request = self.request
        lists = [value for checked in self.calls for value in checked.arguments.values() if isinstance(value, list)]
        is_spelt = not (quantity.unit or request.word_at(place.start).isdigit())
        if quantity.is_vague or (is_spelt and quantity.values[0] in (len(self.calls), *map(len, lists))):
            return True
        is_old_value = request.word_at(place.start - 1) == "from" and request.word_at(place.stop) == "to"
        if is_old_value and place.stop + 1 in self.used and not self._has_room("integer", "number"):
            return True
        start = request.words[place.start].start
        if re.search(r"(?:[A-Za-z]-?|\^)$", request.text[max(start - 2, 0) : start]):
            return True
        counts_a_noun = place.stop in self.unexplained and place.stop in request.clause_of(place.start)
        return counts_a_noun and not quantity.unit and not self._has_room("integer", "number")

    def _units(self) -> Iterator[range]:
        """The word after an amount, when the unit or currency argument did not come from it: "20 yen"."""
        unstated = [traced.slot for checked in self.calls for traced in checked.values if not traced.places]
        if any(slot.options and is_a(word.text, "measure") for slot in self.unfilled + unstated for word in slot.name):
            for place, _ in self.request.quantities:
                word = place.stop
                if (
                    place.start in self.used
                    and word in self.unexplained
                    and word in self.request.clause_of(place.start)
                ):
                    yield range(word, word + 1)

    def _options(self) -> Iterator[range]:
        for slot in self.unfilled:
            for value, support in named_options(slot, self.request).items():
                if not slot.has_default(value):
                    yield from (place for place in support.places if not self.purpose.issuperset(place))

    def _flags(self) -> Iterator[range]:
        for slot in self.unfilled:
            if "boolean" in slot.types and len(flag_subject(slot)) == 1:
                for index, said in stated_flags(slot, self.request).items():
                    if not (slot.has_default(said) or index in self.used or index in self.purpose):
                        yield range(index, index + 1)

    def _names(self, in_moments: set[int]) -> Iterator[range]:
        """Capitalised words that continue a value, or that an empty argument could hold."""
        request = self.request
        has_room = any(slot.takes_name for slot in self.unfilled)
        for index in sorted(filter(request.is_capitalised, self.unexplained - in_moments)):
            clause = request.clause_of(index)
            beside = [other for other in (index - 1, index + 1) if other in clause and other in self.in_texts]
            if index > clause.start and (has_room or any(map(request.is_capitalised, beside))):
                yield range(index, index + 1)

    def _indivisibles(self, in_moments: set[int]) -> Iterator[range]:
        """Ids and quotations, which a value must hold whole."""
        request = self.request
        shapes = {place: re.sub(r"[^\W_]+", "x", request.quote(place)) for place in request.places(_IDENTIFIER)}
        used_shapes = {shape for place, shape in shapes.items() if self.used.issuperset(place)}
        for place in (*shapes, *request.places(QUOTATION)):
            rest = {index for index in place if request.word_at(index) not in _URL_PARTS} - self.used - in_moments
            if place.start in self.live and not rest <= self.known:
                is_cut = not self.in_texts.isdisjoint(place) and (place in shapes or rest & self.unexplained)
                is_wanted = place not in shapes or shapes[place] in used_shapes or self._has_room("string")
                if is_cut or (is_wanted and self.used.isdisjoint(place)):
                    yield place

    def _items(self) -> Iterator[range]:
        """The other half of "the kitchen and the hall", whichever half a value holds."""
        request = self.request
        items = words_of(traced for traced in self.stated if not traced.is_flag)
        for joint in sorted(index for index in self.live - self.used if request.word_at(index) in ("and", "or")):
            start = next((i for i in range(joint + 1, joint + 4) if request.word_at(i) not in _LEAD_INS), joint)
            after = range(start, request.clause_of(joint + 1).stop)
            before = range(max(joint - 3, request.clause_of(max(joint - 1, 0)).start), joint)
            is_bare = len(request.content(after)) <= 3 and not request.has(after, STATING)
            if (
                joint - 1 in items
                and is_bare
                and self._is_spare(start)
                and self.used.isdisjoint(request.content(after)[:2])
            ):
                yield after
            elif start in items and len(before) > 1 and self._is_spare(joint - 1) and self.used.isdisjoint(before):
                yield before[-1:]

        for clause, following in pairwise(request.clauses):  # "The hall, den and loft"
            content = request.content(clause)
            is_listed = clause.start - 1 in items and request.word_at(following.start) in ("and", "or")
            if (
                is_listed
                and 0 < len(content) <= 2
                and all(map(self._is_spare, content))
                and not request.has(clause, STATING)
            ):
                yield clause

    def _is_spare(self, index: int) -> bool:
        """Whether a word could be one more value: an unexplained noun, or another option of a filled argument."""
        if index in self.unexplained:
            return not self.request.has_class([index], "command")
        options = {str(option).lower() for traced in self.stated for option in traced.slot.options}
        return index in self.live - self.used - self.purpose and self.request.word_at(index) in options

    def _has_room(self, *types: str) -> bool:
        return any(slot.types.intersection(types) for slot in self.unfilled)
