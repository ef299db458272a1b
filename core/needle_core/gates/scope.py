"""Scope: which words are the user's own present command, and does each call rest on them?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from needle_core.gates.case import Case
from needle_core.gates.cues import CUES, Cue
from needle_core.gates.grounding.options import named_choices, polar_words
from needle_core.gates.grounding.tracing import TracedCall
from needle_core.text.lexicon import exact, stem
from needle_core.text.moods import Mood, mood, opening
from needle_core.types.results import Finding, Kind

MAX_CUES = 50
WORDS_TO_QUOTATION = 4  # From "said" to what was said.
_FORBIDS = re.compile(r"(?i)\W*(?:please\s+)?(?:do\s+not|don['’]?t|never|no\s+need)\b")
_DICTATING = ("saying", "says", "reads", "asking", "telling", "the")
_RECURRING = frozenset(map(stem, ("daily", "repeat", "recurring", "recurrence", "cron", "schedule", "frequency")))
_OPEN_QUESTIONS = ("what", "whats", "how", "which")  # These want an answer that only a look-up can give.
_MESSAGES: dict[Kind | None, str] = {
    "negated": 'The request rules out {tool}: "{words}".',
    "retracted": 'The request takes back "{words}".',
    "quoted": '"{words}" speaks of {tool}, and does not ask for it.',
    "conditional": '{tool} is asked for only under a condition, or as a supposition: "{words}".',
    "foreign": '"{words}" negates something in a language that the checks do not read.',
}
_QUOTED = next(cue for cue in CUES if cue.name == "report")
_SERVED = next(cue for cue in CUES if cue.name == "reason")  # What a cue that the calls take in amounts to.


@dataclass(frozen=True)
class Stretch:
    """The words that one cue governs, itself among them."""

    cue: Cue
    trigger: range
    place: range


class Scope:
    """A cue inside a value is the value's own: "not" in a search query negates nothing."""

    def __init__(self, case: Case) -> None:
        self.case, self.request = case, case.request
        stated = [value for call in case.serving for value in call.stated]
        self.in_values = {index for value in stated if value.is_text for index in value.indices}
        flags = (value.slot for call in case.calls for value in call.values if isinstance(value.value, bool))
        named = (support for slot in flags for support in named_choices(slot, self.request).values())
        self._in_flags = {index for each in named for index in each.indices}
        self.stretches = sorted(islice(self._stretches(), MAX_CUES), key=lambda each: each.trigger.start)
        self.dead = {index for each in self.stretches if each.cue.kind for index in each.place}
        self.harmless = {index for each in self.stretches if not each.cue.kind for index in each.place}
        self.live = set(range(len(self.request.words))) - self.dead

    @cached_property
    def moods(self) -> dict[range, Mood]:
        """Of each clause's own words, so that a dictated question asks nothing."""
        request = self.request
        long_texts = (value for value in self.case.values if value.is_text and len(value.indices) > 2)
        dictated = {index for value in long_texts for index in value.indices}
        if dictated.issuperset(request.content(self.live)):  # As a search's query may be.
            dictated.clear()
        # "If you could", "I mean" and a served "don't want" each open a command.
        openers = (each for each in self.stretches if each.cue.reach in ("itself", "back") or self.is_unwanted(each))
        triggers = {index for each in openers for index in each.trigger}
        borrowed = dictated | self.harmless
        moods: dict[range, Mood] = {}
        for clause in request.clauses:
            start = next((at for at in clause if at not in triggers), clause.start)
            stop = next((at for at in range(start + 1, clause.stop) if at in borrowed), clause.stop)
            own = "fragment" if start in dictated else mood(request, range(start, stop))
            moods[clause] = own if own == "question" or triggers.isdisjoint(clause) else "command"
        return moods

    def is_unwanted(self, stretch: Stretch) -> bool:
        return stretch.cue is _SERVED and self.request.has(stretch.trigger, "negator")

    @cached_property
    def is_inquiry(self) -> bool:
        """Whether the request only asks to know something, and nothing suggests that the calls change anything."""
        request, meanings = self.request, [call.meaning for call in self.case.serving]
        firsts = [opening(request, clause) for clause in request.clauses]
        wants_to_know = any(
            request.word_at(at) in _OPEN_QUESTIONS
            or (request.is_a(at, "asking") and not request.is_a(at, "light_verb"))
            for at in firsts
        )
        if wants_to_know and not any(each.acts for each in meanings):
            return True
        orders = any(request.is_a(at, "acting") and not request.is_a(at, "asking") for at in firsts)
        asks = request.has(firsts, "question", "auxiliary") or request.has(range(len(request.words)), "asking")
        return (asks or not orders) and all(each.looks_up for each in meanings)

    def anchors(self, call: TracedCall) -> set[int]:
        """The live words that speak of a call: its values and its tool's purpose."""
        return (call.held | self.request.matching(call.meaning.purpose)) & self.live

    def listed(self, stretch: Stretch) -> set[int]:
        """Where the request lists what an exclusion then names, if it lists all of it."""
        excluded = self.request.content(stretch.place[len(stretch.trigger) :][:MAX_CUES])
        stems = {stem(self.request.word_at(at)) for at in excluded if stretch.cue.name == "exclusion"}
        found = [self.request.matching([each]) & self.live for each in stems]
        return set[int]().union(*found) if all(found) else set()

    def objection(self, call: TracedCall) -> Finding | None:
        name = call.tool.name
        if len(self.stretches) == MAX_CUES:
            return Finding("conditional", "The request has too many negations and conditions to follow.")
        for stretch in self.stretches:
            if stretch.cue.kind and self._bars(stretch, call):
                message = _MESSAGES[stretch.cue.kind].format(tool=name, words=self.request.excerpt(stretch.place))
                return Finding(stretch.cue.kind, message, name)
        return None

    def _stretches(self) -> Iterator[Stretch]:
        request, taken = self.request, set[int]()
        quoted = {index for place in request.quotations for index in place}
        for cue in CUES:
            for trigger in request.places(cue.pattern):
                is_owned = trigger.start in quoted or self.in_values.issuperset(trigger)
                # A search's query may be the whole request, and must not swallow its "don't".
                is_owned = is_owned and not (trigger.start <= 1 and _FORBIDS.match(request.text))
                is_flag = cue.name == "negation" and trigger.start in self._in_flags
                if not (is_owned or is_flag) and taken.isdisjoint(trigger):
                    taken.update(trigger)
                    is_served = cue.kind and self._is_served(cue, trigger)
                    yield Stretch(
                        _SERVED if is_served else cue, trigger, self._reach(_SERVED if is_served else cue, trigger)
                    )
        verbs = request.matching(verb for call in self.case.calls for verb in call.meaning.verbs) - self.in_values
        yield from (Stretch(_QUOTED, place, place) for place in request.quotations if not verbs.isdisjoint(place))

    def _reach(self, cue: Cue, trigger: range) -> range:
        request = self.request
        clause, sentence = request.clause_of(trigger[-1]), request.sentence_of(trigger[-1])
        match cue.reach:
            case "itself":
                return trigger
            case "everything":
                return range(len(request.words))
            case "onwards":
                return range(trigger.start, clause.stop if clause.stop > trigger.stop else sentence.stop)
            case "back":
                before = (request.clause_of if cue.name == "correction" else request.sentence_of)(trigger.start - 1)
                return range(before.start, trigger.stop)
            case "speech":
                near = (each for each in request.quotations if 0 <= each.start - trigger.stop <= WORDS_TO_QUOTATION)
                is_brief = request.text[request.words[clause[-1]].end :][:1] in (":", ",", "\n", "")
                rest = request.sentence_of(min(clause.stop, len(request.words) - 1)) if is_brief else clause
                return range(clause.start, next(near, rest).stop)
        joints = (each.start for each in request.clauses if request.word_at(each.start) in ("and", "also"))
        start = max((at for at in joints if sentence.start <= at <= trigger.start), default=sentence.start)
        return range(start, sentence.stop)

    def _is_served(self, cue: Cue, trigger: range) -> bool:
        """Whether the calls take a cue in, so that it rules nothing out."""
        request, held, meanings = self.request, self.case.held, [call.meaning for call in self.case.calls]
        clause, word = request.clause_of(trigger[-1]), request.word_at(trigger.start)
        before, after = range(clause.start, trigger.start), range(trigger.stop, clause.stop)
        match cue.name:
            case "correction" | "retraction":  # There is nothing to take back.
                return not request.content(range(max(trigger.start - 40, 0), trigger.start))
            case "report":  # "Text Ann saying..."
                before = before or range(request.sentence_of(clause.start).start, trigger.start)
                is_commanded = (
                    before and mood(request, before) != "statement" and not request.has(before[:1], "subject")
                )
                is_dictated = not self.in_values.isdisjoint(range(trigger.stop, trigger.stop + WORDS_TO_QUOTATION))
                is_commanded = is_commanded and len(before) > (word != "the")  # "Run the command..."
                asks_what = any(request.word_at(at) in ("what", "whats") for at in before)
                return bool(word in _DICTATING and is_dictated and is_commanded) or (
                    asks_what and all(each.looks_up for each in meanings)
                )
            case "negation" | "exclusion" if any(
                each.indices.intersection(after) and any(word.is_a("denying", "negator") for word in each.slot.name)
                for each in self.case.values
            ):  # "No pork", for an argument such as `exclude`.
                return True
            case "negation":  # "I don't want order 41 any more" asks for a tool that undoes.
                is_unwanted = request.has(before[-1:], "subject") and request.has((*trigger, *after[:2]), "wishing")
                names_a_deed = any(request.word_at(at) == "to" or request.words[at].is_participle for at in after)
                return is_unwanted and not names_a_deed and all("undoing" in each.classes for each in meanings)
            case "deferral":
                is_periodic = word == "every" and any(each.vocabulary & _RECURRING for each in meanings)
                return (
                    is_periodic
                    or not held.isdisjoint(trigger)
                    or (word == "remind" and any(each.watches or "task" in each.purpose for each in meanings))
                )
            case "condition" if word == "if" and (
                request.has(before[-2:], "asking") or request.word_at(before.stop - 2) == "ask"
            ):
                return all(each.looks_up for each in meanings) or not self.in_values.isdisjoint(after)  # "Whether".
            case "condition" | "supposition":  # That of an alert, or of a question: "how far is it if I walk?"
                is_watched = cue.name == "condition" and any(each.watches for each in meanings)
                return not held.isdisjoint(after) and (is_watched or self.is_inquiry)
        return False

    def _bars(self, stretch: Stretch, call: TracedCall) -> bool:
        """Weigh the parts of a call that only the stretch supports against those that only live words do."""
        request, live, dead, name = self.request, self.live, set(stretch.place), stretch.cue.name
        if not request.content(live - self.harmless):
            return True
        values = [value.indices for value in call.stated if not isinstance(value.value, bool)]
        actions = [polar_words(request, exact(word.senses)) - self.in_values for word in call.meaning.name]
        actions += [value.indices for value in call.stated if isinstance(value.value, bool)]
        has_dead_value = any(words & dead and not words & live for words in values)
        dead_actions = [words for words in actions if words & dead and not words & live]
        live_parts = [words for words in actions + values if words & live and not words & dead]
        is_restated = any(max(words) > stretch.trigger.start for words in live_parts)
        if name in ("exclusion", "contrast"):
            return any(words & dead for words in values) if name == "exclusion" else has_dead_value
        if name == "correction":  # What follows replaces only a part, and must be in the call.
            return bool(has_dead_value or dead_actions) and not is_restated
        if any(not value.is_exact and value.is_text and value.indices & dead for value in call.stated):
            return True  # A paraphrase that lost its "not".
        verb = request.content(range(stretch.trigger.stop, stretch.place.stop))[:1]
        forbids_it = any(words.intersection(verb) for words in actions)
        is_last_word = not request.content(range(stretch.trigger.stop + 1, len(request.words)))
        if forbids_it and (is_last_word or any(words.intersection(verb) for words in dead_actions)):
            return True
        # "Don't cancel 41, just track it" lends its value to a command of another kind.
        after = [index for index in live if index > stretch.trigger.start]
        is_asked_anew = not self.anchors(call).isdisjoint(after) or (
            call.meaning.looks_up and request.has(after, "asking", "question")
        )
        is_other_deed = (
            request.word_at(stretch.trigger.start) in ("dont", "do", "not", "never")
            and is_asked_anew
            and call.held.isdisjoint(verb)
            and not forbids_it
        )
        is_referred_to = request.has(after, "pronoun") and is_asked_anew
        is_lent = is_other_deed or is_referred_to
        return (has_dead_value and not is_lent) or (len(dead_actions) > len(live_parts) and not is_referred_to)


scope_of = lru_cache(maxsize=8)(Scope)


def check_scope(case: Case) -> Iterator[Finding]:
    """No call may rest on words that are negated, taken back, reported or supposed."""
    yield from filter(None, map(scope_of(case).objection, case.calls))


def check_mood(case: Case) -> Iterator[Finding]:
    """A call that may change something needs a command: "did you lock it?" and "the door is locked" are none."""
    scope, request = scope_of(case), case.request
    commands = (each for each, mood in scope.moods.items() if mood == "command" and each.start in scope.live)
    points_at_it = any(request.has(each, "pronoun") and request.has(each, "acting", "light_verb") for each in commands)
    for call in () if scope.is_inquiry or points_at_it or case.answer.attempt == "look_up" else case.calls:
        name, about = call.tool.name, call.meaning
        clauses = dict.fromkeys(map(request.clause_of, sorted(scope.anchors(call))))
        moods = {scope.moods[clause] for clause in clauses}
        may_act = about.acts or (not about.looks_up and any(value.is_choice for value in call.values))
        is_asked_for = not clauses or moods & {"command", "fragment"} or ("_" in name and name in request.text)
        # A past deed is what a log is for, and a statement may answer our own question.
        is_told = "question" not in moods and ("recording" in about.classes or case.sources.held_back or not about.acts)
        if may_act and not (is_asked_for or is_told):
            words = request.excerpt(next(iter(clauses)))
            if request.matching(about.verbs) & scope.live - case.held:
                yield Finding("quoted", _MESSAGES["quoted"].format(tool=name, words=words), name)
            else:
                yield Finding("unexplained", f'"{words}" is no command, and may not ask for {name}.', name)


def check_exclusions(case: Case) -> Iterator[Finding]:
    """No call can leave something out of "all", nor out of a whole that the request does not list."""
    scope, request = scope_of(case), case.request
    wholes = [index for index in scope.live - scope.in_values if request.is_a(index, "universal")]
    for stretch in (each for each in scope.stretches if each.cue.kind == "negated" and case.calls):
        is_limit = stretch.cue.name == "exclusion" or request.word_at(stretch.trigger.start) == "without"
        is_of_whole = any(index in request.sentence_of(stretch.trigger.start) for index in wholes)
        if (is_limit and not scope.listed(stretch)) or (is_of_whole and not request.has(stretch.place, "acting")):
            yield Finding("unexplained", f'No call takes account of "{request.excerpt(stretch.place)}".')
