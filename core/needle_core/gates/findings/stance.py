"""Whether a call owes more to a request's asides than to the words that ask for something."""

from itertools import islice

from needle_core.gates.evidence.traces import CheckedCall
from needle_core.gates.findings.asides import Aside, Asides
from needle_core.gates.reading.passages import Passage
from needle_core.gates.reading.polarity import polar_words
from needle_core.types.results import Finding, Kind

MAX_ASIDES = 50
_MESSAGES: dict[Kind, str] = {
    "negated": 'The request rules out {tool}: "{words}".',
    "retracted": 'The request takes back "{words}".',
    "quoted": '"{words}" speaks of {tool}, and does not ask for it.',
    "conditional": '{tool} is asked for only under a condition, or as a supposition: "{words}".',
    "foreign": '"{words}" negates something in a language that the checks do not read.',
}


class Stance:
    """`live` are the passage's words that are in no aside."""

    def __init__(self, passage: Passage, calls: list[CheckedCall]) -> None:
        self.passage = passage
        self.asides = list(islice((aside for aside in Asides(passage, calls) if aside.place), MAX_ASIDES))
        dead = {index for aside in self.asides for index in (*aside.place, *aside.cue)}
        self.live = set(range(len(passage.words))) - dead

    def objection(self, checked: CheckedCall, values: list[set[int]]) -> Finding | None:
        """The first aside that bars a call whose values are at these words."""
        if len(self.asides) == MAX_ASIDES:
            return Finding("conditional", "The request has too many negations and conditions to follow.")
        for aside in self.asides:
            if self._bars(aside, checked, values):
                message = _MESSAGES[aside.kind].format(tool=checked.tool.name, words=self.passage.excerpt(aside.whole))
                return Finding(aside.kind, message, checked.tool.name)
        return None

    def _bars(self, aside: Aside, checked: CheckedCall, values: list[set[int]]) -> bool:
        """Weigh the parts of a call that only the aside supports against those that only live words do."""
        passage, live, dead = self.passage, self.live, set(aside.place)
        if not passage.content(live):
            return True
        has_dead_value = any(words & dead and not words & live for words in values)
        if aside.is_exclusion:
            return has_dead_value
        actions = self._actions(checked)
        dead_actions = [words for words in actions if words & dead and not words & live]
        live_parts = [words for words in actions + values if words & live and not words & dead]
        if aside.kind == "retracted":
            is_restated = any(max(words) > aside.cue.start for words in live_parts)
            return bool(dead_actions or has_dead_value) and not is_restated
        if checked.profile.name and actions[0] in live_parts:  # "Don't cancel 41, just track it" asks for its verb.
            return False
        forbidden = passage.content(range(aside.cue.stop, aside.place.stop))
        verb = forbidden[:1]
        is_last_word = forbidden == passage.content(range(aside.cue.stop, len(passage.words))) == verb
        if is_last_word and checked.profile.name and actions[0].intersection(verb):  # "Pay Bob 20. Stop, don't pay."
            return True
        if len(dead_actions) > len(live_parts) or any(words.intersection(verb) for words in dead_actions):
            return True
        return has_dead_value and len(dead_actions) == len(live_parts) and not self._is_referred_to(aside)

    def _actions(self, checked: CheckedCall) -> list[set[int]]:
        """Where the passage has each word of a tool's name, and each of a call's flags."""
        flags = [traced.indices for traced in checked.stated if traced.is_flag and self.passage.source == "request"]
        return [polar_words(self.passage, word.senses) for word in checked.profile.name] + flags

    def _is_referred_to(self, aside: Aside) -> bool:
        """Whether a later request borrows the aside's values by a pronoun."""
        after = [index for index in self.live if index > aside.cue.start]
        return self.passage.has_class(after, "pronoun") and self.passage.has_class(self.live, "command", "read_only")
