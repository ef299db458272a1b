"""Plain token-by-token decoding on top of a network that is fed in blocks, and the driver that feeds it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from needle_core.engine.runtime import MAX_ROLLBACK, Context, Feed, Floats, Runtime
from needle_core.engine.sharing import share

# Beyond this many answers at once the weights are no longer the bottleneck, and only memory grows.
BATCH_SIZE = 16

Result = TypeVar("Result")
Feeding = Generator[Feed, Floats, Result]


class Tape:
    """The tokens written so far. The network sees them only when logits are needed, with a draft behind them.

    If what is written next matches the draft, its logits are already there. So a draft saves passes over the
    weights, and has no say in what is written.
    """

    def __init__(self, context: Context, tokens: Sequence[int]) -> None:
        self.context = context
        self.length = len(tokens)
        self._unfed = list(tokens[len(context.tokens) :])
        self._draft: Sequence[int] = ()
        self._matched = 0
        self._rows: Floats | None = None

    def write(self, token: int) -> None:
        self.length += 1
        if not self._unfed and self._matched < len(self._draft) and self._draft[self._matched] == token:
            self._matched += 1
        else:
            self._unfed.append(token)

    def logits(self, draft: Callable[[], Sequence[int]]) -> Feeding[Floats]:
        """Return the logits after the last token written."""
        if self._unfed or self._rows is None:
            self.drop_draft()
            self._draft = draft()[:MAX_ROLLBACK]
            tokens, self._unfed = [*self._unfed, *self._draft], []
            self._rows = yield Feed(self.context, tokens, len(self._draft) + 1)
        return self._rows[self._matched]

    def flush(self) -> Feeding[None]:
        """Leave the context holding exactly the tokens written."""
        self.drop_draft()
        if self._unfed:
            tokens, self._unfed = self._unfed, []
            yield Feed(self.context, tokens, 0)

    def drop_draft(self) -> None:
        """Leave the context holding only tokens that were written."""
        if self._matched < len(self._draft):
            self.context.rewind(len(self._draft) - self._matched)
        self._draft, self._matched, self._rows = (), 0, None


def drive(runtime: Runtime, jobs: Iterable[Feeding[Result]]) -> list[Result]:
    """Run the jobs, several to each pass over the weights, and return their results in order."""
    results: dict[int, Result] = {}
    share(partial(_run_together, runtime, results), enumerate(jobs), runtime.threads, BATCH_SIZE)
    return [results[index] for index in range(len(results))]


def _run_together(runtime: Runtime, results: dict[int, Result], waiting: Iterator[tuple[int, Feeding[Result]]]) -> None:
    running: list[tuple[int, Feeding[Result], Feed]] = []

    def step(index: int, job: Feeding[Result], logits: Floats | None) -> None:
        try:
            running.append((index, job, next(job) if logits is None else job.send(logits)))
        except StopIteration as finished:
            results[index] = finished.value

    while True:
        while len(running) < BATCH_SIZE and (admitted := next(waiting, None)):
            step(*admitted, None)
        if not running:
            return
        current, running = running, []
        for (index, job, _), logits in zip(current, runtime.extend([feed for *_, feed in current]), strict=True):
            step(index, job, logits)
