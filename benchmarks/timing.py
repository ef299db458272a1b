"""Timing, and the rows of the report."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Row(NamedTuple):
    work: str
    ours: float
    unit: str = "ms"
    peer: str = ""
    theirs: float | None = None
    floor: float | None = None  # The least that this hardware could take, in the same unit.
    headline: bool = False

    @property
    def ratio(self) -> float | None:
        return self.theirs and self.theirs / self.ours

    def markdown(self) -> str:
        peer = f"{self.peer}: {_number(self.theirs)}" if self.theirs else ""
        ratio = f"{self.ratio:.1f}x" if self.ratio else ""
        share = f"{self.floor / self.ours:.0%}" if self.floor else ""
        return f"| {self.work} | {_number(self.ours)} {self.unit} | {peer} | {ratio} | {share} |"


HEADER = "| Work | Ours | Peer | Ratio | Share of the limit |\n|---|--:|---|--:|--:|"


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


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
