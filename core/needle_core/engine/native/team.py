"""The threads that run programs. They are plain Python threads, so they need no OpenMP and come back after `fork`."""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue

import numpy as np

from needle_core.engine.native import library
from needle_core.engine.native.cores import usable_cores
from needle_core.engine.native.layout import BOARD_ROW
from needle_core.engine.native.memory import aligned_zeros
from needle_core.engine.once import after_fork, once
from needle_core.engine.runtime import check_cancelled
from needle_core.engine.sharing import ALONE
from needle_core.types.errors import InputError

WHOLE_TEAM = 0
_DEFAULT_THREADS = 4  # A small model's stages are too short to share between more.
_MAX_THREADS = 64


def thread_count(threads: int | None) -> int:
    if threads is None:
        return min(usable_cores(), _DEFAULT_THREADS)
    if not isinstance(threads, int) or not 1 <= threads <= _MAX_THREADS:
        raise InputError(f"threads must be a whole number from 1 to {_MAX_THREADS}, not {threads!r}.")
    return threads


class Team:
    """The caller and `size - 1` helpers."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._lead, self._assist = library.function("lead", 2), library.function("assist", 3)
        self._reset()
        after_fork(self._reset)
        atexit.register(self._dismiss)

    def _reset(self) -> None:
        self._whole_team = threading.Lock()
        self._single_seats = threading.Semaphore(self.size)
        self._free_seats = list(range(1, self.size + 1))
        self._board = aligned_zeros((1 + self.size, BOARD_ROW), np.int64)
        self._board_address = self._board.ctypes.data
        self._helpers: list[threading.Thread] = []
        self._calls: SimpleQueue[bool] = SimpleQueue()
        self._asleep: list[None] = []

    @contextmanager
    def turn(self) -> Iterator[int]:
        """Wait to run a block, and give a seat that nobody else has: `WHOLE_TEAM`, or one for a thread alone."""
        if not ALONE.get():
            with self._whole_team:
                check_cancelled()
                yield WHOLE_TEAM
            return
        with self._single_seats:
            check_cancelled()
            seat = self._free_seats.pop()
            try:
                yield seat
            finally:
                self._free_seats.append(seat)

    def run(self, job_address: int, seat: int) -> None:
        if seat == WHOLE_TEAM:
            self._rouse_helpers()
        self._lead(self._board_address, job_address)

    def _rouse_helpers(self) -> None:
        while len(self._helpers) < self.size - 1:
            helper = threading.Thread(target=self._help, args=(len(self._helpers) + 1,), name="needle", daemon=True)
            self._helpers.append(helper)
            helper.start()
        while self._asleep:
            self._calls.put(True)
            self._asleep.pop()

    def _help(self, thread: int) -> None:
        while True:
            self._assist(self._board_address, thread, self.size)
            self._asleep.append(None)
            if not self._calls.get():
                return

    def _dismiss(self) -> None:
        """Stop the helpers before the interpreter frees the code that they run."""
        for _ in self._helpers:
            self._calls.put(False)
        for helper in self._helpers:
            helper.join(timeout=1)


shared_team = once(Team)
