"""From a model's answer to a proposal: trace its values, repair them, check the calls, and rate the whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from needle_core.gates.case import Case
from needle_core.gates.confidence import calibration_of
from needle_core.gates.continuity import check_borrowing, check_completion
from needle_core.gates.coverage import check_coverage, check_finished, check_ordered
from needle_core.gates.form import check_form
from needle_core.gates.grounding.checks import check_amounts, check_grounds, check_ranges, check_shapes, check_wholes
from needle_core.gates.grounding.tracing import Tracer, Value
from needle_core.gates.opposites import check_deeds, check_opposites, check_twins
from needle_core.gates.repairs import REPAIRS, VALUE_REPAIRS
from needle_core.gates.repairs.edits import repaired
from needle_core.gates.roles import check_kinds, check_pairing, check_roles, check_swallowed
from needle_core.gates.scope import check_exclusions, check_mood, check_scope
from needle_core.gates.signals import signals_of
from needle_core.gates.sources import Sources
from needle_core.models.model import Identity
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call, Conversation
from needle_core.types.results import Evidence, Finding, Proposal
from needle_core.types.tool import Tool

Check = Callable[[Case], Iterable[Finding]]


def check_repeats(case: Case) -> Iterator[Finding]:
    finished = [each.call for each in case.finished]
    for name in (call.name for call in case.proposed if call in finished):
        yield Finding("repeated", f"{name} has already run with these arguments.", name)


def check_decoding(case: Case) -> Iterator[Finding]:
    answer = case.answer
    if answer.ended == "truncated":
        yield Finding("truncated", f"The answer was cut short: {answer.error or 'it ran out of tokens'}.")
    if answer.ended == "grammar_error":
        yield Finding("invalid", f"No valid call could be written: {answer.error}.")
    if answer.lost_tokens and (answer.calls or not case.sources.finished):
        message = f"The request is {answer.lost_tokens} tokens longer than the model can follow."
        yield Finding("unseen", message)


# A text to extract from is data, so only its values are checked.
VALUE_CHECKS: tuple[Check, ...] = (check_grounds, check_decoding)
# A decision gives the first finding as its cause, so the most telling checks come first.
CHECKS: tuple[Check, ...] = (
    check_repeats,
    check_scope,
    check_mood,
    check_completion,
    check_opposites,
    *VALUE_CHECKS,
    check_shapes,
    check_amounts,
    check_wholes,
    check_ranges,
    check_roles,
    check_kinds,
    check_swallowed,
    check_pairing,
    check_borrowing,
    check_deeds,
    check_twins,
    check_exclusions,
    check_coverage,
    check_ordered,
    check_finished,
)


def review(
    answer: Answer, conversation: Conversation, tools: Sequence[Tool], model: Identity, *, extracting: bool = False
) -> Proposal:
    """Judge an answer against the conversation."""
    calibration, by_name = calibration_of(model), {tool.name: tool for tool in tools}
    tracer = Tracer(Sources(conversation), calibration.taught, extracting)
    case = Case(answer, answer.calls, by_name, tracer, model.family)
    unreadable = [call for call in answer.calls if call.name not in by_name or not isinstance(call.arguments, dict)]
    case, made = repaired(case, VALUE_REPAIRS if extracting else REPAIRS)
    is_unread = answer.lost_tokens and not answer.calls  # Too long for the model, so not worth reading here.
    findings = [finding for check in (VALUE_CHECKS if extracting or is_unread else CHECKS) for finding in check(case)]
    faults = {call: check_form([call.call], [call.tool]) for call in case.calls}
    # A missing or impossible value says better what is wrong than the schema does.
    explained = {finding.tool for finding in findings if finding.kind in ("missing", "out_of_range")}
    findings += [fault for call, found in faults.items() if call.tool.name not in explained for fault in found]
    findings = list(dict.fromkeys(findings + check_form(unreadable, tools)))
    well_formed = [call for call, found in faults.items() if not found]
    signals = signals_of(case, findings, made) | {"calls": min(len(well_formed), 4)}
    return Proposal(
        calls=[traced.call for traced in well_formed],
        confidence=calibration.confidence(signals),
        reasoning=answer.reasoning,
        findings=findings,
        evidence=[
            each for at, call in enumerate(well_formed) for value in call.values for each in _evidence(at, value)
        ],
        repairs=[*answer.restored, *made],
        ended=answer.ended,
        model=model.name,
        input_tokens=answer.input_tokens,
        output_tokens=answer.output_tokens,
        dropped_turns=answer.dropped_turns,
        shortlist=list(answer.shortlist or ()),
        signals=signals,
        digest=model.digest,
        calibration=calibration,
        tools=tuple(tools),
        conversation=conversation,
    )


def fallback_proposal(calls: Iterable[Call], tools: Sequence[Tool], conversation: Conversation, model: str) -> Proposal:
    """Another model's calls, which pass the form and authorisation gates only."""
    faults = [(call, check_form([call], tools)) for call in calls]
    return Proposal(
        calls=[call for call, found in faults if not found],
        findings=[finding for _, found in faults for finding in found],
        ended="calls" if faults else "empty",
        model=model,
        tools=tuple(tools),
        conversation=conversation,
        from_fallback=True,
    )


def _evidence(call: int, value: Value) -> Iterator[Evidence]:
    label = value.slot.label
    if value.ground == "default":
        yield Evidence(call, label, "default")
    for support in value.supports:
        passage, places = support.passage, support.places
        is_paraphrase = value.is_text and not support.is_exact and value.slot.is_for("free_text")
        start, end = (
            passage.extent(range(places[0].start, places[-1 if is_paraphrase else 0].stop)) if places else (0, 0)
        )
        yield Evidence(call, label, passage.source, passage.text[start:end], start, end)
