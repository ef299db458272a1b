"""Routing on the command suites, whose tools and requests no model was trained on: python -m benchmarks.commands"""

import sys
from pathlib import Path

from benchmarks.recorded_answers import examples_in, report
from needle_adapters import Needle
from needle_core.evaluation.examples import Example

SUITES = Path(__file__).with_name("suites")
# The gates were developed, and the calibration fitted, on these. Nobody reads the failures of the others.
DEVELOPMENT = ("banking", "calendar", "email", "kitchen", "phone", "smart_home")
TEST = ("car", "helpdesk", "media", "orders", "tasks", "wearable")


def examples(*names: str) -> list[Example]:
    return [example for name in names for example in examples_in(SUITES / f"{name}.jsonl")]


if __name__ == "__main__":
    print(report(Needle(model="smollm2-tools"), examples(*sys.argv[1:] or TEST)))
