"""Labelled sets, and reports on them that reuse a model's raw answers from earlier runs."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.remembered import remembered_answers
from needle_adapters import Needle, Router, evaluate, read_examples
from needle_core.evaluation.examples import Example
from needle_core.evaluation.report import Report
from needle_core.text.system_text import split_date
from needle_core.tools.files import read_tools

# For rows that give no date, so that the figures do not change from day to day.
DATE_FACT = "date: 2026-10-12 Mon"


def examples_in(path: Path) -> list[Example]:
    """Read a file, or a folder of them. A row without tools takes those of `NAME.tools.json` beside it."""
    if path.is_dir():
        return [example for file in sorted(path.glob("*.jsonl*")) for example in examples_in(file)]
    beside = path.with_suffix(".tools.json")
    tools = read_tools(beside) if beside.exists() else ()
    specs = tuple({"name": each.name, "description": each.description, "parameters": each.parameters} for each in tools)
    return [replace(example, tools=example.tools or specs) for example in read_examples(path)]


def dated(example: Example) -> Example:
    system = example.conversation.system
    system = system if split_date(system)[0] else f"{DATE_FACT}; {system}".removesuffix("; ")
    return replace(example, conversation=replace(example.conversation, system=system))


@contextmanager
def answers_in(store: Path | None) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as scratch, remembered_answers(store or Path(scratch)):
        yield


def report(needle: Needle, examples: Sequence[Example], router: Router | None = None) -> Report:
    # Rows with the same tools share a cached prefix.
    return evaluate(needle, sorted(map(dated, examples), key=lambda example: repr(example.tools)), router)
