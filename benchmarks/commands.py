"""Routing on the command suites, whose tools and requests no model was trained on: python -m benchmarks.commands"""

import sys
from pathlib import Path

from needle_adapters import Needle, evaluate, read_examples
from needle_core.evaluation.report import Report
from needle_core.tools.files import read_tools

SUITES = Path(__file__).with_name("suites")

if __name__ == "__main__":
    outcomes = []
    for path in [SUITES / f"{name}.jsonl" for name in sys.argv[1:]] or sorted(SUITES.glob("*.jsonl")):
        needle = Needle(read_tools(path.with_suffix(".tools.json")), "smollm2-tools")
        outcomes += evaluate(needle, read_examples(path)).outcomes
    report = Report(outcomes)
    print(*report.failures, report, sep="\n\n")
