"""Whole processes: start-up, memory, and two of them on the same cores."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row, median_of, milliseconds
from benchmarks.workloads import REPLAYED_REQUEST, TOOLS
from needle_core.engine.hub.store import locate

_SERVE = """
import sys, time
from benchmarks.timing import peak_megabytes
from benchmarks.workloads import REPLAYED_ANSWER, REPLAYED_REQUEST, TOOLS
from needle_adapters import Needle
from benchmarks.replay import replaying
needle = Needle(TOOLS, replaying(Needle(model=sys.argv[1]).model, REPLAYED_ANSWER))
needle(REPLAYED_REQUEST)
started = time.perf_counter()
for _ in range(100):
    needle(REPLAYED_REQUEST)
print(10 * (time.perf_counter() - started), peak_megabytes())
"""
_EMBED = """
from benchmarks.timing import milliseconds, peak_megabytes
from benchmarks.workloads import prose
from needle_adapters import Embedder
embedder, text = Embedder(), (prose(2000) * 200)[:2_000_000]
embedder.embed([text[:20_000]])
short = peak_megabytes()
print(short, milliseconds(lambda: embedder.embed([text])), peak_megabytes())
"""


def process_rows(needle3: Path, folder: Path) -> Iterator[Row]:
    command = str(Path(sys.executable).with_name("needle-adapters"))
    (folder / "tools.json").write_text(json.dumps(TOOLS))

    def run(*arguments: object, **variables: str) -> None:
        subprocess.run(list(map(str, arguments)), env=os.environ | variables, capture_output=True, check=True)

    def call(model: object, **variables: str) -> None:
        arguments = "--tools", folder / "tools.json", "--model", model, "--max-tokens", 42
        run(command, "call", REPLAYED_REQUEST, *arguments, **variables)

    yield Row("`import needle_adapters`", median_of(lambda: run(sys.executable, "-c", "import needle_adapters")))
    yield Row("`needle-adapters --help`", median_of(lambda: run(command, "--help")))
    yield Row("`needle-adapters call`, Needle 3", median_of(lambda: call(needle3), 3))
    yield Row("`needle-adapters call`, `smollm2-tools`", median_of(lambda: call("smollm2-tools"), 3))
    yield Row("Of that, checking the cached model", median_of(lambda: locate("smollm2-tools"), 3))
    yield Row("The first run ever, Needle 3", milliseconds(lambda: call(needle3, NEEDLE_CACHE=str(folder / "cache"))))

    def serve(copies: int) -> list[float]:
        started = [
            subprocess.Popen([sys.executable, "-c", _SERVE, needle3], stdout=subprocess.PIPE) for _ in range(copies)
        ]
        return max([float(figure) for figure in process.communicate()[0].split()] for process in started)

    if sys.platform == "linux":
        alone, megabytes = serve(1)
        yield Row("Peak memory, Needle 3, no framework", megabytes, "MB")
        yield Row("A Needle 3 request in each of two busy processes", serve(2)[0], "ms", "one process", alone)
        short, time, long = map(float, subprocess.check_output([sys.executable, "-c", _EMBED]).split())
        yield Row("Embedding a text of 2,000,000 characters", time)
        yield Row("Its peak memory", long, "MB", "20,000 characters", short, as_multiple=True)
