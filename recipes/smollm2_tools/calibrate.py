"""Fit the shipped calibration to tool sets and public rows that training never saw.

Run it again after any change to the adapter, the decoder or the gates' signals.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import recorded_answers
from needle_core.engine.hub.store import SHIPPED
from needle_core.evaluation.calibration import fit_confidence
from needle_core.evaluation.report import Outcome, Report
from needle_core.gates.confidence import save_calibration
from needle_core.gates.router import Router
from needle_core.models.loading import load_model
from recipes.smollm2_tools.mix import held_out

OUTPUT = SHIPPED / "calibration.json"
# The threshold is the lowest at which wrong calls execute on at most this share of the requests.
WRONG_EXECUTIONS = 0.05


def judged(report: Report, router: Router) -> Report:
    return Report([Outcome(each.example, each.proposal, router.judge(each.proposal)) for each in report.outcomes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, required=True, help="the folder of public training files")
    parser.add_argument("--count", type=int, default=1500)
    parser.add_argument("--answers", type=Path, help="a folder that keeps the raw answers, to fit to them again")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    model = load_model("smollm2-tools", threads=options.threads)
    with tempfile.TemporaryDirectory() as scratch:
        examples = held_out(options.count, public=options.public)
        report = recorded_answers.report(model, examples, options.answers or Path(scratch), options.threads)
    fitted = fit_confidence(report.outcomes)
    curve = judged(report, Router(calibration=fitted)).curve
    threshold = min(point.threshold for point in curve if point.error.part <= WRONG_EXECUTIONS * len(examples))
    method = fitted.method | {"wrong_executions": WRONG_EXECUTIONS}
    calibration = replace(fitted, execute_from=round(threshold, 2), method=method)
    save_calibration(calibration, OUTPUT)
    print(judged(report, Router(calibration=calibration)), f"Calls execute from {calibration.execute_from}.", sep="\n")


if __name__ == "__main__":
    main()
