"""Sharing expensive results between threads."""

import os
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")


def once(load: Callable[_P, _R]) -> Callable[_P, _R]:
    """Like `functools.cache`, but concurrent callers wait for one result, and a forked child does not."""
    cached: Callable[..., _R] = cache(load)
    lock = threading.RLock()

    def renew_lock() -> None:
        nonlocal lock
        lock = threading.RLock()

    os.register_at_fork(after_in_child=renew_lock)

    @wraps(load)
    def shared(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with lock:
            return cached(*args, **kwargs)

    return shared
