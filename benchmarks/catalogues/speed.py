"""A request to a real catalogue against one to five short tools, in CPU time on one thread.

python -m benchmarks.catalogues.speed
"""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.catalogues import SOURCES, examples
from needle_adapters import Needle, read_examples
from needle_core.evaluation.examples import Example
from needle_core.tools.definitions import as_tools
from needle_core.tools.files import read_tools

TOY = Path(__file__).parents[1] / "suites" / "smart_home.jsonl"


def milliseconds(tools: Sequence[object], requests: Sequence[Example]) -> list[float]:
    """Time each request once, after one that loads the models and indexes the tools."""
    needle = Needle(tools, "smollm2-tools", threads=1)
    needle("hello")
    times = []
    for request in requests:
        start = time.process_time()
        needle.propose(request.conversation, needle.tools)
        times.append(1000 * (time.process_time() - start))
    return times


def main() -> None:
    plain = [each for each in read_examples(TOY) if len(each.calls) == 1]
    tools = as_tools(read_tools(TOY.with_suffix(".tools.json")))[:5]
    toy = np.median(milliseconds(tools, [each for each in plain if each.calls[0].name in {t.name for t in tools}]))
    times = {name: milliseconds(examples(name)[0].tools, examples(name)) for name in SOURCES}
    print(f"Five short tools: {toy:.0f} ms\n\n| Catalogue | Median, ms | 90th percentile, ms | Against short tools |")
    print("|---|--:|--:|--:|")
    for name, each in (times | {"**all**": [value for each in times.values() for value in each]}).items():
        median, slow = np.percentile(each, [50, 90])
        print(f"| {name} | {median:.0f} | {slow:.0f} | {slow / toy:.1f}x |")


if __name__ == "__main__":
    main()
