"""Asking again with less to choose from.

Merely asking until an answer passes would find the gates' blind spots, so each retry needs a reason to do better.
"""

from needle_core.decoding.excerpts import focused
from needle_core.decoding.tape import Feeding
from needle_core.pipeline.attempts.case import Case, is_sound
from needle_core.pipeline.attempts.look_up import look_up
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

MAX_RETRIES = 2
CROWDED_TOKENS = 400  # In a longer prompt, a small model overlooks tools and mixes up their arguments.


def retry(case: Case) -> Feeding[Proposal | None]:
    is_done = any(finding.kind == "repeated" for finding in case.first.findings)
    has_twin = any(each.kind == "ambiguous" and not each.argument for each in case.first.findings)
    if is_done or (is_sound(case.first) and not has_twin) or len(case.answer.calls) > 1:
        return None
    for tool in _promising(case)[:MAX_RETRIES]:
        second = yield from case.ask(tool, forced=False)
        if looked_up := look_up(case, second):
            return looked_up
        if is_sound(second):
            return second
    return None


def _promising(case: Case) -> list[Tool]:
    is_crowded = case.answer.input_tokens > CROWDED_TOKENS and len(case.answer.shortlist or case.tools) > 1
    if not case.chosen:
        return case.likeliest if is_crowded and case.conversation.request is not None else []
    (chosen,) = case.chosen
    better = [tool for tool in case.likeliest if case.fits[tool] > case.fits.get(chosen, 0)]
    has_fewer_entries = case.narrowed != focused(case.conversation)
    return [*better[:1], chosen] if has_fewer_entries or (is_crowded and chosen in case.likeliest) else better
