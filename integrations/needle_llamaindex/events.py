"""Confirmations as workflow events."""

import asyncio
import hashlib
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, ChatResponse
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from needle_core.agent.entries import enter_verdict
from needle_core.agent.pending import settle_record
from needle_core.agent.reply import call_text
from needle_core.agent.speech import plain_answer, withheld_text
from needle_core.gates.router import Router
from needle_core.types.results import Decision
from needle_llamaindex.conversion import write_response

STORE_KEY = "needle_pending"


async def confirmed(
    context: Context, answer: Callable[[], Awaitable[ChatResponse]], messages: Sequence[ChatMessage], router: Router
) -> ChatResponse:
    """Return the answer, first pausing the workflow step if its calls need confirming.

    A paused step restarts from the top. The calls wait in the workflow's store, so those that run are those shown.
    """
    asked = "\0".join(f"{message.role.value}:{message.content}" for message in messages)
    key = f"{STORE_KEY}_{hashlib.sha256(asked.encode(errors='replace')).hexdigest()[:16]}"
    waiting = await context.store.get(key, default=None)
    if waiting is None:
        response = await answer()
        record = response.message.additional_kwargs["needle"]
        if "pending" not in record:
            return response
        waiting = {"id": uuid.uuid4().hex, "record": record}
        await context.store.set(key, waiting)

    pending = Decision.from_dict(waiting["record"]["decision"])
    question = InputRequiredEvent(  # type: ignore[call-arg]
        prefix=f"{pending.reason} Run {', '.join(map(call_text, pending.calls))}? ",
        confirmation_id=waiting["id"],
        calls=waiting["record"]["decision"]["calls"],
    )
    event = await context.wait_for_event(
        HumanResponseEvent,
        waiter_event=question,
        waiter_id=waiting["id"],
        requirements={"confirmation_id": waiting["id"]},
        timeout=None,
    )
    await context.store.set(key, None)
    decision, record = await asyncio.to_thread(
        settle_record, waiting["record"], _verdict(event.get("response")), router
    )
    await asyncio.to_thread(enter_verdict, record, decision)
    return write_response("" if decision.calls else withheld_text(decision), decision.calls, record)


def _verdict(response: Any) -> Any:
    """A person's text approves only if it is a plain yes. Anything else is what a `confirm` hook may return."""
    return plain_answer(response) is True if isinstance(response, str) else response
