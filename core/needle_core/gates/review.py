"""From a model's answer to a proposal: evidence, repairs, findings and confidence."""

import re
from collections.abc import Iterable, Sequence

from needle_core.conversation import Call, Conversation
from needle_core.decoding.answer import Answer
from needle_core.decoding.tools import Tool
from needle_core.gates.arguments import ArgumentCheck, CheckedCall
from needle_core.gates.confidence import calibration_of
from needle_core.gates.contradictions import check_pairing, check_polarity, check_roles, check_tool
from needle_core.gates.coverage import Coverage
from needle_core.gates.form import check_form
from needle_core.gates.history import check_origins
from needle_core.gates.passages import Sources

from needle_core.gates.signals import evidence_signals, model_signals
from needle_core.gates.stance import asides, objection
from needle_core.model import Model
from needle_core.results import Evidence, Finding, Proposal

MAX_RIVALS = 32
_REPETITION = re.compile(r"(?i)\b(?:twice|thrice|times|both|each|again|another|two|three|four|five|[2-9])\b")


def review(
    answer: Answer, conversation: Conversation, tools: Sequence[Tool], model: Model, *, extracting: bool = False
) -> Proposal:
    """Judge an answer against the conversation. A text to extract from is data, so it cannot negate or ask."""
    sources, by_name = Sources(conversation), {tool.name: tool for tool in tools}
    findings = _decoding_findings(answer, sources) + check_form(
        [call for call in answer.calls if call.name not in by_name], ()
    )
    check = ArgumentCheck(answer, sources, infers=model.family == "llama", extracting=extracting)
    calls = [check.check(index, by_name[call.name]) for index, call in enumerate(answer.calls) if call.name in by_name]
    repairs: list[str] = []
    live = set(range(len(sources.request.words)))
    if calls and not extracting:
        calls = _without_duplicates(calls, sources, repairs)
        calls, live = _only_those_asked_for(calls, sources, repairs)
    done = _finished_calls(sources, by_name)
    called = {checked.tool.name for checked in calls}
    rivals = [by_name[name] for name in (answer.shortlist or sorted(by_name))[:MAX_RIVALS] if name not in called]
    coverage = Coverage(sources.request, calls + done, live)
    if not extracting:
        findings += _cross_check(calls, sources, coverage, rivals)

    well_formed = []
    for checked in calls:
        explained = {finding.argument for finding in checked.findings if finding.kind in ("missing", "out_of_range")}
        faults = check_form([checked.call], [checked.tool])
        checked.findings += [] if explained else faults
        well_formed += [] if faults else [checked]
    findings = [finding for checked in calls for finding in checked.findings] + findings
    signals = model_signals(answer, called) | evidence_signals(calls, findings, coverage, rivals)
    signals["calls"] = min(len(well_formed), 4)
    calibration = calibration_of(model)
    return Proposal(
        calls=[checked.call for checked in well_formed],
        confidence=calibration.confidence(signals),
        reasoning=answer.reasoning,
        findings=list(dict.fromkeys(findings)),
        evidence=_evidence(well_formed),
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


def doubts(proposal: Proposal) -> list[Finding]:
    """The findings that make an extraction untrustworthy. Nobody can confirm one, so that is all of them."""
    return proposal.findings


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


def _without_duplicates(calls: list[CheckedCall], sources: Sources, repairs: list[str]) -> list[CheckedCall]:
    """Drop a call that has finished or is listed twice, unless the request asks for repetition."""
    finished = [call for turn in sources.finished for call in turn.calls]
    used = {index for checked in calls for index in checked.used}
    request = sources.request
    is_deliberate = any(request.place(*match.span()).start not in used for match in _REPETITION.finditer(request.text))
    kept: list[CheckedCall] = []
    for checked in calls:
        if checked.call in finished or (not is_deliberate and checked.call in [other.call for other in kept]):
            repairs.append(f"Dropped a repeated call to {checked.tool.name}.")
        else:
            kept.append(checked)
    if not kept:
        repairs.clear()
        for checked in calls:
            checked.find("repeated", f"{checked.tool.name} has already run with these arguments.")
    return kept or calls


def _only_those_asked_for(
    calls: list[CheckedCall], sources: Sources, repairs: list[str]
) -> tuple[list[CheckedCall], set[int]]:
    """Drop the calls that the request rules out if others remain. Also return the words that do ask."""
    request = sources.request
    found = asides(request, calls)
    live = set(range(len(request.words))).difference(*((*aside.place, *aside.cue) for aside in found))
    objections = [
        objection(
            checked,
            request,
            found,
            [indices for traced, indices in checked.stated if not isinstance(traced.value, bool)],
        )
        if found
        else None
        for checked in calls
    ]
    kept = []
    for checked, finding in zip(calls, objections, strict=True):
        is_replaced = any(
            other.tool is checked.tool and not barred for other, barred in zip(calls, objections, strict=True)
        )
        if (
            finding
            and (is_replaced or finding.kind in ("negated", "quoted"))
            and finding.kind != "conditional"
            and not all(objections)
        ):
            repairs.append(f"Dropped a call. {finding.message}")
            continue
        checked.findings[:0] = [finding] if finding else []
        kept.append(checked)
    return kept, live


def _finished_calls(sources: Sources, by_name: dict[str, Tool]) -> list[CheckedCall]:
    calls = tuple(
        call
        for turn in sources.finished
        for call in turn.calls
        if call.name in by_name and isinstance(call.arguments, dict)
    )
    check = ArgumentCheck(Answer(calls), sources, infers=False, extracting=True)
    return [check.check(index, by_name[call.name]) for index, call in enumerate(calls)]


def _cross_check(calls: list[CheckedCall], sources: Sources, coverage: Coverage, rivals: list[Tool]) -> list[Finding]:
    request, live = sources.request, coverage.live
    for checked in calls:
        check_origins(checked, sources, coverage.unexplained)
        check_roles(checked, request)
        if not sources.finished:
            check_polarity(checked, calls, request, live)
            check_tool(checked, request, rivals, live - coverage.used)
    check_pairing(calls, request)
    if coverage.calls and not calls:
        return coverage.unfinished(rivals)
    if not calls or any(finding.kind != "ambiguous" for checked in calls for finding in checked.findings):
        return []
    return coverage.findings(rivals)


def _evidence(calls: list[CheckedCall]) -> list[Evidence]:
    evidence = []
    for index, checked in enumerate(calls):
        for traced in checked.values:
            if traced.is_default:
                evidence.append(Evidence(index, traced.slot.label, "default"))
            elif support := traced.support:
                passage, places = support.passage, support.places
                whole = (
                    range(places[0].start, places[-1 if traced.slot.is_free_text and not support.is_exact else 0].stop)
                    if places
                    else None
                )
                start, end = passage.extent(whole) if whole else (0, 0)
                evidence.append(Evidence(index, traced.slot.label, passage.source, passage.text[start:end], start, end))
    return evidence
