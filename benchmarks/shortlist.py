"""How often the shortlist holds every tool that a request needs, with all the tools of a file pooled.

python -m benchmarks.shortlist EXAMPLES.jsonl
"""

import sys
from pathlib import Path

from needle_core.decoding.answering import SHORTLIST
from needle_core.decoding.shortlist import Catalogue
from needle_core.evaluation.examples import read_examples
from needle_core.tools.definitions import as_tools


def main(path: Path) -> None:
    examples = [example for example in read_examples(path) if example.calls]
    offered = [(tool, example) for example in examples for tool in as_tools(example.tools)]
    # Where a name has several definitions, keep one that is called.
    offered.sort(key=lambda pair: any(call.name == pair[0].name for call in pair[1].calls))
    tools = tuple({tool.name: tool for tool, _ in offered}.values())
    catalogue = Catalogue(tools, "minilm", None, "cpu")
    for count in sorted(set(SHORTLIST.values())):
        rankings = catalogue.rank([example.conversation for example in examples], count)
        found = sum(
            {call.name for call in example.calls} <= {tool.name for tool in ranking.tools}
            for example, ranking in zip(examples, rankings, strict=True)
        )
        print(f"{count} of {len(tools)} tools: {found / len(examples):.1%} of {len(examples)} requests")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
