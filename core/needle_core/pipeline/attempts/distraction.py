"""A small model may take a fact from the system text over what the request says. Ask again without the facts."""

from dataclasses import replace

from needle_core.decoding.answering import answer_all
from needle_core.pipeline.attempts.case import Case
from needle_core.text.system_text import date_fact, split_date
from needle_core.types.results import Proposal


def without_distraction(case: Case) -> Proposal | None:
    is_carried = any(finding.kind == "carried_over" for finding in case.first.findings)
    if not is_carried or not any(evidence.source == "system" for evidence in case.first.evidence):
        return None
    bare = replace(case.conversation, system=date_fact(split_date(case.conversation.system)[0]))
    (answer,) = answer_all(case.model, [bare], case.tools, case.options)
    second = case.review(replace(answer, attempt="second"))
    return second if second.calls and not second.findings else None
