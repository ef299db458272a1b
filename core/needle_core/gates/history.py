"""What earlier turns may and may not lend to a call."""

from needle_core.gates.arguments import CheckedCall
from needle_core.gates.lexicon import PRONOUNS, is_a, word_set
from needle_core.gates.passages import Sources
from needle_core.gates.profiles import profile
from needle_core.gates.stance import asides, objection

_REFERENCES = PRONOUNS | word_set("again too instead back another first second third last previous undo yes yeah")
# These continue a turn only in a fragment: "and Alice" does, "and pay Alice" starts afresh.
_CONTINUATIONS = word_set("and also about now only more actually ok okay sure")


def check_origins(checked: CheckedCall, sources: Sources, unexplained: set[int]) -> None:
    """Report values that only a result's prose supports, or an earlier turn that the request does not follow up."""
    request, name = sources.request, checked.tool.name
    borrowed = []
    for traced in checked.values:
        source = traced.support.passage.source if traced.support else None
        if source == "result_prose":
            message = f"{name}'s {traced.slot.label}, {traced.value!r:.80}, appears only in the text of a tool result."
            checked.find("untrusted", message, traced.slot)
        elif source == "history" or (source == "result" and not sources.finished):
            borrowed.append(traced)
    if not sources.earlier:
        return
    last = next((turn for turn in reversed(sources.earlier) if turn.query), sources.earlier[-1])
    called = {call.name for turn in sources.earlier[sources.earlier.index(last) :] for call in turn.calls}
    is_named = bool(request.matching(profile(checked.tool).purpose) - checked.used)
    refers_back = any(word.text in _REFERENCES for word in request.words)
    refers_back = refers_back or (not is_named and any(word.text in _CONTINUATIONS for word in request.words))
    is_short_reply = len(unexplained) <= (2 if checked.used else 0)
    if not called and is_short_reply and (checked.used or refers_back):  # It completes a request that was held back.
        asked = sources.passage(last.query or "", "history")
        places = [
            traced.support.indices
            for traced in borrowed
            if traced.support and traced.support.passage.text == asked.text
        ]
        if not is_named and (finding := objection(checked, asked, asides(asked, [checked]), places)):
            checked.findings.append(finding)
    elif borrowed:
        is_follow_up = name in called and is_short_reply and bool(checked.used) and not _has_verb(checked, sources)
        is_about_result = is_named and all(
            traced.support and traced.support.passage.source == "result" for traced in borrowed
        )
        if not (
            is_follow_up
            or is_about_result
            or (refers_back and (is_named or checked.used or (len(unexplained) <= 1 and _is_command(sources))))
        ):
            traced = borrowed[0]
            message = f"{name}'s {traced.slot.label}, {traced.value!r:.80}, comes from an earlier, unrelated turn."
            checked.find("carried_over", message, traced.slot)
    elif name in called and not (checked.used or is_named or refers_back):
        checked.find("carried_over", f"{name} served an earlier turn, and nothing in this request asks for it.")


def _has_verb(checked: CheckedCall, sources: Sources) -> bool:
    """A request with a verb of its own is a new one, so "pay Alice" does not inherit the amount paid to Bob."""
    words = (word for index, word in enumerate(sources.request.words) if index not in checked.used)
    return (
        any(is_a(word.text, "command") or word.senses & profile(checked.tool).name[0].senses for word in words)
        if profile(checked.tool).name
        else False
    )


def _is_command(sources: Sources) -> bool:
    """ "Do that again" is one, and "that is all" is not."""
    words = [word.text for word in sources.request.words]
    return any(
        is_a(word, "command") or is_a(word, "generic") or word in ("again", "yes", "yeah", "undo", "same")
        for word in words
    )
