"""The application's part in authorisation: its policy and its confirm hook."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.results import Decision

Permission = Literal["allow", "deny", "ask"]
Approval = bool | Sequence[Call | dict[str, object]]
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


async def _awaited(reply: Approval | Awaitable[Approval]) -> Approval:
    return await reply if inspect.isawaitable(reply) else reply


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
