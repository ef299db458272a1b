"""Fetching first what a call lacks: the user's location, a contact's number, a channel's id."""

from dataclasses import replace

from needle_core.decoding.tape import Feeding
from needle_core.pipeline.attempts.case import CLOSE, RELATED, Case, is_sound
from needle_core.text.records import last_word, shape_of
from needle_core.tools.roles import fetches, providers, required_arguments
from needle_core.types.conversation import Call, current_turns
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

LACKING = frozenset({"missing", "invented", "inferred"})
WAITING = frozenset({"unserved", "unexplained"})  # The rest of the request is served after the look-up.

_HANDLES = frozenset({"id", "phone", "number", "email"})


def look_up(case: Case, proposal: Proposal) -> Feeding[Proposal | None]:
    """Return the step that must come before a proposal's calls, if one of the tools offers it."""
    earlier = [call for turn in case.conversation.history for call in turn.calls]
    unused = [tool for tool in case.tools if all(call.name != tool.name for call in earlier)]
    for tool, argument in _lacking(case, proposal):
        is_known = any(argument in call.arguments for call in earlier)
        for provider in () if is_known else providers(argument, (each for each in unused if each != tool))[:1]:
            step = yield from _step(case, provider)
            if step.calls and all(finding.kind in WAITING for finding in step.findings):
                return step
    return None


def after_look_up(case: Case) -> Feeding[Proposal | None]:
    """A small model takes any result for the end, even one that only fetched a value for the real call."""
    done = {call.name for turn in current_turns(case.conversation) for call in turn.calls}
    fetched = [tool for tool in case.tools if tool.name in done]
    if is_sound(case.first) or not all(map(fetches, fetched)):
        return None
    fed = [tool for tool in case.tools if any(providers(argument, fetched) for argument in required_arguments(tool))]
    for tool in [tool for tool in case.likeliest if tool in fed and tool not in fetched][:1] if fed else ():
        # Only the model may decide to act, or to go on when the look-up may have been all that was asked.
        is_asked_for = all(case.fits[tool] > case.fits.get(each, 0) for each in fetched)
        second = yield from case.ask(tool, "second", forced=fetches(tool) and is_asked_for)
        if is_sound(second) and any(evidence.source == "result" for evidence in second.evidence):
            return second
    return None


def _lacking(case: Case, proposal: Proposal) -> list[tuple[Tool, str]]:
    """The required arguments that got no value, a made-up one, or a name where they need an id or a number."""
    found = [(finding.tool, finding.argument) for finding in proposal.findings if finding.kind in LACKING]
    found += [
        (call.name, key)
        for call in proposal.calls
        for key, value in call.arguments.items()
        if last_word(key) in _HANDLES and isinstance(value, str) and _is_a_name(value)
    ]
    return [
        (tool, argument)
        for name, argument in found
        for tool in case.tools
        if tool.name == name and argument in required_arguments(tool) and _is_plausible(case, tool)
    ]


def _is_plausible(case: Case, tool: Tool) -> bool:
    """Whether the request may well be for this tool. A model that is lost also lacks values."""
    is_sure = all(choice.probability > 0.5 for choice in case.answer.choices if choice.place in ("list", "name"))
    return (is_sure and tool in case.chosen) or case.fits.get(tool, 0) >= RELATED - CLOSE


def _step(case: Case, provider: Tool) -> Feeding[Proposal]:
    takes_a_name = any(last_word(key) in ("name", "query") for key in provider.parameters.get("properties", ()))
    if required_arguments(provider) or takes_a_name:
        return (yield from case.ask(provider, "look_up", forced=True))
    # There is nothing to decode, and the step is as likely as the model's choice of the tool that needs it.
    choices = tuple(choice for choice in case.answer.choices if choice.place in ("list", "name") and not choice.call)
    confidence = min((choice.probability for choice in choices), default=None)
    step = replace(case.answer, calls=(Call(provider.name),), ended="calls", choices=choices, confidence=confidence)
    return case.review(replace(step, attempt="look_up", restored=()))


def _is_a_name(value: str) -> bool:
    return shape_of(value) is None and not any(map(str.isdigit, value))
