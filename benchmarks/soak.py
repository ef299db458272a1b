"""Many mixed requests from several threads: no answer may change, and memory may not grow.

python -m benchmarks.soak [MODEL] [REQUESTS]
"""

import os
import random
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.workloads import REQUESTS, TOOLS, prose
from needle_adapters import Needle, NeedleError, Router, Turn

_ROUNDS = 10


def soak(model: str | Path | None, requests: int, max_tokens: int = 12) -> Iterator[tuple[int, float]]:
    """Yield the requests served and the megabytes resident, after each tenth. Raise if an answer changes."""
    texts, answers = list(REQUESTS), {}

    def ask(case: int) -> None:
        # A third of the cases recur. The rest are new each time, and so fill and churn the caches.
        draw = random.Random(case)
        needle = Needle(TOOLS[: draw.randint(1, 3)], model, system="date: 2027-03-09")
        request = f"{draw.choice(texts)} {prose(draw.randrange(3), case)}" if draw.random() < 0.95 else "\ud800"
        earlier = draw.choice(texts[:2])
        history = [Turn(earlier, tuple(REQUESTS[earlier]), ("done",))] * (draw.random() < 0.1)
        try:
            proposal = needle(request, history, temperature=draw.choice([0, 1]), seed=case, max_tokens=max_tokens)
            answer = hash(repr((proposal, Router().decide(proposal))))
        except NeedleError as error:
            answer = hash(repr(error))
        if case < 100 and answers.setdefault(case, answer) != answer:
            raise AssertionError(f"Case {case} got another answer.")

    cases = [index % 100 if index % 3 == 0 else 100 + index for index in range(requests)]
    with ThreadPoolExecutor(4) as pool:
        for served in range(requests // _ROUNDS, requests + 1, requests // _ROUNDS):
            list(pool.map(ask, cases[served - requests // _ROUNDS : served]))
            yield served, int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


if __name__ == "__main__":
    for served, megabytes in soak(sys.argv[1] if sys.argv[1:] else None, int(sys.argv[2]) if sys.argv[2:] else 10_000):
        print(f"{served:,} requests: {megabytes:.0f} MB", flush=True)
