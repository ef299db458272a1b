"""What earlier turns may lend to a call."""

from collections.abc import Iterator
from dataclasses import replace

from needle_core.gates.case import Case, finding
from needle_core.gates.coverage import check_coverage, coverage_of
from needle_core.gates.grounding.tracing import TracedCall, Tracer
from needle_core.gates.scope import check_mood, check_scope, scope_of
from needle_core.gates.sources import Sources
from needle_core.text.words import senses_of
from needle_core.types.conversation import Conversation
from needle_core.types.results import Finding

_AGAIN = ("again", "too", "also", "instead", "another", "more", "same", "repeat")
_COULD_BE_A_VALUE = ("value", "name", "beside", "word")


def check_borrowing(case: Case) -> Iterator[Finding]:
    """A call may borrow only what the request leaves open, and from a turn that it follows up."""
    request = case.request
    for call in case.calls:
        lent = [value for value in call.values if value.sources & {"history", "system"} and not value.places]
        rivals = [at for at, role in coverage_of(case).leftovers.items() if role in _COULD_BE_A_VALUE] if lent else []
        rivals = [at for at in rivals if request.is_capitalised(at) or request.word_at(at - 1) in ("in", "for", "the")]
        texts = [value for value in lent if value.is_text]
        earlier = [value for value in lent if "history" in value.sources]
        if rivals and texts:  # "In Paris" beats a system text which says that the user is in Oslo.
            word = request.excerpt(range(rivals[0], rivals[0] + 1))
            yield finding(
                "carried_over", f'The request says "{word}", but {texts[0]} comes from elsewhere.', texts[0].slot
            )
        elif earlier and not _follows_up(case, call):
            yield finding("carried_over", f"{earlier[0]} comes from an earlier, unrelated turn.", earlier[0].slot)
        elif case.sources.said and not (scope_of(case).anchors(call) or _points_back(case, call)):
            yield Finding("carried_over", f"Nothing in this request asks for {call.tool.name}.", call.tool.name)


def check_completion(case: Case) -> Iterator[Finding]:
    """A reply that completes a request is held to that request too: "ok" does not revive "pay Bob 20 tomorrow"."""
    asked, request = case.sources.held_back, case.request
    for call in case.calls if asked else ():
        names_tool = not scope_of(case).live.isdisjoint(request.matching(senses_of(call.meaning.name)))
        borrows = any(support.passage is asked for value in call.values for support in value.supports)
        stands_alone = (names_tool and _points_back(case, call)) if borrows else (names_tool or call.held)
        if asked and not stands_alone:
            conversation = Conversation(asked.text, system=case.sources.conversation.system)
            earlier = replace(case, tracer=Tracer(Sources(conversation), case.tracer.taught, extracting=False))
            checks = (check_scope, check_mood) if call.held else (check_scope, check_mood, check_coverage)
            yield from (each for check in checks for each in check(earlier))


def _follows_up(case: Case, call: TracedCall) -> bool:
    """ "And Alice" continues a turn, while "pay Alice" starts afresh and does not inherit the amount paid to Bob."""
    request, sources = case.request, case.sources
    rest = scope_of(case).live - call.held
    has_verb = request.has(rest, "acting")
    is_definite = any(
        request.word_at(at - 1) in ("the", "my")
        for value in call.values
        if "history" in value.sources and value.is_text
        for at in request.matching(senses_of(value.slot.name))
    )
    is_repeat = any(request.word_at(at) in _AGAIN for at in rest)
    if any(call.call in turn.calls for turn in sources.conversation.history[-1:]) and not call.meaning.looks_up:
        return is_repeat
    if request.has(rest, "pronoun") or is_definite or scope_of(case).is_inquiry:
        return _points_back(case, call) or bool(scope_of(case).anchors(call))
    # "Buy 12", after the price of a share, adds what was missing to a thing just spoken of.
    borrows_amount = any("history" in value.sources and not value.is_text for value in call.values)
    if sources.held_back or (not borrows_amount and any(not value.is_choice for value in call.stated)):
        return True
    return call.tool.name in sources.last_called and (is_repeat or (not has_verb and bool(call.held)))


def _points_back(case: Case, call: TracedCall) -> bool:
    """Tell "do that again", which asks for something, from "that is all"."""
    request, scope = case.request, scope_of(case)
    rest = scope.live - call.held
    asks = any(
        mood != "statement" and request.has(clause, "pronoun", "reference") for clause, mood in scope.moods.items()
    )
    return asks and request.has(rest, "pronoun", "reference")
