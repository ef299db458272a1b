"""What the request says and the calls leave out: a stated value, or a second request."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from needle_core.decoding.tools import Tool
from needle_core.gates.arguments import CheckedCall
from needle_core.gates.evidence import flag_subject, option, stated_booleans
from needle_core.gates.lexicon import PRONOUNS, is_a, word_set
from needle_core.gates.passages import Passage
from needle_core.gates.profiles import profile
from needle_core.gates.quantities import Quantity
from needle_core.gates.text import QUOTATION
from needle_core.results import Finding

_IDENTIFIER = re.compile(r"(?<!\S)[#(]?(?=\S{0,200}[\d@/_])\w+(?:[-_.@/:+]+\w+)+|\b[A-Za-z]+\d\w*")
_PRESENT = word_set("today tonight morning afternoon evening")
_JOINERS = word_set("and also then plus as but additionally next")
_ARTICLES = word_set("the a an my our some in on at for to of by with from")
_STATING = word_set("i we it they he she is are was s both")


class Coverage:
    """`live` are the words that ask for something; `calls` include those already finished for this request."""

    def __init__(self, request: Passage, calls: list[CheckedCall], live: set[int]) -> None:
        self.request, self.calls, self.live = request, calls, live
        self.profiles = [profile(checked.tool) for checked in calls]
        self.unfilled = [slot for checked in calls for slot in checked.unfilled]
        self.used = {index for checked in calls for index in checked.used}
        self.known = request.having(about.vocabulary for about in self.profiles)
        self.purpose = request.having(about.purpose for about in self.profiles)
        self.unexplained = {
            index
            for index in live - self.used - self.known
            if request.words[index].is_content and not is_a(request.word_at(index), "generic", "read_only")
        }

    def findings(self, rivals: list[Tool]) -> list[Finding]:
        """What is left out, apart from steps that must wait for these calls' results."""
        if all(about.is_arithmetic for about in self.profiles) and any(profile(tool).is_arithmetic for tool in rivals):
            return []
        clauses = [clause for clause in self.request.clauses if self._is_second_request(clause, rivals)]
        left = [clause for clause in clauses if not self._must_wait(clause)]
        others = [*filter(self._is_meant, self.unused_values), *self._unused_items()]
        return self._unserved(left + [place for place in others if not any(place.start in one for one in clauses)])

    def unfinished(self, rivals: list[Tool]) -> list[Finding]:
        """The steps that were left to wait, when the model stops without taking them."""
        if all(about.is_arithmetic for about in self.profiles):
            return self._unserved(list(filter(self._is_meant, self.unused_values)))
        waiting = (clause for clause in self.request.clauses if self._must_wait(clause))
        return self._unserved(
            [
                clause
                for clause in waiting
                if self._is_second_request(clause, rivals)
                and any(name_match(tool, self.request, clause) for tool in rivals if not profile(tool).only_reads)
            ]
        )

    def _unserved(self, places: list[range]) -> list[Finding]:
        distinct = [place for at, place in enumerate(places[:5]) if not any(place.start in one for one in places[:at])]
        return [Finding("unserved", f'No call serves "{self.request.quote(place)[:200]}".') for place in distinct]

    @cached_property
    def unused_values(self) -> list[range]:
        """The numbers, days, times, ids, names, quotations, options and flags that no argument holds."""
        request = self.request
        moments = [place for place, moment in (*request.dates, *request.times) if not moment.is_period]
        in_moments = {index for place in moments for index in place}
        places = [place for place in moments if len(place) > 2 or request.word_at(place[-1]) not in _PRESENT]
        places += [
            place
            for place, quantity in request.quantities
            if in_moments.isdisjoint(place) and not self._is_background(place, quantity)
        ]
        places += [*self._unused_options(), *self._unused_names(in_moments)]
        unused = [place for place in places if place.start in self.live and self.used.isdisjoint(place)]
        return list(dict.fromkeys([*self._unused_units(in_moments), *unused, *self._unset_flags()]))

    def _is_background(self, place: range, quantity: Quantity) -> bool:
        """A number that counts the calls ("two things"), is part of a name ("R0"), or counts what no argument is for."""
        request = self.request
        lists = [value for checked in self.calls for value in checked.arguments.values() if isinstance(value, list)]
        is_spelt = not (quantity.unit or request.word_at(place.start).isdigit())
        if quantity.is_vague or (is_spelt and quantity.values[0] in (len(self.calls), *map(len, lists))):
            return True
        start = request.words[place.start].start
        if re.search(r"(?:[A-Za-z]-?|\^)$", request.text[max(start - 2, 0) : start]):
            return True
        counts_a_noun = place.stop in self.unexplained and place.stop in request.clause_of(place.start)
        return counts_a_noun and not quantity.unit and not self._has_room("integer", "number")

    def _unused_options(self) -> Iterator[range]:
        for slot in self.unfilled:
            for value in slot.options[:50]:
                if isinstance(value, str) and value != slot.keyword("default"):
                    support = option(value, slot, self.request)
                    for place in support.places if support else ():
                        if self.request.words[place.start].is_content and not self.purpose.issuperset(place):
                            yield place

    def _unset_flags(self) -> Iterator[range]:
        for slot in self.unfilled:
            if "boolean" in slot.types and len(flag_subject(slot)) == 1:
                for index, said in stated_booleans(slot, self.request).items():
                    if said != slot.keyword("default") and index not in self.used | self.purpose:
                        yield range(index, index + 1)

    def _unused_names(self, in_moments: set[int]) -> Iterator[range]:
        """Capitalised words that continue a value, or that an empty argument could hold."""
        request = self.request
        texts = {
            index for checked in self.calls for traced, indices in checked.stated if traced.is_text for index in indices
        }
        for index in sorted(self.unexplained - in_moments):
            clause = request.clause_of(index)
            if request.is_capitalised(index) and index != request.sentence_of(index).start and index != clause.start:
                beside = [other for other in (index - 1, index + 1) if other in clause and other in texts]
                if any(map(request.is_capitalised, beside)) or any(slot.takes_name for slot in self.unfilled):
                    yield range(index, index + 1)

    def _unused_units(self, in_moments: set[int]) -> Iterator[range]:
        """Ids and quotations, which a value must hold whole."""
        request = self.request
        texts = {
            index for checked in self.calls for traced, indices in checked.stated if traced.is_text for index in indices
        }
        identifiers = {request.place(*match.span()): _shape(match[0]) for match in _IDENTIFIER.finditer(request.text)}
        used_shapes = {shape for place, shape in identifiers.items() if self.used.issuperset(place)}
        for place in [*identifiers, *request.places(QUOTATION)]:
            rest = [index for index in place if index not in self.used and index not in in_moments]
            rest = [index for index in rest if request.word_at(index) not in ("http", "https", "www")]
            if rest and place.start in self.live and not self.known.issuperset(rest):
                is_cut = not texts.isdisjoint(place) and (place in identifiers or not self.unexplained.isdisjoint(rest))
                is_wanted = place not in identifiers or identifiers[place] in used_shapes or self._has_room("string")
                if is_cut or (self.used.isdisjoint(place) and is_wanted):
                    yield place

    def _unused_items(self) -> Iterator[range]:
        """The other half of "the kitchen and the hall", whichever half a value holds."""
        request = self.request
        for index in self.live - self.used:
            if request.word_at(index) in ("and", "or"):
                after = next((i for i in range(index + 1, index + 4) if request.word_at(i) not in _ARTICLES), index)
                clause = request.clause_of(index + 1)
                spare = [other for other in range(after, clause.stop) if request.words[other].is_content]
                if (
                    self._is_item(index - 1)
                    and len(spare) <= 3
                    and self._is_spare(after)
                    and self.used.isdisjoint(spare[:2])
                    and not self._has(range(index, clause.stop), _STATING)
                ):
                    yield range(after, clause.stop)
                elif (
                    self._is_item(after)
                    and self._is_spare(index - 1)
                    and index - 1 != request.clause_of(index - 1).start
                    and self.used.isdisjoint(range(index - 3, index))
                    and not self._is_verb(after)
                ):
                    yield range(index - 1, index)

    def _is_item(self, index: int) -> bool:
        return any(
            index in indices
            for checked in self.calls
            for traced, indices in checked.stated
            if not isinstance(traced.value, bool)
        )

    def _is_spare(self, index: int) -> bool:
        """Whether a word could be one more value: unexplained, or an option of a filled argument."""
        if index in self.unexplained:
            return not self._is_verb(index)
        if index not in self.live or index in self.used or index in self.purpose:
            return False
        options = {
            str(value).lower() for checked in self.calls for traced in checked.values for value in traced.slot.options
        }
        return self.request.word_at(index) in options

    def _is_verb(self, index: int) -> bool:
        return is_a(self.request.word_at(index), "command", "generic", "read_only")

    def _is_meant(self, place: range) -> bool:
        """A value in a clause that the calls serve, or nearly alone in one, is meant for them. Others are background."""
        if self.request.word_at(place[-1]) == "ago" and not any(slot.is_date for slot in self.unfilled):
            return False
        clause = self.request.clause_of(place.start)
        is_served = not self.used.isdisjoint(clause) or len(self.request.clauses) == 1
        return is_served or len(self.unexplained.intersection(clause).difference(place)) <= 1

    def _is_second_request(self, clause: range, rivals: list[Tool]) -> bool:
        request = self.request
        content = [index for index in clause if index in self.live and request.words[index].is_content]
        if len(request.clauses) == 1 or not content or not self.used.isdisjoint(clause) or self._is_bare_call(clause):
            return False
        opening = range(clause.start, content[0])
        if self._has(opening, _STATING) and not self._has(clause, word_set("want need like")):
            return False
        is_joined = request.word_at(clause.start) in _JOINERS or request.word_at(clause.stop) in _JOINERS
        is_request = is_a(request.word_at(content[0]), "command", "read_only")
        own = max(name_match(checked.tool, request, content) for checked in self.calls)
        other = max((name_match(rival, request, content) for rival in rivals), default=0.0)
        if other > own and (is_request or (is_joined and other == 1)):
            return True
        # An option or flag that the model inferred may be what this clause asks for.
        is_inferred = any(
            not (traced.support or traced.is_default) for checked in self.calls for traced in checked.values
        )
        if is_inferred or self.unexplained.isdisjoint(content):
            return False
        # It opens like a clause that is served, as in "find cat photos. Find dog photos".
        served = (other for other in request.clauses if not self.used.isdisjoint(other))
        openings = {next((request.word_at(i) for i in other if request.words[i].is_content), "") for other in served}
        is_parallel = request.word_at(content[0]) in openings and not self._has(clause, PRONOUNS)
        return is_parallel or (
            is_request and is_joined and (other >= own or is_a(request.word_at(content[0]), "generic"))
        )

    def _is_bare_call(self, clause: range) -> bool:
        """A call with no value from the request serves the clause that is closest to its purpose."""
        purposes = (
            self.request.having([about.purpose])
            for checked, about in zip(self.calls, self.profiles, strict=True)
            if not checked.used
        )
        return any(
            len(about.intersection(clause)) == max(len(about.intersection(other)) for other in self.request.clauses)
            for about in purposes
        )

    def _must_wait(self, clause: range) -> bool:
        """A later step can serve "look up Ann, then text her". Until then nothing has changed."""
        refers_back = clause.start > 0 and self._has(clause, PRONOUNS | {"result", "results"})
        return refers_back and all(about.only_reads for about in self.profiles)

    def _has(self, place: range, words: frozenset[str]) -> bool:
        return any(self.request.word_at(index) in words for index in place)

    def _has_room(self, *types: str) -> bool:
        return any(slot.types.intersection(types) for slot in self.unfilled)


def name_match(tool: Tool, request: Passage, indices: Iterable[int]) -> float:
    """The share of a tool's name that these words use."""
    name = profile(tool).name
    said = {sense for index in indices for sense in request.words[index].senses}
    return sum(not said.isdisjoint(word.senses) for word in name) / len(name) if name else 0.0


def _shape(identifier: str) -> str:
    return re.sub(r"[^\W_]+", "x", identifier.lstrip("#("))
