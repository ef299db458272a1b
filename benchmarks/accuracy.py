"""Print accuracy, routing and AUROC tables for sets of examples, each a file or a folder."""

import argparse
from pathlib import Path
from random import Random

from benchmarks import recorded_answers
from needle_adapters import Needle
from needle_core.evaluation import scoring
from needle_core.evaluation.report import Report
from needle_core.gates.signals import GROUPS
from needle_core.types.calibration import Calibration


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print(*(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), "", sep="\n")


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def row(name: str, report: Report) -> list[str]:
    outcomes = report.outcomes
    shares = (report.right_executions, report.wrong_executions, report.held_back)
    # DroidCall's own scoring wants the calls in order.
    exact = [
        scoring.is_right(each.proposal.calls, each.example, each.proposal.tools, name == "droidcall")
        for each in outcomes
    ]
    has_fields = all(outcome.example.accept is None for outcome in outcomes)
    return [
        name,
        str(len(outcomes)),
        percent(sum(exact) / len(exact)),
        percent(report.field_f1 if has_fields else None),
        *(percent(share.rate if share.whole else None) for share in shares),
        "" if report.auroc is None else f"{report.auroc:.3f}",
    ]


def auroc_from(report: Report, calibration: Calibration, groups: set[str]) -> str:
    """The AUROC of the shipped weights when the signals of the other groups are held at their means."""
    fixed = [name for group, names in GROUPS.items() if group not in groups for name in names if name != "calls"]
    means = {}
    for has_calls in (True, False):
        signals = [each.proposal.signals for each in report.outcomes if bool(each.proposal.calls) == has_calls]
        means[has_calls] = {name: sum(each.get(name, 0) for each in signals) / max(len(signals), 1) for name in fixed}
    scores = [
        calibration.confidence(each.proposal.signals | means[bool(each.proposal.calls)]) or 0.0
        for each in report.outcomes
    ]
    return f"{scoring.auroc(scores, [outcome.is_right for outcome in report.outcomes]) or 0:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--model", default="smollm2-tools")
    parser.add_argument("--sample", type=int, help="score at most this many random rows of each file")
    parser.add_argument("--answers", type=Path, help="a folder that keeps the raw answers, to score them again")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    needle, reports = Needle(model=options.model, threads=options.threads), {}
    with recorded_answers.answers_in(options.answers):
        for path in options.paths:
            examples = recorded_answers.examples_in(path)
            Random(0).shuffle(examples)
            reports[path.name.split(".")[0]] = recorded_answers.report(needle, examples[: options.sample])
    pooled = Report([outcome for report in reports.values() for outcome in report.outcomes])
    header = [
        "Set",
        "Rows",
        "Exact",
        "Field F1",
        "Wanted calls executed",
        "Wrong executions",
        "Right calls held back",
        "AUROC",
    ]
    print_table(header, [row(*named) for named in (*reports.items(), ("all", pooled))])

    calibration = pooled.outcomes[0].proposal.calibration
    if calibration and calibration.call_weights:
        groups = set(GROUPS)
        rows = [
            [group, *(auroc_from(pooled, calibration, kept) for kept in ({group}, groups - {group}))]
            for group in GROUPS
        ]
        print_table(["Signals", "AUROC alone", "AUROC without"], rows)
    own = [outcome.proposal.signals.get("own", 0.0) for outcome in pooled.outcomes]
    area = scoring.auroc(own, [outcome.is_right for outcome in pooled.outcomes])
    print(f"AUROC of the uncalibrated confidence: {area or 0:.3f}")


if __name__ == "__main__":
    main()
