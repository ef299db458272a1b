"""Needle's network beside `needle-rs`, on archives with the published layouts."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import needle_rs

from benchmarks.interfaces import interfaces
from benchmarks.limits import Limits
from benchmarks.replay import replaying
from benchmarks.timing import Row, median_of
from benchmarks.workloads import REPLAYED_ANSWER, REPLAYED_REQUEST, TOOLS, prose
from needle_adapters import Needle
from needle_core.decoding.prefix_cache import PREFIXES
from needle_core.engine.formats.cact import read_archive
from needle_core.engine.networks.needle import NeedleNetwork
from needle_core.types.conversation import Conversation

_CATALOGUE = json.dumps(TOOLS, separators=(",", ":"))
_DECODED = 128


def network_rows(path: Path, threads: int, limits: Limits) -> Iterator[Row]:
    network, needle = read_archive(path).network, Needle(model=path, threads=threads)
    name = f"Needle {network.generation}"
    peer = (needle_rs.V3Engine if network.generation == 3 else needle_rs.V2Engine).load(str(path))

    def prompt(query: str) -> str:
        return f"<|im_start|>user\n<tools>{_CATALOGUE}</tools>\n{query}<|im_end|>\n<|im_start|>assistant\n"

    def length(query: str) -> int:
        return 1 + len(needle.model.vocabulary.encode_markup(prompt(query)))

    def ours(query: str, count: int) -> list[int]:
        return needle.generate(prompt(query), count)

    def theirs(query: str, count: int) -> list[int]:
        return list(peer.generate(query, _CATALOGUE, max_new_tokens=count)["token_ids"])

    def decode(generate: Callable[[str, int], list[int]], repeats: int) -> float:
        written = len(generate("hello", _DECODED))
        long, short = (median_of(lambda n=n: generate("hello", n), repeats) for n in (_DECODED, 1))
        return (long - short) / (written - 1)

    floor = limits.floor(*_products(network, length("hello") + _DECODED / 2, logits=True))
    work = f"{name}, decode after {length('hello')} tokens"
    yield Row(work, decode(ours, 9), "ms/token", "needle-rs", decode(theirs, 1), floor, headline=True)

    query = next(text for words in range(600) if length(text := prose(words)) >= 600)
    tokens = length(query)
    times = median_of(lambda: ours(query, 1)) / tokens, median_of(lambda: theirs(query, 1), 1) / tokens
    floor = limits.floor(*_products(network, tokens / 2, logits=False))
    yield Row(f"{name}, prefill of {tokens} tokens", times[0], "ms/token", "needle-rs", times[1], floor, headline=True)


def request_rows(path: Path, threads: int) -> Iterator[Row]:
    model = replaying(Needle(model=path, threads=threads).model, REPLAYED_ANSWER)
    needle, peer = Needle(TOOLS, model), needle_rs.V3Engine.load(str(path))
    proposal = needle(REPLAYED_REQUEST)
    written = proposal.output_tokens
    theirs = median_of(lambda: peer.generate(REPLAYED_REQUEST, _CATALOGUE, max_new_tokens=written), 1)
    work = f"Needle 3, request of {proposal.input_tokens} tokens and answer of {written}, nothing cached"
    yield Row(work, median_of(lambda: (PREFIXES.clear(), needle(REPLAYED_REQUEST))), "ms", "needle-rs", theirs)
    for name, ask in interfaces(model, threads).items():
        yield Row(
            f"The same with the tools cached, `{name}`",
            median_of(lambda ask=ask: ask(Conversation(REPLAYED_REQUEST)), 31),
        )
    loop = median_of(lambda: [needle(REPLAYED_REQUEST) for _ in range(64)], 3)
    yield Row(
        "Needle 3, `batch` of 64", median_of(lambda: needle.batch([REPLAYED_REQUEST] * 64), 3), "ms", "a loop", loop
    )


def _products(network: NeedleNetwork, context: float, *, logits: bool) -> tuple[float, float]:
    """Count one token's integer and float multiplications."""
    matrices = [name for name in network.shapes() if name.endswith("_proj") or name.startswith("phi_")]
    integers = sum(rows * columns for rows, columns in map(network.shapes().get, matrices + ["embedding"] * logits))
    attention = context * network.heads * (network.key_width + network.value_width)
    mlp = network.generation * 2 * network.hadamard_width**1.5
    return integers, network.layers * (attention + mlp)
