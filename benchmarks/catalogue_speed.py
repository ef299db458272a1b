"""Requests to the tool catalogues that real projects ship, beside a toy request to five short tools."""

from collections.abc import Iterator

import numpy as np

from benchmarks import catalogues
from benchmarks.timing import Row, median_of, milliseconds
from benchmarks.workloads import REQUESTS, TOOLS
from needle_adapters import Needle, Router

_WARM_UP = "hello there"  # A catalogue's first request embeds its tools, and is timed apart.


def catalogue_rows(threads: int) -> Iterator[Row]:
    toy, router = Needle(TOOLS, "smollm2-tools", threads=threads), Router()
    plain = median_of(lambda: [router.decide(toy(request)) for request in REQUESTS], 5) / len(REQUESTS)
    firsts, times = [], {}
    for name in catalogues.PUBLISHED:
        needle = Needle(catalogues.tools(name), "smollm2-tools", threads=threads)
        firsts.append(milliseconds(lambda needle=needle: needle(_WARM_UP)))
        times[name] = [
            milliseconds(
                lambda needle=needle, each=each: router.decide(needle.propose(each.conversation, needle.tools))
            )
            for each in catalogues.examples(name)
        ]

    def row(work: str, time: float) -> Row:
        return Row(work, time, "ms", "a toy request", plain, as_multiple=True)

    every = np.concatenate([*times.values()])
    for work, sample in (
        (f"{len(every)} requests to {len(times)} catalogues", every),
        ("Kubernetes", times["kubernetes"]),
    ):
        yield row(f"{work}, median", float(np.median(sample)))
        yield row(f"{work}, 90th percentile", float(np.percentile(sample, 90)))
    yield row("A catalogue's first request, median", float(np.median(firsts)))
