"""The model, without a framework: the loop that a framework would drive the step in."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from needle_core.agent import waits
from needle_core.agent.journal import Journal
from needle_core.agent.messages import Message
from needle_core.agent.step import Step
from needle_core.agent.task import Task
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import History, Pipeline
from needle_core.types.conversation import MAX_REQUEST_CHARACTERS, Turn, as_history, check_text
from needle_core.types.errors import InputError
from needle_core.types.results import Decision


@dataclass(frozen=True)
class Run:
    """What became of one request."""

    turns: tuple[Turn, ...]  # What ran. Add them to the history of the next request.
    decisions: tuple[Decision, ...]  # One for each step. The last says why the run ended.
    text: str  # For the user: the results, then a question or an apology if anything was left undone.

    @property
    def results(self) -> list[Any]:
        """What each call returned, in order. A call that raised gives `{"error": ...}`."""
        return [result for turn in self.turns for result in turn.results]


class Needle(Pipeline):
    """Proposes tool calls. It keeps no conversation, loads its weights on first use, and is safe to share.

    Args:
        tools: Functions, pydantic models or JSON Schema dicts.
        model: A name, a hub id, a `.cact` file or a folder.
        system: Facts for every request. Today's date is added unless they give one.
        depth: How many of Needle 3's layers to run.
        threads: How many CPU threads one request may use.
        device: "cpu", or a torch device.
    """

    def run(
        self,
        request: str,
        router: Router | None = None,
        history: History = (),
        *,
        journal: str | os.PathLike[str] | None = None,
    ) -> Run:
        """Call, route, execute and feed the results back, until the request is done or may go no further."""
        check_text("request", request, MAX_REQUEST_CHARACTERS)
        functions = {tool.name: tool.function for tool in self.tools if tool.function is not None}
        if schemas := [tool.name for tool in self.tools if tool.function is None]:
            raise InputError(f"run needs functions to execute, and {schemas[0]!r} is only a schema")
        router, log = router or Router(), None if journal is None else Journal(journal)
        earlier = (message for turn in as_history(history) for message in _messages(turn))
        messages = [Message("system", self.system), *earlier, Message("user", request)]
        turns: list[Turn] = []
        decisions: list[Decision] = []
        while True:
            reply = waits.run(Step(Task(messages, self.tools), self, router, log).take())
            decisions += filter(None, [reply.decision])
            if not reply.calls:
                last = replace(turns.pop() if turns else Turn(request), ending=reply.record())
                return Run((*turns, last), tuple(decisions), reply.text)
            results = tuple(_execute(functions[call.name], call.arguments) for call in reply.calls)
            turn = Turn(None, tuple(reply.calls), results, reply.proposal.reasoning if reply.proposal else "")
            messages += _messages(turn, reply.record())
            turns.append(turn if turns else replace(turn, query=request))


def _messages(turn: Turn, record: Mapping[str, Any] | None = None) -> Iterator[Message]:
    """Yield a turn as a framework would have kept it."""
    if turn.query is not None:
        yield Message("user", turn.query)
    if calls := {str(index): call for index, call in enumerate(turn.calls)}:
        yield Message("assistant", calls=calls, record=record or {"reasoning": turn.reasoning})
    for id_, result in zip(calls, (*turn.results, *[None] * len(calls)), strict=False):
        is_text = result is None or isinstance(result, str)
        yield Message("tool", str(result), answers=id_) if is_text else Message("tool", answers=id_, result=result)
    if turn.reply or turn.ending:
        yield Message("assistant", turn.reply, record=turn.ending)


def _execute(function: Callable[..., object], arguments: dict[str, Any]) -> object:
    from needle_core.tools.signatures import invoke

    async def wait(pending: Awaitable[object]) -> object:
        return await pending

    try:
        result = invoke(function, arguments)
        if not inspect.isawaitable(result):
            return result
        # In a thread of its own, because this one may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, wait(result)).result()
    except Exception as error:  # It ends the run, and the calls that already ran are not lost.
        return {"error": f"{type(error).__name__}: {error}"}
