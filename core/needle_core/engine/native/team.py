"""The threads that run programs. They are plain Python threads, so they need no OpenMP and come back after `fork`."""

import atexit
import threading
from queue import SimpleQueue

import numpy as np

from needle_core.engine.native import library
from needle_core.engine.native.cores import usable_cores
from needle_core.engine.native.layout import BOARD_ROW
from needle_core.engine.native.memory import aligned_zeros
from needle_core.engine.once import after_fork, once
from needle_core.types.errors import InputError

_DEFAULT_THREADS = 4  # A small model's stages are too short to share between more.
_MAX_THREADS = 64


def thread_count(threads: int | None) -> int:
    if threads is None:
        return min(usable_cores(), _DEFAULT_THREADS)
    if not isinstance(threads, int) or not 1 <= threads <= _MAX_THREADS:
        raise InputError(f"threads must be a whole number from 1 to {_MAX_THREADS}, not {threads!r}.")
    return threads


class Team:
    """The caller and `size - 1` helpers. It runs one job at a time: hold `lock` around `run`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._lead, self._assist = library.function("lead", 2), library.function("assist", 3)
        self._reset()
        after_fork(self._reset)
        atexit.register(self._dismiss)

    def _reset(self) -> None:
        self.lock = threading.Lock()
        self._board = aligned_zeros((1 + self.size, BOARD_ROW), np.int64)
        self._board_address = self._board.ctypes.data
        self._helpers: list[threading.Thread] = []
        self._calls: SimpleQueue[bool] = SimpleQueue()
        self._asleep: list[None] = []

    def run(self, job_address: int) -> None:
        while len(self._helpers) < self.size - 1:
            helper = threading.Thread(target=self._help, args=(len(self._helpers) + 1,), name="needle", daemon=True)
            self._helpers.append(helper)
            helper.start()
        while self._asleep:
            self._calls.put(True)
            self._asleep.pop()
        self._lead(self._board_address, job_address)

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
