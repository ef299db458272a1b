"""Values that the request states and no argument holds."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from needle_core.gates.evidence.choices import flag_subject, named_options, stated_flags
from needle_core.gates.evidence.traces import CheckedCall, words_of
from needle_core.gates.reading.passages import Passage
from needle_core.text.lexicon import is_a
from needle_core.text.quantities import Quantity

WORDS_IN_ITEM = 3
_IDENTIFIER = re.compile(
    r"""(?<!\S) [#(]? (?=\S{0,200}(?:[\d@/_]|\w\w\.[a-z]{2})) \w+(?:[-_.@/:+]+\w+)+  # INV-41, a@b.org, notes.txt
      | \b[A-Za-z]+\d\w*""",
    re.ASCII | re.VERBOSE,
)
_ALPHANUMERIC = re.compile(r"[^\W_]+")
_GLUED_BEFORE = re.compile(r"(?:[A-Za-z]-?|\^)$")  # The digits of "R0", "COVID-19" and "m^2".


class Usage:
    """Sorts the words that ask for something into those that a value holds, that a tool explains, and the rest."""

    def __init__(self, request: Passage, calls: list[CheckedCall], live: set[int]) -> None:
        self.request, self.calls, self.live = request, calls, live
        self.stated = [traced for checked in calls for traced in checked.stated]
        self.unfilled = [slot for checked in calls for slot in checked.unfilled]
        self.used = words_of(self.stated)
        self.in_texts = words_of(traced for traced in self.stated if traced.is_text)
        self.in_items = words_of(traced for traced in self.stated if not traced.is_flag)
        self.known = request.having(checked.profile.vocabulary for checked in calls)
        self.purpose = request.having(checked.profile.purpose for checked in calls)
        self.moments = [place for place, day in request.dates if not day.is_period]
        self.moments += [place for place, time in request.times if not time.is_period]
        self.in_moments = {index for place in self.moments for index in place}
        rest = request.content(live - self.used - self.known)
        self.unexplained = {index for index in rest if not request.has_class([index], "generic", "read_only")}

    @cached_property
    def unused(self) -> list[range]:
        """Numbers, days, times, ids, names, quotations, options and flags, even if they may be only background."""
        places = [*self._days_and_times(), *self._numbers(), *self._units(), *self._options(), *self._names()]
        places = [place for place in places if place.start in self.live and self.used.isdisjoint(place)]
        return list(dict.fromkeys([*self._indivisibles(), *places, *self._flags()]))

    def meant_for_the_calls(self) -> list[range]:
        """The unused values that are more than background, and the rest of a list."""
        return [*filter(self._is_meant, self.unused), *self._conjuncts(), *self._listed()]

    def _is_meant(self, place: range) -> bool:
        """It stands in a clause that the calls serve, or nearly alone in one that is no remark ("it's 11pm")."""
        request, clause = self.request, self.request.clause_of(place.start)
        if request.word_at(place[-1]) == "ago" and not any(slot.is_date for slot in self.unfilled):
            return False
        if not self.used.isdisjoint(clause) or len(request.clauses) == 1:
            return True
        is_remark = request.has_class(clause[:2], "being") and not self.unfilled
        return not is_remark and len(self.unexplained.intersection(clause).difference(place)) <= 1

    def _days_and_times(self) -> Iterator[range]:
        """Today goes without saying, and so does tomorrow beside the time of an alarm."""
        request = self.request
        # A bare number reads as a time too, but the 20 of "pay Bob 20 tomorrow" is not used as one.
        clocks = words_of(each for each in self.stated if each.is_text or "hour" in each.slot.label)
        has_time = any(place.start in clocks for place, _ in request.times)
        implies_tomorrow = has_time and not any(slot.is_date for slot in self.unfilled)
        for place in self.moments:
            last = request.word_at(place[-1])
            if len(place) > 2 or not (is_a(last, "present") or (last == "tomorrow" and implies_tomorrow)):
                yield place

    def _numbers(self) -> Iterator[range]:
        for place, quantity in self.request.quantities:
            if self.in_moments.isdisjoint(place) and not (quantity.is_vague or self._is_incidental(place, quantity)):
                yield place

    def _is_incidental(self, place: range, quantity: Quantity) -> bool:
        """It counts the calls ("two things"), is part of a name, or is an old value or a count with no argument."""
        request, start = self.request, self.request.words[place.start].start
        lists = [value for checked in self.calls for value in checked.arguments.values() if isinstance(value, list)]
        is_spelt = not (quantity.unit or request.word_at(place.start).isdigit())
        counts_the_calls = is_spelt and quantity.values[0] in (len(self.calls), *map(len, lists))
        if counts_the_calls or _GLUED_BEFORE.search(request.text[max(start - 2, 0) : start]):
            return True
        around = (request.word_at(place.start - 1), request.word_at(place.stop))
        is_old_value = around == ("from", "to") and place.stop + 1 in self.used
        counts_a_noun = not quantity.unit and self._precedes_unexplained(place)
        return (is_old_value or counts_a_noun) and not self._has_room("integer", "number")

    def _precedes_unexplained(self, place: range) -> bool:
        return place.stop in self.unexplained and place.stop in self.request.clause_of(place.start)

    def _units(self) -> Iterator[range]:
        """The word after an amount, when the unit or currency argument did not come from it: "20 yen"."""
        unstated = [traced.slot for checked in self.calls for traced in checked.values if not traced.places]
        if any(slot.options and is_a(word.text, "measure") for slot in self.unfilled + unstated for word in slot.name):
            for place, _ in self.request.quantities:
                if place.start in self.used and self._precedes_unexplained(place):
                    yield range(place.stop, place.stop + 1)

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

    def _names(self) -> Iterator[range]:
        """Capitalised words that continue a value, or that an empty argument could hold."""
        request = self.request
        roomy = [checked for checked in self.calls if any(slot.takes_name for slot in checked.unfilled)]
        for index in sorted(filter(request.is_capitalised, self.unexplained - self.in_moments)):
            clause = request.clause_of(index)
            beside = [other for other in (index - 1, index + 1) if other in clause and other in self.in_texts]
            has_room = any(not each.used or not each.used.isdisjoint(clause) for each in roomy)
            if index > clause.start and (has_room or any(map(request.is_capitalised, beside))):
                yield range(index, index + 1)

    def _indivisibles(self) -> Iterator[range]:
        """Ids and quotations, which a value must hold whole."""
        request = self.request
        shapes = {place: _ALPHANUMERIC.sub("x", request.quote(place)) for place in request.places(_IDENTIFIER)}
        used_shapes = {shape for place, shape in shapes.items() if self.used.issuperset(place)}
        for place in (*shapes, *request.quotations):
            rest = (
                {index for index in place if not request.has_class([index], "url_part")} - self.used - self.in_moments
            )
            if place.start in self.live and not rest <= self.known:
                is_cut = not self.in_texts.isdisjoint(place) and (place in shapes or rest & self.unexplained)
                is_wanted = place not in shapes or shapes[place] in used_shapes or self._has_room("string")
                if is_cut or (is_wanted and self.used.isdisjoint(place)):
                    yield place

    def _conjuncts(self) -> Iterator[range]:
        """The other half of "the kitchen and the hall", whichever half a value holds."""
        request = self.request
        for joint in sorted(index for index in self.live - self.used if request.has_class([index], "conjunction")):
            following = range(joint + 1, joint + 1 + WORDS_IN_ITEM)
            start = next((index for index in following if not request.has_class([index], "lead_in")), joint)
            after = range(start, request.clause_of(joint + 1).stop)
            before = range(max(joint - WORDS_IN_ITEM, request.clause_of(max(joint - 1, 0)).start), joint)
            if joint - 1 in self.in_items and self.is_spare(start) and self._is_bare(after, WORDS_IN_ITEM):
                yield after
            elif (
                start in self.in_items and self.is_spare(joint - 1) and len(before) > 1 and self.used.isdisjoint(before)
            ):
                yield before[-1:]

    def _listed(self) -> Iterator[range]:
        """The middle of "the hall, den and loft"."""
        request = self.request
        for clause, following in pairwise(request.clauses):
            content = request.content(clause)
            is_between = clause.start - 1 in self.in_items and request.has_class(following[:1], "conjunction")
            if is_between and content and all(map(self.is_spare, content)) and self._is_bare(clause, WORDS_IN_ITEM - 1):
                yield clause

    def _is_bare(self, place: range, most: int) -> bool:
        """A few unused words that state nothing."""
        is_short = len(self.request.content(place)) <= most
        return is_short and self.used.isdisjoint(place) and not self.request.has_class(place, "stating")

    def is_spare(self, index: int) -> bool:
        """Whether a word could be one more value: an unexplained noun, or another option of a filled argument."""
        if index in self.unexplained:
            return not self.request.has_class([index], "command")
        options = {str(option).lower() for traced in self.stated for option in traced.slot.options}
        return index in self.live - self.used - self.purpose and self.request.word_at(index) in options

    def _has_room(self, *types: str) -> bool:
        return any(slot.types.intersection(types) for slot in self.unfilled)
