"""What to try when the first answer will not do. Whatever is tried passes the same review, or the first stands."""

from dataclasses import replace

from needle_core.decoding.answering import Options, triggered_tools
from needle_core.decoding.tape import Feeding
from needle_core.models.model import Model
from needle_core.pipeline.attempts.case import Case
from needle_core.pipeline.attempts.look_up import after_look_up, look_up
from needle_core.pipeline.attempts.retry import retry
from needle_core.pipeline.attempts.search import search
from needle_core.types.answer import Answer
from needle_core.types.conversation import Conversation
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

MAX_REQUEST_CHARACTERS = 600  # A longer one is slow to try again, and rarely asks for just one call.
# The user does not want this done, or not now, or the answer could not be read. No other tool changes that.
FINAL = frozenset({"negated", "retracted", "quoted", "conditional", "foreign", "unseen", "truncated"})


def best_proposal(
    model: Model, answer: Answer, conversation: Conversation, tools: tuple[Tool, ...], options: Options
) -> Feeding[Proposal]:
    """Review the first answer, and return it or a better one. Runs under `drive`."""
    case = Case(model, answer, conversation, tools, options)
    if answer.lost_tokens and not answer.input_tokens:  # The request went unread, and the gates need not read it.
        return replace(replace(case, conversation=Conversation("")).first, conversation=conversation)
    is_bound = options.tool_choice != "auto" or triggered_tools(tools, conversation.request)
    is_final = any(finding.kind in FINAL for finding in case.first.findings)
    if is_bound or is_final or not tools or len(case.request) > MAX_REQUEST_CHARACTERS:
        return case.first
    if conversation.request is None:
        return (yield from after_look_up(case)) or (yield from retry(case)) or case.first
    return look_up(case, case.first) or search(case) or (yield from retry(case)) or case.first
