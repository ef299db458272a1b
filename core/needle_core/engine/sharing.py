"""Sharing a large job between threads by whole items.

A team splits each block of tokens, which suits one request. With many items it is faster for each thread to take its
own: nobody waits at the end of a stage, and one thread's Python runs while the others are in the kernels.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")

# Whether this thread is one of several that share a job, and so runs its blocks without helpers.
ALONE = ContextVar("alone", default=False)


def share(work: Callable[[Iterator[Item]], None], items: Iterable[Item], threads: int, least: int) -> None:
    """Have `work` consume the items: on each of `threads`, if that gives each one `least` of them, or else here."""
    rest = iter(items)
    first = list(islice(rest, threads * least))
    remaining: Iterator[Item] = chain(first, rest)
    if threads == 1 or len(first) < threads * least or ALONE.get():
        return work(remaining)
    lock, over = threading.Lock(), threading.Event()

    def taken() -> Iterator[Item]:
        while not over.is_set():
            with lock:
                one = list(islice(remaining, 1))
            if not one:
                return
            yield one[0]

    def take_part() -> None:
        ALONE.set(True)
        try:
            work(taken())
        finally:
            over.set()  # Either nothing is left, or the job has failed.

    with ThreadPoolExecutor(threads - 1, "needle") as pool:
        others = [pool.submit(copy_context().run, take_part) for _ in range(threads - 1)]
        copy_context().run(take_part)
    for other in others:
        other.result()
    return None
