"""The application's part in authorisation: its policy, its confirm hook and the tools that it guards."""

import asyncio
import difflib
import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

from needle_core.tools.definitions import as_tool
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Decision

Permission = Literal["allow", "deny", "ask"]
Approval = bool | Sequence[Call | dict[str, Any]]
Policy = Callable[[Call], Permission | bool]
Confirm = Callable[[Decision], Approval | Awaitable[Approval]]


def permission(policy: Policy | None, call: Call) -> Permission:
    given = True if policy is None else policy(call)
    if isinstance(given, bool):
        return "allow" if given else "deny"
    if given not in ("allow", "deny", "ask"):
        raise InputError(f'A policy returns "allow", "deny" or "ask", and is not async; got {given!r}.')
    return given


def call(confirm: Confirm, decision: Decision) -> Approval:
    """Call a hook from sync code. An async one gets an event loop of its own."""
    reply = confirm(decision)
    if not inspect.isawaitable(reply):
        return reply
    if _is_in_event_loop():
        if inspect.iscoroutine(reply):
            reply.close()
        raise InputError("A sync call inside an event loop cannot wait for an async confirm hook; use the async call.")
    return asyncio.run(_awaited(reply))


async def acall(confirm: Confirm, decision: Decision) -> Approval:
    """Call a hook from async code. A sync one runs in a thread, since it may wait for a person."""
    return await _awaited(await asyncio.to_thread(confirm, decision))


def edited_calls(reply: object) -> list[Call]:
    if reply is False:
        return []
    edits = [reply] if isinstance(reply, Call | dict) else reply
    if isinstance(edits, list | tuple):
        try:
            return [edit if isinstance(edit, Call) else Call(**edit) for edit in edits]
        except TypeError:
            pass
    raise InputError(f"A confirmation is True, False or a list of calls, each a name and arguments; got {reply!r}.")


def name_of(tool: Any) -> str:
    """The name of one of our tools, or of LangChain's or LlamaIndex's."""
    name = tool if isinstance(tool, str) else getattr(getattr(tool, "metadata", None), "name", getattr(tool, "name", 0))
    return name if isinstance(name, str) else as_tool(tool).name


@lru_cache(maxsize=64)
def check_spelling(typed: frozenset[str], bound: frozenset[str], guarded: frozenset[str]) -> None:
    """Raise if a typed name is no tool's, but is nearly that of a tool which is left unguarded."""
    unguarded = {name.lower(): name for name in sorted(bound - guarded)}
    for name in sorted(typed - bound):
        transposed = [other for other in unguarded if sorted(other) == sorted(name.lower())]
        if near := transposed or difflib.get_close_matches(name.lower(), unguarded, n=1, cutoff=0.8):
            raise InputError(f"always_confirm names {name!r}, which is no tool. Did you mean {unguarded[near[0]]!r}?")


async def _awaited(reply: Approval | Awaitable[Approval]) -> Approval:
    return await reply if inspect.isawaitable(reply) else reply


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
