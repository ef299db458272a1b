"""Whole requests to `smollm2-tools`, beside llama.cpp and at ten times the usual size."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.interfaces import interfaces
from benchmarks.llama_cpp_peer import LlamaCpp, write_gguf
from benchmarks.timing import Row, mean_over, median_of, milliseconds
from benchmarks.workloads import REQUESTS, TOOLS, many_tools, prose
from needle_adapters import Needle, Turn
from needle_core.decoding.prefix_cache import PREFIXES


def request_rows(folder: Path, threads: int) -> Iterator[Row]:
    needle = Needle(TOOLS, "smollm2-tools", threads=threads)
    write_gguf(folder / "peer.gguf")
    peer = LlamaCpp(folder / "peer.gguf", needle.model, TOOLS, threads)
    right = sum(needle(request).calls == calls for request, calls in REQUESTS.items())
    label = f"llama.cpp ({sum(peer(request) == calls for request, calls in REQUESTS.items())} right to our {right})"

    # Each pass asks every request once, so that neither side has the request itself cached.
    theirs = median_of(lambda: list(map(peer, REQUESTS)), 3) / len(REQUESTS)
    for name, ask in interfaces("smollm2-tools", threads).items():
        ours = median_of(lambda ask=ask: list(map(ask, REQUESTS)), 5) / len(REQUESTS)
        yield Row(f"`smollm2-tools`, tools cached, `{name}`", ours, "ms", label, theirs, headline=name == "ChatNeedle")
    ours = mean_over(lambda request: (PREFIXES.clear(), needle(request)), REQUESTS, 1)
    theirs = mean_over(lambda request: (peer.forget(), peer(request)), REQUESTS, 1)
    yield Row("`smollm2-tools`, tools not cached", ours, "ms", "llama.cpp", theirs, headline=True)

    many = [
        f"{opening}{request}"
        for opening in ("", "Hi, ", "OK, ", "Now ", "Hey, ", "Right, ", "So, ", "Next, ")
        for request in REQUESTS
    ]
    loop = median_of(lambda: list(map(needle, many)), 1)
    yield Row("`smollm2-tools`, `batch` of 64", median_of(lambda: needle.batch(many), 1), "ms", "a loop", loop)


def growth_rows(threads: int) -> Iterator[Row]:
    needle, (request, calls) = Needle(TOOLS, "smollm2-tools", threads=threads), next(iter(REQUESTS.items()))

    def fresh(ask) -> float:
        """Each run gets its own wording, so that only the tools are cached."""
        seeds = iter(range(1, 99))
        return median_of(lambda: ask(next(seeds)), 3)

    for words in (30, 300):
        yield Row(f"A request of {words} words", fresh(lambda seed, n=words: needle(f"{prose(n, seed)}. {request}")))
    for count in (3, 30):

        def ask(seed: int, count: int = count) -> object:
            return needle(request, [Turn(f"{request} {prose(2, seed)}", tuple(calls), ("done",))] * count)

        yield Row(f"A history of {count} turns", fresh(ask))
    for count in (100, 1000):
        large = Needle(many_tools(count), "smollm2-tools", threads=threads)
        yield Row(f"{count:,} tools, first request", milliseconds(lambda large=large: large(request)))
        yield Row(
            f"{count:,} tools, later requests",
            median_of(lambda large=large: list(map(large, REQUESTS)), 1) / len(REQUESTS),
        )
