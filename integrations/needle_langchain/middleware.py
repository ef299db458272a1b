"""Confirmations as LangGraph interrupts."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.human_in_the_loop import ActionRequest, DecisionType, HITLRequest, ReviewConfig
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from needle_core.agent.entries import enter_verdict
from needle_core.agent.pending import settle_record
from needle_core.agent.reply import call_text
from needle_core.agent.speech import withheld_text
from needle_core.gates.router import Router
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Decision
from needle_langchain.chat import ChatNeedle
from needle_langchain.conversion import write_calls
from needle_langchain.delegation import HAS_REVIEWER


class NeedleRouterMiddleware(AgentMiddleware):
    """Interrupts the agent for calls that need confirming, in the format of `HumanInTheLoopMiddleware`.

    The calls wait in the checkpointed message, so the ones that run after resuming are the ones that were shown.

    Args:
        router: The model's router, whose policy then checks reviewers' edits. A model with none gets this one.
            Without it, calls under a policy can be approved or rejected but not edited.
    """

    def __init__(self, router: Router | None = None) -> None:
        if not isinstance(router, Router | None):
            raise InputError(f"router must be a Router, not a {type(router).__name__}.")
        self.router = router

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        with _reviewing():
            return handler(self._routed(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        with _reviewing():
            return await handler(self._routed(request))

    def after_model(self, state: AgentState, runtime: Runtime) -> dict[str, Any] | None:
        message = next((message for message in reversed(state["messages"]) if isinstance(message, AIMessage)), None)
        if message is None or "pending" not in message.response_metadata:
            return None
        record = message.response_metadata
        pending = Decision.from_dict(record["decision"])
        allowed: list[DecisionType] = ["approve", "edit", "reject", "respond"]
        if record["pending"]["has_policy"] and self.router is None:
            allowed.remove("edit")
        answers = _ask(pending, allowed)

        calls = [_edited(call, answer) for call, answer in zip(pending.calls, answers, strict=True)]
        to_run = [call for call, answer in zip(calls, answers, strict=True) if answer["type"] in ("approve", "edit")]
        verdict = True if to_run == pending.calls else to_run or False
        decision, record = settle_record(record, verdict, self.router or Router())
        if all(answer["type"] != "respond" for answer in answers):  # That says nothing of whether the call was right.
            enter_verdict(record, decision)
        if to_run and decision.action != "execute":
            refused = message.model_copy(update={"content": withheld_text(decision), "response_metadata": record})
            return {"messages": [refused]}
        tool_calls = write_calls(calls)
        promoted = message.model_copy(update={"content": "", "tool_calls": tool_calls, "response_metadata": record})
        skipped = (
            ToolMessage(
                answer.get("message") or "The user rejected this call, so it did not run.",
                tool_call_id=call["id"],
                name=call["name"],
                status="error" if answer["type"] == "reject" else "success",
            )
            for call, answer in zip(tool_calls, answers, strict=True)
            if answer["type"] in ("reject", "respond")
        )
        return {"messages": [promoted, *skipped]}

    async def aafter_model(self, state: AgentState, runtime: Runtime) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_model, state, runtime)

    def _routed(self, request: ModelRequest) -> ModelRequest:
        model = request.model
        if self.router is None or getattr(model, "router", None) is self.router:
            return request
        if not isinstance(model, ChatNeedle) or model.router is not None:
            raise InputError("The middleware's router must be the model's own, or the model a ChatNeedle without one.")
        return request.override(model=model.model_copy(update={"router": self.router}))


@contextmanager
def _reviewing() -> Iterator[None]:
    token = HAS_REVIEWER.set(True)
    try:
        yield
    finally:
        HAS_REVIEWER.reset(token)


def _ask(pending: Decision, allowed: list[DecisionType]) -> list[dict[str, Any]]:
    """Ask again after a malformed answer. Raising would leave the thread stuck, since LangGraph replays that answer."""
    reviews = [ReviewConfig(action_name=call.name, allowed_decisions=allowed) for call in pending.calls]
    hint = ""
    while True:
        actions = [
            ActionRequest(name=call.name, args=call.arguments, description=f"{call_text(call)}\n{pending.reason}{hint}")
            for call in pending.calls
        ]
        match interrupt(HITLRequest(action_requests=actions, review_configs=reviews)):
            case {"decisions": [*answers]} if len(answers) == len(actions) and all(
                _is_decision(answer) and answer["type"] in allowed for answer in answers
            ):
                return answers
        hint = f'\nResume with {{"decisions": [...]}}: one for each call, of type {" or ".join(allowed)}.'


def _is_decision(answer: Any) -> bool:
    match answer:
        case {"type": "approve" | "reject"} | {"type": "respond", "message": str()}:
            return True
        case {"type": "edit", "edited_action": {"name": str(), "args": dict()}}:
            return True
    return False


def _edited(call: Call, answer: dict[str, Any]) -> Call:
    return Call(answer["edited_action"]["name"], answer["edited_action"]["args"]) if answer["type"] == "edit" else call
