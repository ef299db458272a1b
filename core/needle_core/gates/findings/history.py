"""What the system text, earlier turns and tool results may lend to a call."""

from needle_core.gates.evidence.traces import CheckedCall, Traced
from needle_core.gates.findings.stance import Stance
from needle_core.gates.reading.passages import Passage, Sources
from needle_core.text.words import senses_of

WORDS_IN_FRAGMENT = 2  # Unexplained ones, beside the value that a follow-up supplies.


def check_prose(checked: CheckedCall) -> None:
    """A page that a tool fetched must not be able to supply a payee."""
    for traced in checked.values:
        if traced.source == "result_prose":
            checked.find("untrusted", f"{traced} appears only in the text of a tool result.", traced.slot)


def check_precedence(checked: CheckedCall, request: Passage, unexplained: set[int]) -> None:
    """What the request names comes first: "in Paris" does, even if the system text says that the user is in Oslo."""
    lent = (traced for traced in checked.values if traced.source in ("system", "history") and not traced.slot.is_date)
    for traced in (traced for traced in lent if isinstance(traced.value, str)):
        for index in sorted(unexplained):
            is_new = traced.support and not traced.support.passage.matching(request.words[index].senses)
            if is_new and _could_be_a_value(index, request, checked):
                message = (
                    f'The request says "{request.quote(range(index, index + 1))}", but {traced} comes from elsewhere.'
                )
                checked.find("carried_over", message, traced.slot)
                return


def _could_be_a_value(index: int, request: Passage, checked: CheckedCall) -> bool:
    """A name, or a noun in a value's place: "in paris", "the garage lights", "text bob"."""
    if index + 1 in checked.used:  # It describes another value: "PR 4401", "Swiss francs".
        return False
    if request.is_capitalised(index) and index > request.clause_of(index).start:
        return not any(index in place for place, _ in request.dates)
    if request.has_class([index], "vague", "command"):
        return False
    if request.word_at(index - 1) == "the":
        return request.has_class([index - 2], "preposition") or index + 1 in request.having([checked.profile.purpose])
    return request.has_class([index - 1], "preposition", "command")


class Continuity:
    """How a request that led to one call stands to the turns before it."""

    def __init__(self, checked: CheckedCall, sources: Sources, unexplained: set[int]) -> None:
        self.checked, self.sources, self.request = checked, sources, sources.request
        request = sources.request
        self.rest = set(range(len(request.words))) - checked.used
        self.novelty = sum(
            not request.has_class([index], "reference") and request.word_at(index) != "no" for index in unexplained
        )
        self.names_tool = not self.rest.isdisjoint(request.having([checked.profile.purpose]))
        self.is_same_tool = checked.tool.name in sources.last_called
        self.is_fragment = self.novelty <= (WORDS_IN_FRAGMENT if checked.used else 0)
        # "And Alice" continues a turn, while "and pay Alice" starts afresh.
        continues = not self.names_tool and request.has_class(self.rest, "continuation")
        self.refers_back = continues or request.has_class(self.rest, "reference", "pronoun")

    def check(self) -> None:
        """A call may borrow from earlier turns only if the request completes, follows up or refers to them."""
        checked, asked = self.checked, self.sources.held_back
        lenders = ("history",) if self.sources.finished else ("history", "result")
        borrowed = [traced for traced in checked.values if traced.source in lenders]
        if asked and self.is_fragment and (checked.used or self.refers_back):
            self._check_completed(asked, borrowed)
        elif borrowed:
            is_about_result = self.names_tool and all(traced.source == "result" for traced in borrowed)
            if not (is_about_result or self._is_follow_up() or (self.refers_back and self._is_relevant())):
                checked.find("carried_over", f"{borrowed[0]} comes from an earlier, unrelated turn.", borrowed[0].slot)
        elif self.is_same_tool and not (checked.used or self.names_tool or self.refers_back):
            checked.find("carried_over", f"{checked.tool.name} served an earlier turn, and is not asked for again.")

    def _check_completed(self, asked: Passage, borrowed: list[Traced]) -> None:
        """An "ok" does not revive a request that was held back for being negated."""
        checked = self.checked
        places = [each.support.indices for each in borrowed if each.support and each.support.passage is asked]
        stands_alone = (self.names_tool and self.refers_back) if places else (self.names_tool or checked.used)
        if not stands_alone and (objection := Stance(asked, [checked]).objection(checked, places)):
            checked.findings.append(objection)

    def _is_follow_up(self) -> bool:
        """A request with a verb of its own is a new one, so "pay Alice" does not inherit the amount paid to Bob."""
        verbs = self.request.matching(senses_of(self.checked.profile.name[:1]))
        has_verb = self.request.has_class(self.rest, "command") or not self.rest.isdisjoint(verbs)
        return self.is_same_tool and self.is_fragment and bool(self.checked.used) and not has_verb

    def _is_relevant(self) -> bool:
        """Tell "do that again", which asks for something, from "that is all"."""
        asks = "?" in self.request.text or self.request.has_class(self.rest, "command", "generic", "repetition")
        return self.names_tool or bool(self.checked.used) or (asks and self.novelty <= 1)
