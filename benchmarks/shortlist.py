"""How often the shortlist holds every tool that a request needs, with all the tools of a file pooled.

python -m benchmarks.shortlist EXAMPLES.jsonl
"""

import sys
from pathlib import Path

from needle_core.decoding.shortlist import Catalogue
from needle_core.evaluation.examples import read_examples
from needle_core.models.families import NAMED
from needle_core.tools.definitions import as_tools
from needle_core.tools.descriptions import without_replaced


def main(path: Path) -> None:
    examples = [example for example in read_examples(path) if example.calls]
    offered = [(tool, example) for example in examples for tool in as_tools(example.tools)]
    # Where a name has several definitions, keep one that is called.
    offered.sort(key=lambda pair: any(call.name == pair[0].name for call in pair[1].calls))
    tools = without_replaced(tuple({tool.name: tool for tool, _ in offered}.values()))
    catalogue = Catalogue(tools, "minilm", None, "cpu")
    for count in sorted({family.shortlist for family in NAMED.values()}):
        rankings = catalogue.rank([example.conversation for example in examples], count)
        shown = [{tool.name for tool in ranking.without_hopeless().tools} for ranking in rankings]
        found = sum({call.name for call in each.calls} <= names for each, names in zip(examples, shown, strict=True))
        print(
            f"Up to {count} of {len(tools)} tools, {sum(map(len, shown)) / len(shown):.1f} on average: "
            f"{found / len(examples):.1%} of {len(examples)} requests"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
