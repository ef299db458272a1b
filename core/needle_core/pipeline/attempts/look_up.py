"""Fetching first what a call lacks: the user's location, a contact's number, a channel's id."""

from dataclasses import replace

from needle_core.decoding.tape import Feeding
from needle_core.pipeline.attempts.case import CLOSE, RELATED, Case, is_sound
from needle_core.text.records import last_word, listings_of, shape_of
from needle_core.text.words import keywords, name_words, senses_of, words
from needle_core.tools.roles import fetches, providers, required_arguments
from needle_core.tools.schemas import compact_json
from needle_core.types.conversation import Call, Conversation, current_turns
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

MAX_TRIES = 2
WAITING = frozenset({"unserved", "unexplained"})  # The rest of the request is served after the look-up.

_HANDLES = frozenset({"id", "phone", "number", "email"})


def look_up(case: Case, proposal: Proposal) -> Proposal | None:
    """Return the step that must come before a proposal's calls, if one of the tools offers it."""
    earlier = [call for turn in case.conversation.history for call in turn.calls]
    unused = [tool for tool in case.tools if all(call.name != tool.name for call in earlier)]
    for tool, argument in _lacking(case, proposal):
        is_known = any(argument in call.arguments for call in earlier) or _is_listed(argument, case.conversation)
        for provider in () if is_known else providers(argument, (each for each in unused if each != tool))[:1]:
            step = _step(case, provider, _subject(case, tool, argument))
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
    is_unfinished = any(finding.kind == "unserved" for finding in case.first.findings)
    waiting = [tool for tool in case.fits if tool not in fetched] if fed or is_unfinished else []
    # Any two signs will do: the look-up feeds the tool, the request is about it, or the request is not yet served.
    waiting = [tool for tool in waiting if (tool in fed) + (tool in case.likeliest) + is_unfinished >= 2]
    for tool in waiting[:MAX_TRIES]:
        # Where the look-up may have been all that was asked, only the model may decide to go on.
        is_asked_for = fetches(tool) and all(case.fits[tool] > case.fits.get(each, 0) for each in fetched)
        second = yield from case.ask(tool, forced=is_unfinished or is_asked_for)
        if is_sound(second) and _uses_a_result(case, second):
            return second
    return None


def _is_listed(argument: str, conversation: Conversation) -> bool:
    """Whether the system text or a result already speaks of the things that an id is for."""
    *kind, last = keywords(argument) or [""]
    titles = (listing.title for listing in listings_of(conversation))
    return last == "id" and not set(kind).isdisjoint(keywords(" ".join([conversation.system, *titles])))


def _uses_a_result(case: Case, proposal: Proposal) -> bool:
    results = compact_json([turn.results for turn in current_turns(case.conversation)])
    values = (value for call in proposal.calls for value in call.arguments.values())
    return any(text in results for value in values if (text := compact_json(value).strip('"[]')))


def _lacking(case: Case, proposal: Proposal) -> list[tuple[Tool, str]]:
    """The required arguments that got no value, a made-up one, or a name where they need an id or a number."""
    faults = {(finding.tool, finding.argument): finding.kind for finding in proposal.findings}
    found = [place for place, kind in faults.items() if kind == "missing"]
    for call in proposal.calls:
        for key, value in call.arguments.items():
            is_made_up = faults.get((call.name, key)) == "invented" and str(value).lower() not in case.request.lower()
            if is_made_up or (last_word(key) in _HANDLES and _is_a_name(value)):
                found.append((call.name, key))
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


def _subject(case: Case, tool: Tool, argument: str) -> str:
    """Whom or what to look up: the one run of words that neither the tool nor its other values account for."""
    others = [str(value) for call in case.answer.calls for key, value in call.arguments.items() if key != argument]
    known = senses_of(name_words(" ".join([tool.name, tool.description, *others])))
    said = words(case.request)
    left = [at for at, word in enumerate(said) if word.is_content and known.isdisjoint(word.senses)]
    left = [at for at in left if at and case.request[said[at].start].isupper()] or left
    is_one_run = left and left[-1] - left[0] == len(left) - 1
    return case.request[said[left[0]].start : said[left[-1]].end] if is_one_run else ""


def _step(case: Case, provider: Tool, subject: str) -> Proposal:
    """Nothing is decoded. The step is as likely as the model's choice of the tool that needs it."""
    naming = [key for key in provider.parameters.get("properties", ()) if last_word(key) in ("name", "query")]
    call = Call(provider.name, dict.fromkeys((required_arguments(provider) or naming)[:1] if subject else (), subject))
    choices = tuple(choice for choice in case.answer.choices if choice.place in ("list", "name") and not choice.call)
    confidence = min((choice.probability for choice in choices), default=None)
    step = replace(case.answer, calls=(call,), ended="calls", choices=choices, confidence=confidence)
    return case.review(replace(step, attempt="look_up", restored=()))


def _is_a_name(value: object) -> bool:
    return isinstance(value, str) and shape_of(value) is None and not any(map(str.isdigit, value))
