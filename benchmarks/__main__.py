"""Time every interface beside its peers, in one run."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path
from types import ModuleType

from llvmlite import binding

from benchmarks.limits import measure_limits
from benchmarks.timing import Across, Row
from needle_core.engine.formats.cact import write_archive
from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.team import thread_count
from recipes import random_needle

SECTIONS = ("needle3", "needle2", "smollm2", "catalogues", "features", "overheads", "minilm", "process", "paths")


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--needle3", type=Path, help="an archive (default: random weights in the published layout)")
    parser.add_argument("--needle2", type=Path, help="the same for Needle 2")
    parser.add_argument("--chart", type=Path, help="draw the headline ratios into this file")
    options, threads = parser.parse_args(), thread_count(None)

    def archive(name: str) -> Path:
        path: Path = getattr(options, name) or folder / f"{name}.cact"
        if not getattr(options, name) and not path.exists():
            pieces = random_needle.piece_table(random_needle.train_sentencepiece(random_needle.toolset_lines(), 8192))
            write_archive(path, random_needle.random_archive(getattr(random_needle, name.upper()), pieces))
        return path

    limits = measure_limits(threads)
    integers, floats, memory = (f"{rate / 1e6:.0f}" for rate in limits)
    print(f"{binding.get_host_cpu_name()}, {host_cpu().path}, {threads} threads. Each second at best:")
    print(f"{integers} billion integer or {floats} billion float multiply-adds, and {memory} GB from memory.")
    sections: dict[str, Callable[[], Iterator[Row | Across]]] = {
        "needle3": lambda: chain(
            _part("needle").network_rows(archive("needle3"), threads, limits),
            _part("needle").request_rows(archive("needle3"), threads),
        ),
        "needle2": lambda: _part("needle").network_rows(archive("needle2"), threads, limits),
        "smollm2": lambda: _part("smollm").request_rows(folder, threads),
        "catalogues": lambda: _part("catalogue").catalogue_rows(threads),
        "features": lambda: _part("feature").feature_rows(folder, threads),
        "overheads": lambda: _part("overhead").overhead_rows(threads),
        "minilm": lambda: _part("embedding").embedding_rows(threads, limits),
        "process": lambda: _part("process").process_rows(archive("needle3"), folder),
        "paths": lambda: _part("path").path_rows(archive("needle3")),
    }
    rows = []
    for name in options.only:
        for index, row in enumerate(sections[name]()):
            print(f"\n{name}\n\n{row.header}\n" * (index == 0) + row.markdown(), flush=True)
            rows.append(row)
    if options.chart:
        from benchmarks.chart import draw

        draw([row for row in rows if isinstance(row, Row)], options.chart)


def _part(name: str) -> ModuleType:
    """Import a part only when it runs, so that it needs no other part's peers."""
    return import_module(f"benchmarks.{name}_speed")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
