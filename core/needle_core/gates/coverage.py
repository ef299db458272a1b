"""Coverage: which words does no value, tool meaning or courtesy explain?"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal

from needle_core.gates.case import Case
from needle_core.gates.grounding.options import named_choices
from needle_core.gates.grounding.support import Support
from needle_core.gates.meanings import meaning, name_match
from needle_core.gates.scope import scope_of
from needle_core.gates.steps import waiting_words
from needle_core.text.lexicon import classes, stem, verb_classes
from needle_core.text.moods import opening
from needle_core.text.passage import Passage
from needle_core.text.words import name_words, senses_of
from needle_core.types.results import Finding

MAX_REPORTED = 3
MAX_LEFT = 60  # With more words than this left over, there is more to the request than the calls.
MAX_MISSPELT = 20
MISSPELT = 0.88  # How alike two stems must be for one to be a slip for the other.

# What a word that nothing explains seems to be.
Role = Literal[
    "request",  # Part of a clause that asks for something, which no call serves.
    "value",  # A number, day, time, id, quotation or option.
    "name",  # Capitalised.
    "operator",  # Such as "only", "twice" or "or".
    "beside",  # Next to a value, which it may qualify or continue.
    "word",
    "other_verb",  # A command's verb that asks for something else.
    "verb",  # One that may just be another word for the tool's.
    "purpose",  # As in "for the pasta".
    "remark",  # In a statement or a reason beside the command.
]
UNSERVED: frozenset[Role] = frozenset({"request", "value"})

_IDENTIFIER = re.compile(
    r"""(?<!\S) [#(]? (?=\S{0,200}(?:[\d@_]|/\w+/|\w\w\.[a-z]{2})) \w+(?:[-_.@/:+]+\w+)+  # INV-41, a@b.org, notes.txt
      | \b[A-Za-z]+\d\w*""",
    re.ASCII | re.VERBOSE,
)
_TRANSLATION = re.compile(r"""(?<=[^\x00-\u024f])['"]? \([A-Za-z ]{1,40}\)""")
_LINK = re.compile(r"\bhttps?://\S+")
_HOST = re.compile(r"\bhttps?://[^/\s]+(?=/)")
_FENCE = re.compile(r"```\w+\r?\n")
_DETERMINERS = ("the", "a", "an", "my", "our")
_PRESENT = ("today", "tonight", "morning", "afternoon", "evening")


class Coverage:
    def __init__(self, case: Case) -> None:
        self.case, self.request, self.scope = case, case.request, scope_of(case)
        self.values = [value for call in case.serving for value in call.values]
        self.unfilled = [slot for call in case.calls for slot in call.unfilled]
        self.purpose = self.request.matching(sense for call in case.serving for sense in call.meaning.purpose)

    @cached_property
    def leftovers(self) -> dict[int, Role]:
        """The live words that nothing accounts for, and what each seems to be."""
        case, request = self.case, self.request
        rest = self.scope.live - case.held - waiting_words(case) - self._courtesies
        rest.difference_update(*map(self.scope.listed, self.scope.stretches))
        # "Find" asks nothing of a tool that only acts.
        idle = ("neutral", "light_verb", "wishing", *["asking"] * (not all(call.meaning.acts for call in case.serving)))
        idle += ("viewing",) * case.only_looks_up
        plain = {
            at
            for at in rest - self._explained
            if not (request.is_a(at, *idle) or "light_verb" in verb_classes(request.word_at(at)))
        }
        plain -= {at for at in sorted(plain)[:MAX_MISSPELT] if self._is_misspelt(request.word_at(at))}
        left = sorted(plain | rest & self._stated_values)
        return {index: self._role(index) if at < MAX_LEFT else "request" for at, index in enumerate(left)}

    @cached_property
    def doubted(self) -> frozenset[Role]:
        """A look-up for a question changes nothing, and questions are wordy. A command must be accounted for."""
        case, scope = self.case, self.scope
        # A value that the request does not state may stand for the very word left over: "returned" as `delivered`.
        is_guessed = any(value.ground == "none" or "history" in value.sources for value in case.values)
        if is_guessed or not scope.is_inquiry:
            return frozenset({"name", "other_verb", "operator", "beside", "word"})
        is_question = "question" in scope.moods.values()  # "Get a refund twice" only sounds like a look-up.
        return frozenset({"name", "other_verb"} if is_question else {"name", "other_verb", "operator"})

    def _is_misspelt(self, word: str) -> bool:
        """It is a slip for a word of the tools', or starts one: "lgihts", "prod"."""
        own = stem(word)
        near = [known for known in self._senses if known[0] == own[0]] if len(word) > 3 and not classes(word) else []
        is_part = any(known.startswith(own) or (len(known) > 4 and own.startswith(known)) for known in near)
        return is_part or sorted(own) in map(sorted, near) or bool(get_close_matches(own, near, 1, MISSPELT))

    @cached_property
    def _courtesies(self) -> set[int]:
        return {index for each in self.scope.stretches if not each.cue.kind for index in each.trigger}

    @cached_property
    def _senses(self) -> set[str]:
        """Those of the tools, their arguments and the chosen options."""
        case, slots = self.case, {slot for value in self.values for slot in (value.slot, value.slot.parent)}
        chosen = (value.slot.gloss(value.value) for value in self.values if value.is_choice)
        return set[str]().union(
            *(call.meaning.purpose for call in case.serving),
            *(slot.senses for slot in slots),
            *(senses_of(name_words(text)) for text in chosen),
            *map(
                _context, (each for value in self.values for each in value.supports if each.passage is not case.request)
            ),
            *(case.tracer.taught.words.get(call.tool.name, ()) for call in case.serving),
        )

    @cached_property
    def _explained(self) -> set[int]:
        """Numbers, days and times are judged whole, as values. "Twice" must count the calls."""
        request, scope = self.request, self.scope
        readings = {at for place, _ in (*request.quantities, *request.dates, *request.times) for at in place}
        counts = (pair for pair in request.quantities if request.is_a(pair[0].start, "operator"))
        miscounted = {place.start for place, each in counts if each.values[0] != len(self.case.serving)}
        # "But" and "only" may just set a command against what was ruled out.
        turns = (each.start for each in request.clauses if request.word_at(each.start) in ("but", "only"))
        contrasts = {
            at
            for at in turns
            if at - 1 in scope.dead or at + 1 in scope.dead or request.is_a(at + 1, "acting", "light_verb", "wishing")
        }
        # "Only" adds nothing to a value that narrows the call by being there.
        optional = {at for value in self.values if not value.slot.is_required for at in value.indices}
        limits = {at for at in request.matching([stem("only")]) if not optional.isdisjoint(range(at - 1, at + 4))}
        return request.matching(self._senses) | (readings - miscounted) | contrasts | limits | self._joints

    @cached_property
    def _joints(self) -> set[int]:
        """What only frames the values: the x of "375x812", a code fence's language, the host of a link to a thing."""
        request, held = self.request, self.case.held
        links = {place.start for place in request.places(_LINK) if not held.isdisjoint(place)}
        hosts = (host for host in request.places(_HOST) if host.start in links)
        between = {at + 1 for at in held if at + 2 in held and request.word_at(at + 1) in ("x", "until", "till")}
        return between.union(*hosts, *request.places(_FENCE))

    @cached_property
    def _stated_values(self) -> set[int]:
        """Words that could only be a value. An id or a quotation must be held whole, and the others at all."""
        request, held = self.request, self.case.held
        places = [*self._moments(), *self._numbers(), *self._choices()]
        found = {index for place in places if held.isdisjoint(place) for index in place}
        found.update(
            *(request.content(place) for place, _ in request.moments if self.scope.in_values.intersection(place))
        )
        in_moments = {
            index
            for place, _ in (*request.dates, *request.times, *request.quantities)
            if len(place) > 1
            for index in place
        }
        ids = (place for place in request.places(_IDENTIFIER) if len(in_moments.intersection(place)) < 3)
        known = request.matching(self._senses) | request.matching(("http", "https", "www")) | self._joints
        return found | {at for place in (*ids, *request.quotations) for at in request.content(place)} - known

    def _moments(self) -> Iterator[range]:
        """Today goes without saying, and so does tomorrow beside the time of an alarm."""
        request = self.request
        clocks = {
            at
            for value in self.values
            if isinstance(value.value, str) or "hour" in value.slot.key
            for at in value.indices
        }
        has_time = any(place.start in clocks for place, _ in request.times)
        implied = (*_PRESENT, "tomorrow") if has_time and not any(slot.is_date for slot in self.unfilled) else _PRESENT
        yield from (place for place, _ in request.dates if len(place) > 2 or request.word_at(place[-1]) not in implied)
        yield from (place for place, moment in request.times if not moment.is_period)

    def _numbers(self) -> Iterator[range]:
        """Not those inside a day or a time, nor one that counts the calls, nor the old value in "from 18 to 21"."""
        request = self.request
        in_moments = {at for place, _ in (*request.moments, *request.dates) for at in place}
        has_room = any(slot.types & {"integer", "number"} for slot in self.unfilled)
        for place, quantity in request.quantities:
            is_spelt = not (quantity.unit or request.word_at(place.start)[:1].isdigit())
            is_count = is_spelt and quantity.values[0] == len(self.case.serving)
            is_old = (request.word_at(place.start - 1), request.word_at(place.stop)) == (
                "from",
                "to",
            ) and place.stop + 1 in self.case.held
            is_vague = quantity.is_vague and quantity.unit != "hour"
            if not (is_vague or is_count or (is_old and not has_room) or place.start in in_moments):
                yield place

    def _choices(self) -> Iterator[range]:
        """Options and flags that the request names, unless they are the default of an argument left out."""
        for slot in {value.slot for value in self.case.values if value.is_choice or value.ground == "empty"}:
            is_unfilled = slot in self.unfilled
            for choice, support in named_choices(slot, self.request).items():
                is_named = support.is_exact or (isinstance(choice, bool) and is_unfilled)
                if is_named and not (is_unfilled and slot.has_default(choice)):
                    is_old = all(
                        self.request.word_at(each.start - 1) == "from" and each.stop + 1 in self.case.held
                        for each in support.places
                    )
                    yield from (
                        ()
                        if is_old and not is_unfilled
                        else (place for place in support.places if not (is_unfilled and self.purpose.issuperset(place)))
                    )

    @cached_property
    def _served(self) -> set[range]:
        """The clauses that hold a value or name a called tool, and for each call the closest to its purpose."""
        request, served = self.request, set[range]()
        for call in self.case.serving:
            named = request.matching(senses_of(call.meaning.name)) & self.scope.live
            closest = Counter(map(request.clause_of, sorted(self.scope.anchors(call)) or [0])).most_common(1)[0][0]
            served.update(map(request.clause_of, call.held | named), [closest])
        return served

    @cached_property
    def _remarks(self) -> set[int]:
        """Statements, reasons, an opening interjection and a translation in brackets, beside a command."""
        request, scope = self.request, self.scope
        told = (each for each, mood in scope.moods.items() if mood == "statement" or request.word_at(each.stop) == "so")
        statements = [each for each in told if request.word_at(each.start) != "but" and not self._is_command(each)]
        first = request.clauses[0]
        is_greeting = len(first) == 1 and not (request.word_at(0).endswith("ly") or 0 in self._stated_values)
        remarks = scope.harmless.union(*statements, first if is_greeting else (), *request.places(_TRANSLATION))
        return remarks if request.content(scope.live - remarks) else set()

    def _is_command(self, clause: range) -> bool:
        return self.scope.moods[clause] == "command" or (
            self.scope.moods[clause] != "statement" and clause in self._served
        )

    def _role(self, index: int) -> Role:
        request, held = self.request, self.case.held
        clause = request.clause_of(index)
        if index in self._remarks:
            is_day = any(index in place for place, _ in request.dates) and index in self._stated_values
            is_wanted = is_day and clause in self._served and any(slot.is_date for slot in self.unfilled)
            return "value" if is_wanted else "remark"
        if clause not in self._served:
            if self._asks(clause):
                return "request"
            if request.has(clause, "wishing"):
                return "remark"
        is_unit = any(
            value.slot.unit and index - 1 in value.indices and request.word_at(index - 1).isdigit()
            for value in self.values
        )
        if index in self._stated_values or (is_unit and index - 1 in clause and request.word_at(index).endswith("s")):
            return "value"
        if request.is_capitalised(index) and index > opening(request, request.sentence_of(index)):
            return "name"
        if request.is_a(index, "operator"):
            return "operator"
        if any(stem(request.word_at(index)) in meaning(rival).verbs for rival in self.case.rivals):
            return "other_verb"
        if index == self._verb_of(clause):
            return "other_verb" if self._is_risky(index) else "verb"
        if any(other in held and other in clause for other in (index - 1, index + 1)):
            return "beside"
        return "purpose" if self._is_purpose(index, clause) else "word"

    def _asks(self, clause: range) -> bool:
        """Whether a clause that no call serves is a request of its own, or one more item of a list."""
        request, mood = self.request, self.scope.moods[clause]
        is_joined = request.is_a(clause.start, "joining") or request.is_a(clause.stop, "joining")
        if any(name_match(rival, request, clause) >= 0.5 for rival in self.case.rivals):
            return True
        return is_joined and (mood != "fragment" or len(request.content(clause)) <= 3)

    def _verb_of(self, clause: range) -> int | None:
        """The first word of substance, if an object follows it and no verb of the tools' does."""
        request = self.request
        idle = {at for at in clause if request.is_a(at, "neutral", "wishing")} | self._courtesies
        first = next((at for at in clause if at not in idle), clause.stop)
        after = first + 1
        is_noun = request.word_at(first - 1) in _DETERMINERS or request.word_at(after) in ("to", "for", "is")
        has_object = after in idle or after in self.case.held or after in self.purpose
        verbs = request.matching(verb for call in self.case.calls for verb in call.meaning.verbs)
        has_other = any(at in verbs and at - 1 not in idle for at in range(after + 1, clause.stop))
        is_inflected = request.word_at(first).endswith(("ed", "ing", "ly", "s"))
        return first if has_object and not (is_noun or has_other or is_inflected) else None

    def _is_risky(self, verb: int) -> bool:
        """The lexicon knows it for another deed, or the tool pays, deletes or the like."""
        return self.request.is_a(verb, "acting", "asking", "risky") or any(
            "risky" in call.meaning.classes for call in self.case.calls
        )

    def _is_purpose(self, index: int, clause: range) -> bool:
        """It follows a "for" that comes after every value."""
        before = range(max(clause.start, index - 4), index)
        start = next((at for at in reversed(before) if self.request.word_at(at) == "for"), None)
        return start is not None and self.case.held.isdisjoint(range(start, clause.stop)) and bool(self.case.held)


coverage_of = lru_cache(maxsize=8)(Coverage)


def check_coverage(case: Case) -> Iterator[Finding]:
    """A call runs unasked only when it accounts for the request."""
    if not case.calls:
        return
    coverage = coverage_of(case)
    for words in _runs(case.request, (index for index, role in coverage.leftovers.items() if role in UNSERVED)):
        yield Finding("unserved", f'No call serves "{words}".')
    for words in _runs(case.request, (index for index, role in coverage.leftovers.items() if role in coverage.doubted)):
        yield Finding("unexplained", f'Nothing in the calls accounts for "{words}".')


def check_ordered(case: Case) -> Iterator[Finding]:
    """An order to change something is not carried out by looking, unless that is a first step."""
    request = case.request
    if not (case.calls and request.words and case.only_looks_up):
        return
    verb = opening(request, request.clauses[0])
    is_order = request.is_a(verb, "acting") and not request.is_a(verb, "asking", "light_verb", "viewing")
    is_its_own = any(stem(request.word_at(verb)) in call.meaning.vocabulary for call in case.serving)
    if is_order and not is_its_own and verb in scope_of(case).live - case.held - waiting_words(case):
        yield Finding("unserved", f'No call serves "{request.excerpt(request.clauses[0])}".')


def check_finished(case: Case) -> Iterator[Finding]:
    """A step that was left to wait must not be forgotten when the model stops."""
    done = [each.call for each in case.finished]
    if done and all(call in done for call in case.proposed):
        for words in _runs(case.request, waiting_words(case.with_calls(done))):
            yield Finding("unserved", f'No call serves "{words}".')


def _context(support: Support) -> set[str]:
    """The words that introduce a borrowed value: "office" in "Office: 40 Pier Road"."""
    passage = support.passage
    leads = (
        range(max(each.start - 5, passage.sentence_of(each.start).start), each.start) for each in support.places[:1]
    )
    return {stem(passage.word_at(index)) for lead in leads for index in lead} if passage.source != "history" else set()


def _runs(request: Passage, indices: Iterable[int]) -> list[str]:
    """Quote the words, a clause at a time."""
    runs = [list(group) for _, group in groupby(sorted(indices), request.clause_of)]
    return [request.excerpt(range(run[0], run[-1] + 1)) for run in runs[:MAX_REPORTED]]
