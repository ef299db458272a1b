"""Timing, and the rows of the report."""

import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

INTERFACES = ("Needle", "ChatNeedle", "NeedleLLM")

Item = TypeVar("Item")


class Row(NamedTuple):
    work: str
    ours: float
    unit: str = "ms"
    peer: str = ""
    theirs: float | None = None
    floor: float | None = None  # The least that this hardware could take, in the same unit.
    headline: bool = False
    as_multiple: bool = False  # Whether the ratio says how many times more ours takes.

    header = "| Work | Ours | Peer | Ratio | Share of the limit |\n|---|--:|---|--:|--:|"

    @property
    def ratio(self) -> float | None:
        return self.theirs and (self.ours / self.theirs if self.as_multiple else self.theirs / self.ours)

    def markdown(self) -> str:
        peer = f"{self.peer}: {_number(self.theirs)}" if self.theirs else ""
        ratio = f"{self.ratio:.1f}x{' as much' * self.as_multiple}" if self.ratio else ""
        share = f"{self.floor / self.ours:.0%}" if self.floor else ""
        return f"| {self.work} | {_number(self.ours)} {self.unit} | {peer} | {ratio} | {share} |"


class Across(NamedTuple):
    """The milliseconds that some work takes through each interface that offers it."""

    work: str
    times: dict[str, float]

    header = f"| Work, in ms | {' | '.join(f'`{name}`' for name in INTERFACES)} |\n|---|--:|--:|--:|"

    def markdown(self) -> str:
        cells = (_number(self.times[name]) if name in self.times else "" for name in INTERFACES)
        return f"| {self.work} | {' | '.join(cells)} |"


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def median_of(action: Callable[[], object], repeats: int = 7) -> float:
    """Return the median time of an action, after one untimed run."""
    action()
    return statistics.median(milliseconds(action) for _ in range(repeats))


def mean_over(action: Callable[[Item], object], items: Iterable[Item], repeats: int = 3) -> float:
    """Return the mean over the items of each one's median time."""
    return statistics.mean(median_of(lambda item=item: action(item), repeats) for item in items)


def peak_megabytes() -> float:
    """Return this process's greatest resident size so far, on Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
