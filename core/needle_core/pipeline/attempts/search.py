"""Handing a question, as it stands, to the search tool whose subject is nearest."""

import math
import re
from dataclasses import replace
from datetime import date

from needle_core.pipeline.attempts.case import CLOSE, RELATED, Case, is_sound
from needle_core.text.moods import mood
from needle_core.text.passage import Passage
from needle_core.text.words import clauses, keywords
from needle_core.tools.roles import question_argument
from needle_core.types.answer import Choice
from needle_core.types.conversation import Call
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

MODELS_VOTE = 0.15  # Added to the fit of the search tool that the model chose.
SURE = 0.9
FIT_SPREAD = 0.05  # A lead of this much makes one search tool e times as likely as another.

_QUESTION = re.compile(
    r"(?i)(?:(?:so|and|but|ok|okay|hey|hi|um|please)\W+)*"
    r"(?:what|whats|how|why|when|where|who|which|explain|tell me about"
    r"|(?:is|are|was|were|does|do|did|can|could|should|must|has|will)\b(?! (?:you|u|not)\b))\b"
)
_DECLINING = re.compile(r"(?i)(?:\b(?:not|no|never|without|stop)|n['’]?t)\W+(?:\w+\W+){0,2}(?:search|look|check)")
_SMALL_TALK = frozenset(keywords("what whats how hows why who where name going doing today day things up new"))


def search(case: Case) -> Proposal | None:
    searches = [tool for tool in case.tools if question_argument(tool)]
    if not searches or len(case.answer.calls) > 1 or _DECLINING.search(case.request):
        return None
    fits = {tool: fit + MODELS_VOTE * (tool in case.chosen) for tool, fit in case.fits.items() if tool in searches}
    best = max(fits, key=fits.__getitem__, default=None)
    if best is None or not _is_called_for(case, best, fits):
        return None
    share = 1 / sum(math.exp((fit - fits[best]) / FIT_SPREAD) for fit in fits.values())
    call = Call(best.name, {str(question_argument(best)): case.request.strip()})
    answer = replace(case.answer, calls=(call,), ended="calls", choices=(Choice(best.name, share, "name", 0),))
    proposal = case.review(replace(answer, confidence=share, attempt="search", restored=()))
    return proposal if is_sound(proposal) else None


def _is_called_for(case: Case, best: Tool, fits: dict[Tool, float]) -> bool:
    was_searching = any(tool in fits for tool in case.chosen)
    if is_sound(case.first):
        # The encoder knows subjects better than the decoder, which looks for a tool that takes the values.
        return was_searching and best not in case.chosen and bool(case.answer.tool_scores)
    if was_searching and case.first.calls:
        return _asks(case.request)
    is_for_another = any(fit > max(fits[best], RELATED) for tool, fit in case.fits.items() if tool not in fits)
    # A lone search tool may hold anything. Several were described to tell them apart, and a large catalogue's is for
    # that catalogue's own things, so it should fit.
    is_refused = not case.chosen and (case.answer.confidence or 0) >= SURE
    must_fit = len(fits) > 1 or bool(case.answer.shortlist)
    is_a_guess = must_fit and fits[best] < (MODELS_VOTE if is_refused else FIT_SPREAD)
    return not is_for_another and not is_a_guess and (_asks(case.request) or _is_a_topic(case.request, fits[best]))


def _is_a_topic(request: str, fit: float) -> bool:
    """Whether these are a few words such as people type into a search box, on the tool's subject."""
    passage = Passage(request, "request", date.today())
    is_bare = all(word.is_content for word in passage.words)
    return fit >= RELATED - CLOSE and is_bare and [mood(passage, clause) for clause in passage.clauses] == ["fragment"]


def _asks(request: str) -> bool:
    """Whether some clause is a question about something, and not just "how are you?"."""
    return any(_QUESTION.match(each.text) and set(keywords(each.text)) - _SMALL_TALK for each in clauses(request))
