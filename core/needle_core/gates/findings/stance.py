"""Words of a request that do not ask for anything: negated, retracted, quoted or conditional ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from needle_core.gates.evidence.traces import CheckedCall, words_of
from needle_core.gates.findings import cues
from needle_core.gates.lexicon import IRREGULAR_PASTS, PRONOUNS, is_a, stem, word_set
from needle_core.gates.reading.passages import Passage
from needle_core.gates.reading.polarity import polar_words
from needle_core.gates.text import QUOTATION, senses_of
from needle_core.results import Finding, Kind

MAX_ASIDES = 50
_MESSAGES: dict[Kind, str] = {
    "negated": 'The request rules out {tool}: "{words}".',
    "retracted": 'The request takes back "{words}".',
    "quoted": '"{words}" speaks of {tool}, and does not ask for it.',
    "conditional": '{tool} is asked for only under a condition, or as a supposition: "{words}".',
}
_DICTATING = word_set("saying says reads asking telling")
_WANTING = word_set("want need wish think asked")
_STATES = word_set("want need like be is are get have keep sure should must s")  # "I want it locked"
_RELATIVES = word_set("that which they who")


@dataclass(frozen=True)
class Aside:
    """Words that must not be acted on, and the cue that marks them."""

    kind: Kind
    place: range
    cue: range
    is_exclusion: bool = False  # It names values and no action: "except the kitchen".

    @property
    def whole(self) -> range:
        return range(min(self.place.start, self.cue.start), max(self.place.stop, self.cue.stop))


class Stance:
    """The asides of one passage. A cue inside a value is the value's own: "not" in a search query negates nothing."""

    def __init__(self, passage: Passage, calls: list[CheckedCall]) -> None:
        self.passage, self.calls = passage, calls
        self.stated = [traced for checked in calls for traced in checked.stated if passage.source == "request"]
        found = chain(
            self._prohibitions(),
            self._exclusions(),
            self._retractions(),
            self._reports(),
            self._conditions(),
            self._mentions(),
        )
        self.asides = list(islice((aside for aside in found if aside.place), MAX_ASIDES))
        self.live = set(range(len(passage.words))).difference(
            *(words for each in self.asides for words in (each.place, each.cue))
        )

    def objection(self, checked: CheckedCall, values: list[set[int]]) -> Finding | None:
        """Whether a call, whose values are at these words, owes more to an aside than to the rest of the passage."""
        if len(self.asides) == MAX_ASIDES:
            return Finding("conditional", "The request has too many negations and conditions to follow.")
        for aside in self.asides:
            if self._bars(aside, checked, values):
                message = _MESSAGES[aside.kind].format(
                    tool=checked.tool.name, words=self.passage.quote(aside.whole)[:200]
                )
                return Finding(aside.kind, message, checked.tool.name)
        return None

    def _bars(self, aside: Aside, checked: CheckedCall, values: list[set[int]]) -> bool:
        passage, live, dead = self.passage, self.live, set(aside.place)
        if not passage.content(live):
            return True
        has_dead_value = any(words & dead and not words & live for words in values)
        if aside.is_exclusion:
            return has_dead_value
        actions = [polar_words(passage, word.senses) for word in checked.profile.name]
        actions += [traced.indices for traced in checked.stated if traced.is_flag and passage.source == "request"]
        borrowed = [words for words in actions if words & dead and not words & live]
        own = [words for words in actions + values if words & live and not words & dead]
        if aside.kind == "retracted":
            return bool(borrowed or has_dead_value) and not any(max(words) > aside.cue.start for words in own)
        if checked.profile.name and actions[0] in own:  # Its verb is asked for: "don't cancel 41, just track it".
            return False
        verb = next(iter(passage.content(range(aside.cue.stop, aside.place.stop))), -1)
        if len(borrowed) > len(own) or any(verb in words for words in borrowed):
            return True
        after = [index for index in live if index > aside.cue.start]
        refers_back = passage.has(after, PRONOUNS) and passage.has_class(live, "command", "read_only")
        return has_dead_value and len(borrowed) == len(own) and not refers_back

    def _prohibitions(self) -> Iterator[Aside]:
        passage = self.passage
        for cue, clause in self._cues(cues.PROHIBITION):
            sentence = passage.sentence_of(cue.start)
            rest = range(cue.start, clause.stop if clause.stop > cue.stop else sentence.stop)
            if len(rest) > len(cue) and not self._describes(cue) and not self._sets_flag(rest):
                # "Pay Bob, but don't do it yet" forbids its whole sentence.
                is_general = passage.word_at(cue.stop) == "do" and len(passage.content(rest)) <= 2
                yield Aside("negated", sentence if is_general else rest, cue)

        for cue, clause in self._cues(cues.NEGATOR):
            rest = range(cue.start, clause.stop)
            if not self._verbs.isdisjoint(rest[: len(cue) + 3]) and not self._sets_flag(rest):
                yield Aside("negated", rest, cue)

    def _exclusions(self) -> Iterator[Aside]:
        passage = self.passage
        for cue, clause in self._cues(cues.EXCLUSION):
            first = passage.word_at(cue.stop)
            is_action = is_a(stem(first), "command") or first.endswith("ing")
            verbs = [index for index in range(cue.stop + 1, clause.stop) if passage.has_class([index], "command")]
            end = verbs[0] if verbs and not is_action else clause.stop
            yield Aside("negated", range(cue.start, end), cue, is_exclusion=not is_action)

    def _retractions(self) -> Iterator[Aside]:
        passage = self.passage
        for cue, _ in self._cues(cues.RETRACTION):
            is_last = not passage.content(range(cue.stop, len(passage.words)))
            if cue.start and not (is_last and passage.quote(cue).lower() in ("actually", "sorry")):
                is_correction = cues.CORRECTION.search(passage.quote(cue)) and not is_last
                before = (passage.clause_of if is_correction else passage.sentence_of)(cue.start - 1)
                yield Aside("retracted", range(before.start, cue.start), cue)

    def _reports(self) -> Iterator[Aside]:
        passage = self.passage
        for cue, clause in self._cues(cues.REPORT):
            sentence = passage.sentence_of(cue.start)
            quoted = next((place for place in self._quotations if 0 <= place.start - cue.stop <= 4), None)
            speech = quoted or range(cue.stop, clause.stop if clause.stop > cue.stop else sentence.stop)
            verbs = passage.matching(senses_of(word for checked in self.calls for word in checked.profile.name[:1]))
            is_command = quoted or passage.has_class(speech, "command") or not verbs.isdisjoint(speech)
            # "Text Ann saying ..." dictates a value.
            is_dictation = passage.has(cue, _DICTATING) and passage.has_class(passage.content(sentence)[:1], "command")
            is_value = self._in_values.issuperset(passage.content(speech))
            if is_command and not is_value and not (is_dictation and self._in_values.intersection(speech)):
                yield Aside("quoted", speech, range(clause.start, cue.stop))

    def _mentions(self) -> Iterator[Aside]:
        """A verb in quotes, in a question or in the past tense: "did you unlock it?", "Tom unlocked it"."""
        passage = self.passage
        for verb in sorted(self._verbs):
            clause = passage.clause_of(verb)
            quoted = next((place for place in self._quotations if verb in place), range(0))
            is_past = clause.start < verb and (
                passage.word_at(verb).endswith("ed") or passage.has([verb], IRREGULAR_PASTS)
            )
            if 0 < len(quoted) < len(passage.words):
                yield Aside("quoted", quoted, quoted)
            elif cues.QUESTION.match(passage.quote(clause)) or (is_past and not passage.has(clause, _STATES)):
                yield Aside("quoted", clause, clause[:1])

    def _conditions(self) -> Iterator[Aside]:
        passage, used = self.passage, words_of(self.stated)
        only_reads = all(checked.profile.only_reads for checked in self.calls)
        for cue, clause in self._cues(cues.SUPPOSITION) if not only_reads else ():
            yield Aside("conditional", range(cue.start, clause.stop), cue)
        can_wait = only_reads or any(each.profile.takes_condition or each.profile.takes_moment for each in self.calls)
        for cue, _ in self._cues(cues.DEFERRAL) if not can_wait else ():
            if used.isdisjoint(cue):
                yield Aside("conditional", passage.sentence_of(cue.start), cue)
        for cue, clause in self._cues(cues.CONDITION):
            sentence = passage.sentence_of(cue.start)
            is_indirect = (
                cues.NOT_A_CONDITION.match(passage.word_at(cue.start - 1)) or passage.word_at(cue.start - 2) == "ask"
            )
            if cue.start > clause.start and is_indirect:
                continue
            clauses = [other for other in passage.clauses if other.start in sentence]
            is_question = any(passage.has_class(other[:2], "question") for other in clauses)
            takes_it = is_question or any(
                each.profile.takes_condition or each.profile.only_reads for each in self.calls
            )
            is_served = takes_it and not used.isdisjoint(range(cue.start, clause.stop))
            if not is_served and not (
                only_reads and (cue.start > sentence.start or passage.word_at(cue.start) != "if")
            ):
                joined = [each.start for each in clauses if passage.has(each[:1], {"and", "also", "then"})]
                start = max((start for start in joined if start <= cue.start), default=sentence.start)
                yield Aside("conditional", range(start, sentence.stop), cue)

    def _cues(self, pattern: re.Pattern[str]) -> Iterator[tuple[range, range]]:
        for cue in self.passage.places(pattern):
            if cue.start not in self._in_values and not any(cue.start in place for place in self._quotations):
                yield cue, self.passage.clause_of(cue[-1])

    def _describes(self, cue: range) -> bool:
        """Tell "the lights don't work" and "I don't like it" from "don't" and "I don't want"."""
        passage = self.passage
        has_subject = cue.start > passage.clause_of(cue.start).start
        if not (has_subject and passage.word_at(cue.start).startswith(("do", "never"))):
            return False
        subject = passage.word_at(cue.start - 1)
        if subject in ("i", "we"):
            return not passage.has(range(cue.start, cue.stop + 2), _WANTING)
        return subject in _RELATIVES or (subject.endswith("s") and not passage.has_class([cue.stop], "command"))

    def _sets_flag(self, place: range) -> bool:
        """`notify=False` serves "and don't notify them", but `on=False` does not serve "don't turn it off"."""
        flags = words_of(traced for traced in self.stated if traced.value is False).intersection(place)
        is_reversed = any(sense.startswith("!") for index in flags for sense in self.passage.words[index].senses)
        return bool(flags) and not is_reversed and len(place) < len(self.passage.words) - 1

    @cached_property
    def _verbs(self) -> set[int]:
        """Where the passage uses the verb of a called tool that changes something."""
        verbs = [checked.profile.verb for checked in self.calls if checked.profile.verb]
        return self.passage.matching(verbs) - self._in_values

    @cached_property
    def _quotations(self) -> list[range]:
        return self.passage.places(QUOTATION)

    @cached_property
    def _in_values(self) -> set[int]:
        inside = words_of(traced for traced in self.stated if traced.is_text)
        for traced in self.stated:
            if traced.is_text and traced.support and not traced.support.is_exact and len(traced.indices) > 1:
                inside.update(range(min(traced.indices) - 1, max(traced.indices)))
        return inside
