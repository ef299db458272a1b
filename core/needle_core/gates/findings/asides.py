"""Words of a request that do not ask for anything: negated, retracted, quoted or conditional ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from needle_core.gates.evidence.traces import CheckedCall, words_of
from needle_core.gates.findings import cues
from needle_core.gates.reading.passages import Passage
from needle_core.text.lexicon import IRREGULAR_PASTS, is_a, stem
from needle_core.text.words import senses_of
from needle_core.types.results import Kind

WORDS_TO_VERB = 3  # From a negator to the verb that it negates.
WORDS_TO_QUOTATION = 4  # From "said" to what was said.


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


class Asides:
    """Those of one passage. A cue inside a value is the value's own: "not" in a search query negates nothing."""

    def __init__(self, passage: Passage, calls: list[CheckedCall]) -> None:
        self.passage, self.profiles = passage, [checked.profile for checked in calls]
        self.stated = [traced for checked in calls for traced in checked.stated if passage.source == "request"]
        self.used = words_of(self.stated)
        self.only_reads = all(about.only_reads for about in self.profiles)

    def __iter__(self) -> Iterator[Aside]:
        yield from self._foreign_negations()
        yield from self._prohibitions()
        yield from self._negated_verbs()
        yield from self._exclusions()
        yield from self._retractions()
        yield from self._reports()
        yield from self._suppositions()
        yield from self._conditions()
        yield from self._mentions()

    def _foreign_negations(self) -> Iterator[Aside]:
        """What such a word negates cannot be told, so nothing in the passage counts."""
        for cue, _ in self._cues(cues.FOREIGN_NEGATION):
            yield Aside("foreign", range(len(self.passage.words)), cue)

    def _prohibitions(self) -> Iterator[Aside]:
        for cue, clause in self._cues(cues.PROHIBITION):
            rest = range(cue.start, self._end_after(cue, clause))
            if len(rest) > len(cue) and not self._describes(cue) and not self._sets_flag(rest):
                # "Pay Bob, but don't do it yet" forbids its whole sentence.
                is_general = self.passage.word_at(cue.stop) == "do" and len(self.passage.content(rest)) <= 2
                yield Aside("negated", self.passage.sentence_of(cue.start) if is_general else rest, cue)

    def _negated_verbs(self) -> Iterator[Aside]:
        for cue, clause in self._cues(cues.NEGATOR):
            rest = range(cue.start, clause.stop)
            if not self._verbs.isdisjoint(rest[: len(cue) + WORDS_TO_VERB]) and not self._sets_flag(rest):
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
            is_afterthought = is_last and passage.quote(cue).lower() in ("actually", "sorry")
            has_target = any(passage.word_at(index) != "actually" for index in passage.content(range(cue.start)))
            if has_target and not is_afterthought:
                is_correction = cues.CORRECTION.search(passage.quote(cue)) and not is_last
                before = (passage.clause_of if is_correction else passage.sentence_of)(cue.start - 1)
                yield Aside("retracted", range(before.start, cue.start), cue)

    def _reports(self) -> Iterator[Aside]:
        passage = self.passage
        verbs = passage.matching(senses_of(word for about in self.profiles for word in about.name[:1]))
        for cue, clause in self._cues(cues.REPORT):
            near = (place for place in self.passage.quotations if 0 <= place.start - cue.stop <= WORDS_TO_QUOTATION)
            quoted = next(near, None)
            speech = quoted or range(cue.stop, self._end_after(cue, clause))
            is_command = quoted or passage.has_class(speech, "command") or not verbs.isdisjoint(speech)
            if is_command and not self._is_dictated(speech, cue):
                yield Aside("quoted", speech, range(clause.start, cue.stop))

    def _suppositions(self) -> Iterator[Aside]:
        """A look-up does no harm, whether it is only supposed or wanted later."""
        if self.only_reads:
            return
        for cue, clause in self._cues(cues.SUPPOSITION):
            yield Aside("conditional", range(cue.start, clause.stop), cue)
        can_wait = any(about.takes_condition or about.takes_moment for about in self.profiles)
        for cue, _ in self._cues(cues.DEFERRAL):
            if not can_wait and self.used.isdisjoint(cue):
                yield Aside("conditional", self.passage.sentence_of(cue.start), cue)

    def _conditions(self) -> Iterator[Aside]:
        passage = self.passage
        for cue, clause in self._cues(cues.CONDITION):
            sentence = passage.sentence_of(cue.start)
            clauses = [other for other in passage.clauses if other.start in sentence]
            leads = cue.start == sentence.start and passage.word_at(cue.start) == "if"
            is_harmless = self.only_reads and not leads
            if not (
                is_harmless or self._means_whether(cue, clause) or self._serves(range(cue.start, clause.stop), clauses)
            ):
                joined = [each.start for each in clauses if passage.has_class(each[:1], "sequencing")]
                start = max((start for start in joined if start <= cue.start), default=sentence.start)
                yield Aside("conditional", range(start, sentence.stop), cue)

    def _mentions(self) -> Iterator[Aside]:
        """A verb in quotes, in a question or in the past tense: "did you unlock it?", "Tom unlocked it"."""
        passage = self.passage
        for verb in sorted(self._verbs):
            clause, word = passage.clause_of(verb), passage.word_at(verb)
            quoted = next((place for place in self.passage.quotations if verb in place), range(0))
            is_past = clause.start < verb and (word.endswith("ed") or word in IRREGULAR_PASTS)
            is_narrated = is_past and not passage.has_class(clause, "wished_state")
            if quoted:
                yield Aside("quoted", quoted, quoted)
            elif is_narrated or cues.QUESTION.match(passage.quote(clause)):
                yield Aside("quoted", clause, clause[:1])

    def _cues(self, pattern: re.Pattern[str]) -> Iterator[tuple[range, range]]:
        for cue in self.passage.places(pattern):
            if cue.start not in self._in_values and not any(cue.start in place for place in self.passage.quotations):
                yield cue, self.passage.clause_of(cue[-1])

    def _end_after(self, cue: range, clause: range) -> int:
        """A cue governs the rest of its clause or, if it ends that, of its sentence."""
        return clause.stop if clause.stop > cue.stop else self.passage.sentence_of(cue.start).stop

    def _describes(self, cue: range) -> bool:
        """Tell "the lights don't work" and "I don't like it" from "don't" and "I don't want"."""
        passage = self.passage
        has_subject = cue.start > passage.clause_of(cue.start).start
        if not (has_subject and passage.word_at(cue.start).startswith(("do", "never"))):
            return False
        subject = passage.word_at(cue.start - 1)
        if subject in ("i", "we"):
            return not passage.has_class(range(cue.start, cue.stop + 2), "intending")
        return is_a(subject, "third_party") or (subject.endswith("s") and not passage.has_class([cue.stop], "command"))

    def _sets_flag(self, place: range) -> bool:
        """`notify=False` serves "and don't notify them", but `on=False` does not serve "don't turn it off"."""
        flags = words_of(traced for traced in self.stated if traced.value is False).intersection(place)
        is_reversed = any(sense.startswith("!") for index in flags for sense in self.passage.words[index].senses)
        return bool(flags) and not is_reversed and len(place) < len(self.passage.words) - 1

    def _is_dictated(self, speech: range, cue: range) -> bool:
        """Whether speech is a value, as after "text Ann saying"."""
        passage = self.passage
        opening = passage.content(passage.sentence_of(cue.start))[:1]
        dictates = passage.has_class(cue, "dictating") and passage.has_class(opening, "command")
        is_in_value = dictates and not self._in_values.isdisjoint(speech)
        return is_in_value or self._in_values.issuperset(passage.content(speech))

    def _means_whether(self, cue: range, clause: range) -> bool:
        asks_someone = self.passage.word_at(cue.start - 2) == "ask"
        return cue.start > clause.start and (asks_someone or self.passage.has_class([cue.start - 1], "before_whether"))

    def _serves(self, condition: range, clauses: list[range]) -> bool:
        """A condition may hold the values of an alert, a look-up or a question: "how far is it if I walk?"."""
        is_question = any(self.passage.has_class(clause[:2], "question") for clause in clauses)
        takes_it = is_question or any(about.takes_condition or about.only_reads for about in self.profiles)
        return takes_it and not self.used.isdisjoint(condition)

    @cached_property
    def _verbs(self) -> set[int]:
        """Where the passage uses the verb of a called tool that changes something."""
        return self.passage.matching(about.verb for about in self.profiles) - self._in_values

    @cached_property
    def _in_values(self) -> set[int]:
        texts = [traced for traced in self.stated if traced.is_text]
        paraphrases = [traced.indices for traced in texts if not traced.is_exact and len(traced.indices) > 1]
        return words_of(texts).union(*(range(min(words) - 1, max(words)) for words in paraphrases))
