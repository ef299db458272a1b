"""Runs one piece of logic for both sync and async callers.

The logic is a generator. Where it must wait for a person or a remote model it yields a `Wait` and is sent the result.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Generator
from typing import Any, NamedTuple, TypeVar

from needle_core.engine.runtime import CANCELLATION

Result = TypeVar("Result")


class Wait(NamedTuple):
    """The same slow call, spelt both ways."""

    call: Callable[[], Any]
    acall: Callable[[], Awaitable[Any]]


Steps = Generator[Wait, Any, Result]


def run(steps: Steps[Result]) -> Result:
    wait, result = _resume(steps, None)
    while wait:
        wait, result = _resume(steps, wait.call())
    return result


async def arun(steps: Steps[Result]) -> Result:
    """Compute in a thread and wait on the loop, so that no thread is held while a person thinks."""
    wait, result = await compute(_resume, steps, None)
    while wait:
        wait, result = await compute(_resume, steps, await wait.acall())
    return result


async def compute(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function in a thread. If the caller is cancelled, the model stops before its next block of tokens."""
    given_up = threading.Event()

    def work() -> Result:
        CANCELLATION.set(given_up)  # In the thread's own copy of the context.
        return function(*arguments)

    try:
        return await asyncio.to_thread(work)
    except asyncio.CancelledError:
        given_up.set()
        raise


def _resume(steps: Steps[Any], value: Any) -> tuple[Wait | None, Any]:
    try:
        return steps.send(value), None
    except StopIteration as finished:
        return None, finished.value
