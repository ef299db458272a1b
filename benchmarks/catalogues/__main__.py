"""Proposals and routing on tool catalogues that real projects ship."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from benchmarks.catalogues import DEVELOPMENT, FITTING, PUBLISHED, SOURCES, TEST, examples, label_errors
from needle_adapters import Needle, evaluate
from needle_core.evaluation.report import Report, share_of

GROUPS = {"development": DEVELOPMENT, "test": TEST, "all": PUBLISHED, "fitting": FITTING}
HEADER = """\
| Catalogue | Proposed right | Wanted calls executed | Executed or awaiting approval | Wrong executions |
|---|--:|--:|--:|--:|"""


def table_row(title: str, outcomes: Sequence[Any]) -> str:
    report, wanted = Report(outcomes), [each for each in outcomes if each.wanted]
    allowed = share_of(each.is_right and (each.executes or awaits_approval(each.decision)) for each in wanted)
    return f"| {title} | {report.accuracy} | {report.right_executions} | {allowed} | {report.wrong_executions} |"


def awaits_approval(decision: Any) -> bool:
    """Whether the call passed selection, and waits only because of what its tool does."""
    return decision.action == "confirm" and decision.selection.outcome == "pass"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.catalogues", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join([*SOURCES, *GROUPS])}")
    parser.add_argument("--model", default="smollm2-tools")
    parser.add_argument("--limit", type=int, help="only the first so many requests of each catalogue")
    parser.add_argument("--failures", action="store_true", help="also print the failures, except the test half's")
    parser.add_argument("--check", action="store_true", help="only validate the labels against the schemas")
    options = parser.parse_args()
    names = list(dict.fromkeys(name for each in options.names or ["all"] for name in GROUPS.get(each, [each])))
    if unknown := [name for name in names if name not in SOURCES]:
        parser.error(f"no catalogue is called {', '.join(unknown)}")
    if errors := [error for name in names for error in label_errors(name)]:
        sys.exit("\n".join(errors))
    if options.check:
        print("Every label fits its schema.")
        return

    print(HEADER)
    reports = {}
    for name in names:
        requests = examples(name)[: options.limit]
        reports[name] = evaluate(Needle(requests[0].tools, options.model), requests)
        print(table_row(name, reports[name].outcomes), flush=True)
    for title, group in GROUPS.items():
        if outcomes := [each for name in names if name in group for each in reports[name].outcomes]:
            print(table_row(f"**{title}**", outcomes))
    for name in names:
        if options.failures and name not in TEST:
            for failure in reports[name].failures:
                print(f"\n{name}, {failure}")


if __name__ == "__main__":
    main()
