"""The loop behind `Needle.run`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from needle_core.agent.progress import MAX_STEPS, repeats, results_text
from needle_core.gates.router import Router
from needle_core.types.conversation import Conversation, Turn
from needle_core.types.errors import InputError
from needle_core.types.results import Decision, Proposal
from needle_core.types.tool import Tool


@dataclass(frozen=True)
class Run:
    """What became of one request."""

    turns: tuple[Turn, ...]  # What ran. Add them to the history of the next request.
    decisions: tuple[Decision, ...]  # One for each step. The last says why the run ended.

    @property
    def results(self) -> list[Any]:
        """What each call returned, in order. A call that raised gives `{"error": ...}`."""
        return [result for turn in self.turns for result in turn.results]

    @property
    def text(self) -> str:
        """The results, and the reason for stopping if anything was left undone."""
        last = self.decisions[-1]
        done = last.cause in ("finished", "repeated") and self.results
        return "\n".join(filter(None, [results_text(self.turns), "" if done else last.reason]))


def run_request(
    propose: Callable[[Conversation], Proposal], conversation: Conversation, tools: Sequence[Tool], router: Router
) -> Run:
    """Serve a request, executing only what the router lets through."""
    functions = {tool.name: tool.function for tool in tools if tool.function is not None}
    if schemas := [tool.name for tool in tools if tool.function is None]:
        raise InputError(f"run needs functions to execute, and {schemas[0]!r} is only a schema")
    turns: list[Turn] = []
    decisions: list[Decision] = []
    while True:
        proposal = propose(conversation)
        if len(turns) == MAX_STEPS and proposal.calls:
            reason = f"The request was not finished after {MAX_STEPS} steps."
            decision = replace(router.judge(proposal), action="escalate", calls=[], cause="unserved", reason=reason)
        else:
            decision = router.decide(proposal)
        # The gates find a repeated proposal, but not a proposal that the hook edits into a repeat.
        if decision.action == "execute" and repeats(decision.calls, conversation):
            decision = replace(decision, action="refuse", calls=[], cause="repeated", reason="That call already ran.")
        decisions.append(decision)
        if decision.action != "execute":
            return Run(tuple(turns or [Turn(conversation.request)]), tuple(decisions))
        results = tuple(_execute(functions[call.name], call.arguments) for call in decision.calls)
        turns.append(Turn(conversation.request, tuple(decision.calls), results, proposal.reasoning))
        conversation = Conversation(None, (*conversation.history, turns[-1]), conversation.system)


def _execute(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    from needle_core.tools.signatures import invoke

    async def wait(pending: Awaitable[Any]) -> Any:
        return await pending

    try:
        result = invoke(function, arguments)
        if not inspect.isawaitable(result):
            return result
        # In a thread of its own, because this one may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, wait(result)).result()
    except Exception as error:  # The model is told, as it was in training; calls that already ran are not lost.
        return {"error": f"{type(error).__name__}: {error}"}
