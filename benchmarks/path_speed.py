"""The same prefill on each set of instructions that this processor has, each in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row, median_of
from needle_core.engine.native.cpu import available_paths
from needle_core.engine.runtime import Feed
from needle_core.models.loading import load_model

_TOKENS = range(300, 556)


def path_rows(needle3: Path) -> Iterator[Row]:
    command = [sys.executable, "-m", __name__, needle3]
    times = {
        path: float(subprocess.check_output(command, env=os.environ | {"NEEDLE_CPU": path}))
        for path in available_paths()
    }
    fastest = next(iter(times))
    for path, time in times.items():
        row = Row(f"Needle 3, prefill of {len(_TOKENS)} tokens, `{path}`", time, "ms/token", as_multiple=True)
        yield row if path == fastest else row._replace(peer=f"`{fastest}`", theirs=times[fastest])


if __name__ == "__main__":
    runtime = load_model(sys.argv[1]).runtime
    print(median_of(lambda: runtime.extend([Feed(runtime.start(), _TOKENS)]), 5) / len(_TOKENS))
