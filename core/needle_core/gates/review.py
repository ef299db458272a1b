"""From a model's answer to a proposal: evidence, repairs, findings and confidence."""

import re
from collections.abc import Iterable, Sequence

from needle_core.gates.confidence import calibration_of
from needle_core.gates.evidence.arguments import ArgumentCheck
from needle_core.gates.evidence.traces import CheckedCall, Traced
from needle_core.gates.findings import history, opposites, swaps, unserved
from needle_core.gates.findings.stance import Stance
from needle_core.gates.findings.unused import Usage
from needle_core.gates.form import check_form
from needle_core.gates.reading.passages import Sources
from needle_core.gates.signals import finding_signals, model_signals, wording_signals
from needle_core.models.model import Model
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call, Conversation
from needle_core.types.results import Evidence, Finding, Proposal
from needle_core.types.tool import Tool

MAX_RIVALS = 32
_REPETITION = re.compile(r"(?i)\b(?:twice|thrice|times|both|each|again|another|two|three|four|five|[2-9])\b")


def review(
    answer: Answer, conversation: Conversation, tools: Sequence[Tool], model: Model, *, extracting: bool = False
) -> Proposal:
    """Judge an answer against the conversation. A text to extract from is data, so it cannot negate or ask."""
    sources, by_name = Sources(conversation), {tool.name: tool for tool in tools}
    check = ArgumentCheck(answer, sources, infers=model.family.declines_to_guess, extracting=extracting)
    calls = [check.check(index, by_name[call.name]) for index, call in enumerate(answer.calls) if call.name in by_name]
    repairs: list[str] = []
    live = set(range(len(sources.request.words)))
    if calls and not extracting:
        calls = _without_repeats(calls, sources, repairs)
        stance = Stance(sources.request, calls)
        calls, live = _without_unwanted(calls, stance, repairs), stance.live
    called = {checked.tool.name for checked in calls}
    rivals = [by_name[name] for name in answer.shortlist or sorted(by_name)[:MAX_RIVALS] if name not in called]
    usage = Usage(sources.request, calls + _finished_calls(sources, by_name), live)
    left_out = [] if extracting else _cross_check(calls, sources, usage, rivals)
    well_formed = list(filter(_passes_form, calls))

    findings = [finding for checked in calls for finding in checked.findings] + left_out
    findings += check_form([call for call in answer.calls if call.name not in by_name], ())
    findings += _decoding_findings(answer, sources)
    signals = model_signals(answer, calls) | finding_signals(calls, findings) | wording_signals(calls, usage, rivals)
    signals["calls"] = min(len(well_formed), 4)
    calibration = calibration_of(model)
    return Proposal(
        calls=[checked.call for checked in well_formed],
        confidence=calibration.confidence(signals),
        reasoning=answer.reasoning,
        findings=list(dict.fromkeys(findings)),
        evidence=[
            _evidence(index, traced)
            for index, checked in enumerate(well_formed)
            for traced in checked.values
            if traced.support or traced.is_default
        ],
        repairs=repairs + [repair for checked in calls for repair in checked.repairs],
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


def _without_repeats(calls: list[CheckedCall], sources: Sources, repairs: list[str]) -> list[CheckedCall]:
    """Drop a call that has finished, or is listed twice without being asked for twice. If all have finished, say so."""
    finished = [call for turn in sources.finished for call in turn.calls]
    if all(checked.call in finished for checked in calls):
        for checked in calls:
            checked.find("repeated", f"{checked.tool.name} has already run with these arguments.")
        return calls
    used = {index for checked in calls for index in checked.used}
    is_deliberate = len(calls) > 1 and any(place.start not in used for place in sources.request.places(_REPETITION))
    kept: list[CheckedCall] = []
    for checked in calls:
        if checked.call in finished or (not is_deliberate and any(checked.call == other.call for other in kept)):
            repairs.append(f"Dropped a repeated call to {checked.tool.name}.")
        else:
            kept.append(checked)
    return kept


def _without_unwanted(calls: list[CheckedCall], stance: Stance, repairs: list[str]) -> list[CheckedCall]:
    """Drop a call that the request rules out if it asks for another instead. Otherwise keep it, with the finding."""
    objections = [
        stance.objection(checked, [traced.indices for traced in checked.stated if not traced.is_flag])
        for checked in calls
    ]
    wanted = {checked.tool.name for checked, objection in zip(calls, objections, strict=True) if not objection}
    kept = []
    for checked, objection in zip(calls, objections, strict=True):
        if objection and wanted and _is_replaced(checked, objection, wanted):
            repairs.append(f"Dropped a call. {objection.message}")
        else:
            checked.findings[:0] = [objection] if objection else []
            kept.append(checked)
    return kept


def _is_replaced(checked: CheckedCall, objection: Finding, wanted: set[str]) -> bool:
    """Dropping a call in error would run half a request, so only the plain cases count."""
    if checked.tool.name in wanted:
        return objection.kind in ("negated", "retracted")
    return objection.kind == "negated" and not checked.profile.only_reads


def _finished_calls(sources: Sources, by_name: dict[str, Tool]) -> list[CheckedCall]:
    """The calls of earlier steps, traced so that the words they served count as served."""
    made = (call for turn in sources.finished for call in turn.calls)
    calls = tuple(call for call in made if call.name in by_name and isinstance(call.arguments, dict))
    check = ArgumentCheck(Answer(calls), sources, infers=False, extracting=True)
    return [check.check(index, by_name[call.name]) for index, call in enumerate(calls)]


def _cross_check(calls: list[CheckedCall], sources: Sources, usage: Usage, rivals: list[Tool]) -> list[Finding]:
    """Add to each call what speaks against it, and return what no call serves."""
    request = sources.request
    if not calls:
        return unserved.unfinished(usage, rivals) if usage.calls else []
    for checked in calls:
        history.check_prose(checked)
        history.Continuity(checked, sources, usage.unexplained).check()
        history.check_precedence(checked, request, usage.unexplained)
        swaps.check_roles(checked, request)
        opposites.check_degree(checked, request)
        opposites.check_polarity(checked, usage.calls, request, usage.live)
        if not sources.finished:
            opposites.check_change(checked, request)
            free = usage.live - usage.used - opposites.names_of_others(checked, calls, request)
            opposites.check_verb(checked, request, rivals, free)
    swaps.check_pairing(calls, request)
    swaps.check_alternatives(calls, request)
    is_explained = any(finding.kind not in ("ambiguous", "untrusted") for each in calls for finding in each.findings)
    return [] if is_explained else unserved.unserved(usage, rivals)


def _passes_form(checked: CheckedCall) -> bool:
    faults = check_form([checked.call], [checked.tool])
    if not any(finding.kind in ("missing", "out_of_range") for finding in checked.findings):  # Those say it better.
        checked.findings += faults
    return not faults


def _decoding_findings(answer: Answer, sources: Sources) -> list[Finding]:
    findings = []
    if answer.ended == "truncated":
        findings.append(Finding("truncated", f"The answer was cut short: {answer.error or 'it ran out of tokens'}."))
    if answer.ended == "grammar_error":
        findings.append(Finding("invalid", f"No valid call could be written: {answer.error}."))
    if answer.lost_tokens and (answer.calls or not sources.finished):
        message = f"The first {answer.lost_tokens} tokens of the request were outside the model's attention window."
        findings.append(Finding("unseen", message))
    return findings


def _evidence(call: int, traced: Traced) -> Evidence:
    support, label = traced.support, traced.slot.label
    if support is None or not support.places:
        return Evidence(call, label, support.passage.source if support else "default")
    is_paraphrase = traced.is_text and not support.is_exact and traced.slot.is_free_text
    start, end = support.passage.extent(range(support.places[0].start, support.places[-1 if is_paraphrase else 0].stop))
    return Evidence(call, label, support.passage.source, support.passage.text[start:end], start, end)
