"""Preparing a device to work offline, and checking what it has."""

import os
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from needle_core.engine.files import cache_folder, sha256
from needle_core.engine.hub import downloads
from needle_core.engine.hub.refusals import ask_afresh
from needle_core.engine.hub.store import cached_path, is_sound, locate, pinned_name
from needle_core.engine.native import library
from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.team import thread_count
from needle_core.models.embedder import Embedder
from needle_core.models.known_answers import compare_with_recorded
from needle_core.models.loading import default_name, load_model
from needle_core.types.errors import InputError

# What the makers' engine 3.2.0 gives on the published file, as recorded by the go-whistle and needle-rs projects.
RECORDED_TOKENS = {
    "What's the weather in Paris?": [670, 8121, 8100, 309, 3405, 324, 3154, 320, 8142],
    '{"name":"get_weather","arguments":{"city":"Paris"}}': [
        316, 379, 300, 676, 8122, 5073, 301, 612, 327, 8105, 529, 300, 6680, 320, 2501,
    ],
    "<|im_start|>user\n<tools>[]</tools>\nhi<|im_end|>\n<|im_start|>assistant\n": [
        4, 410, 38, 8, 3331, 9, 38, 7383, 5, 38, 4, 421, 38,
    ],
}  # fmt: skip
RECORDED_EMBEDDINGS = {
    "set a timer for 10 minutes": [0.004370, -0.000088, -0.000218, 0.003363],
    "turn off the kitchen lights": [0.007773, 0.000022, -0.008509, -0.001146],
}
# Other runtimes reach a cosine of 0.998 to the engine's 3,072 values, which is about this much for each.
EMBEDDING_TOLERANCE = 1e-3


class Check(NamedTuple):
    subject: str
    outcome: str
    passed: bool | None = None  # None where there is nothing to compare.

    def __str__(self) -> str:
        verdict = {True: " (ok)", False: " (FAILED)", None: ""}[self.passed]
        return f"{self.subject}: {self.outcome}{verdict}"


def fetch(models: Sequence[str] = ()) -> Iterator[tuple[str, Path]]:
    """Cache the kernels, the models (or the default one) and the encoder that shortlists tools."""
    library.address("lead")
    if not models and not os.environ.get("NEEDLE_MODEL"):
        ask_afresh()
    for model in dict.fromkeys([*(models or [default_name()]), "minilm"]):
        if pinned_name(model) == "needle3":
            load_model(model)  # Passes its known-answer test, or raises.
        yield model, locate(model).path


def check(archive: Path | None = None) -> Iterator[Check]:
    """Describe this installation, and compare it with the recorded figures if it has Needle 3. Uses no network."""
    if archive and not archive.is_file():
        raise InputError(f"There is no file {archive}.")
    library.address("lead")
    yield Check("CPU", f"{platform.machine()}, {host_cpu().path} kernels, {thread_count(None)} threads")
    yield Check("Cache", str(cache_folder()))
    for name in downloads.PINS:
        if not (path := cached_path(name)):
            yield Check(name, "not cached")
        elif is_sound(name):
            yield Check(name, str(path), True)
        else:
            yield Check(name, f"{path} is damaged or outdated; run `needle-adapters fetch {name}`", False)
    if archive := archive or cached_path("needle3"):
        yield from check_needle3(archive)
    else:
        yield Check("Recorded figures", "not compared, since that needs the published needle3.cact")


def check_needle3(archive: Path) -> Iterator[Check]:
    digest = sha256(archive)
    yield Check(f"SHA-256 of {archive}", digest, digest == downloads.PINS["needle3"].sha256)
    model = load_model(archive)
    comparison = compare_with_recorded(model)
    yield Check("Known answers", str(comparison), comparison.passed)
    for text, recorded in RECORDED_TOKENS.items():
        tokens = model.vocabulary.encode_markup(text)
        yield Check(f"Tokens of {text!r:.40}", str(tokens), tokens == recorded)
    vectors = Embedder(archive).embed(RECORDED_EMBEDDINGS)
    for (text, values), vector in zip(RECORDED_EMBEDDINGS.items(), vectors, strict=True):
        error = float(np.abs(vector[: len(values)] - values).max())
        yield Check(f"Embedding of {text!r}", f"off by {error:.6f}", error <= EMBEDDING_TOLERANCE)
