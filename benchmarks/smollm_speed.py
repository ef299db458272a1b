"""Whole requests to `smollm2-tools`, beside llama.cpp."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.interfaces import interfaces
from benchmarks.llama_cpp_peer import LlamaCpp, write_gguf
from benchmarks.timing import Row, mean_over, median_of
from benchmarks.workloads import REQUESTS, TOOLS
from needle_adapters import Needle
from needle_core.decoding.prefix_cache import PREFIXES
from needle_core.types.conversation import Conversation


def request_rows(folder: Path, threads: int) -> Iterator[Row]:
    needle = Needle(TOOLS, "smollm2-tools", threads=threads)
    write_gguf(folder / "peer.gguf")
    peer = LlamaCpp(folder / "peer.gguf", needle.model, TOOLS, threads)
    right = sum(needle(request).calls == calls for request, calls in REQUESTS.items())
    label = f"llama.cpp ({sum(peer(request) == calls for request, calls in REQUESTS.items())} right to our {right})"

    # Each pass asks every request once, so that neither side has the request itself cached.
    theirs = median_of(lambda: list(map(peer, REQUESTS)), 3) / len(REQUESTS)
    for name, ask in interfaces("smollm2-tools", threads).items():
        ours = median_of(lambda ask=ask: [ask(Conversation(each)) for each in REQUESTS], 5) / len(REQUESTS)
        yield Row(f"`smollm2-tools`, tools cached, `{name}`", ours, "ms", label, theirs, headline=name == "ChatNeedle")
    ours = mean_over(lambda request: (PREFIXES.clear(), needle(request)), REQUESTS, 1)
    theirs = mean_over(lambda request: (peer.forget(), peer(request)), REQUESTS, 1)
    yield Row("`smollm2-tools`, tools not cached", ours, "ms", "llama.cpp", theirs, headline=True)

    many = [
        f"{opening}{request}"
        for opening in ("", "Hi, ", "OK, ", "Now ", "Hey, ", "Right, ", "So, ", "Next, ")
        for request in REQUESTS
    ]
    loop = median_of(lambda: list(map(needle, many)), 3)
    yield Row("`smollm2-tools`, `batch` of 64", median_of(lambda: needle.batch(many), 3), "ms", "a loop", loop)
