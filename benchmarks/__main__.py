"""Time every interface beside its peers, in one run."""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from llvmlite import binding

from benchmarks import chart, embedding_speed, needle_speed, overheads, process_speed, smollm_speed
from benchmarks.limits import measure_limits
from benchmarks.timing import HEADER, Row
from needle_core.engine.formats.cact import write_archive
from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.team import thread_count
from recipes import random_needle

SECTIONS = ("needle3", "needle2", "smollm2", "overheads", "growth", "minilm", "process")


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
    print(f"{binding.get_host_cpu_name()}, {host_cpu().path}, {threads} threads.")
    print(f"Each second at best: {integers} billion integer")
    print(f"or {floats} billion float multiply-adds, and {memory} GB from memory.\n\n{HEADER}")
    sections: dict[str, Callable[[], Iterator[Row]]] = {
        "needle3": lambda: chain(
            needle_speed.network_rows(archive("needle3"), threads, limits),
            needle_speed.request_rows(archive("needle3"), threads),
        ),
        "needle2": lambda: needle_speed.network_rows(archive("needle2"), threads, limits),
        "smollm2": lambda: smollm_speed.request_rows(folder, threads),
        "overheads": lambda: overheads.overhead_rows(threads),
        "growth": lambda: smollm_speed.growth_rows(threads),
        "minilm": lambda: embedding_speed.embedding_rows(threads, limits),
        "process": lambda: process_speed.process_rows(archive("needle3"), folder),
    }
    rows = []
    for row in chain.from_iterable(sections[name]() for name in options.only):
        print(row.markdown(), flush=True)
        rows.append(row)
    if options.chart:
        chart.draw(rows, options.chart)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
