"""What the request says and the calls leave out: a stated value, or a second request."""

import re
from collections.abc import Iterator

from needle_core.decoding.tools import Tool
from needle_core.gates.arguments import CheckedCall
from needle_core.gates.evidence import option
from needle_core.gates.lexicon import PRONOUNS, is_a
from needle_core.gates.passages import Passage
from needle_core.gates.profiles import profile
from needle_core.gates.text import QUOTATION
from needle_core.results import Finding

_IDENTIFIER = re.compile(r"(?<!\S)[#(]?(?=\S*[\d@/])\w+(?:[-_.@/:+]+\w+)+|\b[A-Za-z]+\d\w*")
_JOINERS = ("and", "also", "then", "plus", "as", "but")


class Coverage:
    """`live` are the words that ask for something; `calls` include those already finished for this request."""

    def __init__(self, request: Passage, calls: list[CheckedCall], live: set[int]) -> None:
        self.request, self.calls, self.live = request, calls, live
        self.used = {index for checked in calls for index in checked.used}
        self.known = request.matching(sense for checked in calls for sense in profile(checked.tool).vocabulary)
        self.unexplained = {
            index
            for index in live - self.used - self.known
            if request.words[index].is_content
            and not any(is_a(kind, request.word_at(index)) for kind in ("generic", "read_only"))
        }

    def unused_values(self) -> list[range]:
        """The numbers, days, times, ids, quotations and named options that no argument holds."""
        request = self.request
        moments = [(place, moment) for place, moment in (*request.dates, *request.times) if not moment.is_period]
        places = [place for place, _ in moments if not _is_present(request.quote(place))]
        in_moments = {index for place, _ in moments for index in place}
        places += [
            place for place, quantity in request.quantities if not quantity.is_vague and in_moments.isdisjoint(place)
        ]
        places += [request.place(*match.span()) for match in QUOTATION.finditer(request.text)]
        for slot in (slot for checked in self.calls for slot in checked.unfilled):
            for value in slot.options[:50]:
                support = (
                    option(value, slot, request)
                    if isinstance(value, str) and value != slot.keyword("default")
                    else None
                )
                purpose = request.matching(profile(slot.tool).purpose)
                places += (
                    [
                        place
                        for place in support.places
                        if not purpose.issuperset(place) and request.words[place.start].is_content
                    ]
                    if support and support.is_exact
                    else []
                )
        unused = [place for place in places if place and place.start in self.live and self.used.isdisjoint(place)]
        return list(dict.fromkeys([*self._cut_identifiers(in_moments), *unused]))

    def findings(self, rivals: list[Tool], may_continue: bool) -> list[Finding]:
        """`may_continue`: the calls only read, so a step that needs their results can follow them."""
        request = self.request
        clauses = self.second_requests(rivals)
        waiting = [clause for clause in clauses if may_continue and self._needs_result(clause)]
        left = [clause for clause in clauses if clause not in waiting]
        left += [
            place
            for place in self.unused_values()
            if not any(place.start in clause for clause in clauses) and self._is_meant(place)
        ]
        return [Finding("unserved", f'No call serves "{request.quote(place)[:200]}".') for place in left[:5]]

    def second_requests(self, rivals: list[Tool]) -> list[range]:
        request = self.request
        found = []
        for number, clause in enumerate(request.clauses if len(request.clauses) > 1 else ()):
            content = [index for index in clause if index in self.live and request.words[index].is_content]
            if not content or not self.used.isdisjoint(clause) or self._names_bare_call(clause):
                continue
            first = request.word_at(content[0])
            is_joined = request.word_at(clause.start) in _JOINERS or (
                number + 1 < len(request.clauses) and request.word_at(clause.stop) in _JOINERS
            )
            is_statement = any(
                request.word_at(index) in ("i", "we", "it", "they", "he", "she")
                for index in range(clause.start, content[0])
            ) and not any(request.word_at(index) in ("want", "need", "like") for index in clause)
            is_request = (is_a("command", first) or is_a("read_only", first)) and not is_statement
            is_new = not self.unexplained.isdisjoint(content)
            own = max(self._match(checked.tool, content) for checked in self.calls)
            other = max((self._match(rival, content) for rival in rivals), default=0.0)
            # "The kitchen and the hall": one more of what the neighbouring clause lists.
            is_item = (
                request.word_at(clause.start) in _JOINERS
                and len(content) <= 3
                and is_new
                and not is_statement
                and not self.used.isdisjoint(range(clause.start - 2, clause.start))
            )
            is_own_verb = any(
                request.words[content[0]].senses & word.senses
                for checked in self.calls
                for word in profile(checked.tool).name
            )
            if (
                is_item
                or (
                    is_request
                    and is_joined
                    and is_new
                    and (own == 0 or is_own_verb or other >= own or is_a("generic", first))
                )
                or (other > own and not is_statement and (is_request or (is_joined and other == 1)))
            ):
                found.append(clause)
        return found

    def _cut_identifiers(self, in_moments: set[int]) -> Iterator[range]:
        for match in _IDENTIFIER.finditer(self.request.text):
            place = self.request.place(*match.span())
            rest = [
                index
                for index in place
                if index not in self.used
                and index not in in_moments
                and self.request.word_at(index) not in ("http", "https", "www")
            ]
            is_text = any(
                isinstance(traced.value, str) and not indices.isdisjoint(place)
                for checked in self.calls
                for traced, indices in checked.stated
            )
            if rest and is_text and place.start in self.live and not self.known.issuperset(rest):
                yield place

    def _is_meant(self, place: range) -> bool:
        """A value in a clause that the calls serve, or alone in one, is meant for them. Others are background."""
        clause = next((clause for clause in self.request.clauses if place.start in clause), place)
        rest = [index for index in clause if index not in place]
        if self.request.word_at(place[-1]) == "ago" and not self.used.isdisjoint(rest):
            return False
        return (
            not self.used.isdisjoint(clause)
            or len(self.request.clauses) == 1
            or len(self.unexplained.intersection(rest)) <= 1
        )

    def _match(self, tool: Tool, content: list[int]) -> float:
        name = profile(tool).name
        said = {sense for index in content for sense in self.request.words[index].senses}
        return sum(not said.isdisjoint(word.senses) for word in name) / len(name) if name else 0.0

    def _names_bare_call(self, clause: range) -> bool:
        """A call with no value from the request serves the clause that is closest to its purpose."""
        for checked in self.calls:
            if not checked.used:
                about = self.request.matching(profile(checked.tool).purpose)
                overlap = [len(about.intersection(other)) for other in self.request.clauses]
                if len(about.intersection(clause)) == max(overlap):
                    return True
        return False

    def _needs_result(self, clause: range) -> bool:
        refers_back = any(self.request.word_at(index) in PRONOUNS | {"result", "results", "then"} for index in clause)
        return refers_back and clause.start > 0


def _is_present(text: str) -> bool:
    return text.lower() in ("today", "tonight", "this morning", "this afternoon", "this evening")
