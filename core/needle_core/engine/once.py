"""Sharing expensive results between threads."""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

_KEPT = 8  # So that a process which goes through many models does not hold them all.

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def after_fork(reset: Callable[[], object]) -> None:
    """Have a forked child call `reset`. Windows never forks."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def once(load: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
    """Like `functools.cache`, but concurrent callers wait for one result, and a forked child does not."""
    results: dict[tuple[*Arguments], Result] = {}
    lock = threading.RLock()

    def renew_lock() -> None:
        nonlocal lock
        lock = threading.RLock()

    after_fork(renew_lock)

    @wraps(load)
    def shared(*arguments: *Arguments) -> Result:
        if (result := results.get(arguments)) is not None:
            return result
        with lock:
            if arguments not in results:
                results[arguments] = load(*arguments)
                if len(results) > _KEPT:
                    del results[next(iter(results))]
            return results[arguments]

    return shared
