"""What earlier turns and tool results may lend to a call."""

from needle_core.gates.evidence.traces import CheckedCall
from needle_core.gates.findings.stance import Stance
from needle_core.gates.lexicon import PRONOUNS, word_set
from needle_core.gates.reading.passages import Sources
from needle_core.gates.text import senses_of

_REPEATING = word_set("again same undo yes yeah")
_REFERENCES = PRONOUNS | _REPEATING | word_set("too instead back another first second third last previous")
# These continue a turn only in a fragment: "and Alice" does, while "and pay Alice" starts afresh.
_CONTINUATIONS = word_set("and also about now only more actually ok okay sure")


def check_prose(checked: CheckedCall) -> None:
    """A page that a tool fetched must not be able to supply a payee."""
    for traced in checked.values:
        if traced.source == "result_prose":
            message = f"{traced.slot}, {traced.value!r:.80}, appears only in the text of a tool result."
            checked.find("untrusted", message, traced.slot)


def check_history(checked: CheckedCall, sources: Sources, unexplained: set[int]) -> None:
    """A call may borrow from earlier turns only if the request completes them, follows them up or refers to them."""
    request, about = sources.request, checked.profile
    lenders = ("history",) if sources.finished else ("history", "result")
    borrowed = [traced for traced in checked.values if traced.source in lenders]
    rest = set(range(len(request.words))) - checked.used
    is_named = not rest.isdisjoint(request.having([about.purpose]))
    refers_back = request.has(rest, _REFERENCES) or (not is_named and request.has(rest, _CONTINUATIONS))
    unexplained = {index for index in unexplained if request.word_at(index) not in _REFERENCES | {"no"}}
    is_fragment = len(unexplained) <= (2 if checked.used else 0)
    is_same_tool = checked.tool.name in sources.last_called

    if (asked := sources.held_back) and is_fragment and (checked.used or refers_back):
        places = [each.support.indices for each in borrowed if each.support and each.support.passage is asked]
        if (
            (places or not checked.used)
            and not is_named
            and (objection := Stance(asked, [checked]).objection(checked, places))
        ):
            checked.findings.append(objection)
    elif borrowed:
        # A request with a verb of its own is a new one, so "pay Alice" does not inherit the amount paid to Bob.
        has_verb = request.has_class(rest, "command") or not rest.isdisjoint(
            request.matching(senses_of(about.name[:1]))
        )
        is_follow_up = is_same_tool and is_fragment and checked.used and not has_verb
        is_about_result = is_named and all(traced.source == "result" for traced in borrowed)
        # "Do that again" asks for something, and "that is all" does not.
        asks = request.has_class(rest, "command", "generic") or request.has(rest, _REPEATING)
        is_relevant = is_named or checked.used or (asks and len(unexplained) <= 1)
        if not (is_follow_up or is_about_result or (refers_back and is_relevant)):
            slot, value = borrowed[0].slot, borrowed[0].value
            checked.find("carried_over", f"{slot}, {value!r:.80}, comes from an earlier, unrelated turn.", slot)
    elif is_same_tool and not (checked.used or is_named or refers_back):
        checked.find(
            "carried_over", f"{checked.tool.name} served an earlier turn, and this request does not ask for it."
        )
