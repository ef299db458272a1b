"""A tuned model's own confidence and thresholds. Its base's were chosen for other weights, or on another scale."""

import math
from dataclasses import replace

from needle_core.evaluation.calibration import fit_confidence
from needle_core.evaluation.report import Report
from needle_core.gates.router import Router
from needle_core.types.calibration import Calibration

# The share of requests on which a wrong call may run unasked, and on which a wrong read-only one may.
WRONG_ACTS, WRONG_READS = 0.02, 0.05
LOWEST = 0.5  # The fitted confidence is a chance of being right, and a call that is more likely wrong never runs.
SURE = 0.9  # Where no held-out call is less sure, it stands for the least sure one.
HIGHEST = 0.99


def calibrated(held: Report, prior: Calibration) -> Calibration:
    """Fit the confidence to the held-out answers, starting from the base model's, and then the thresholds."""
    fitted = fit_confidence(held.outcomes, prior)
    report = judged(held, fitted)
    execute_from, read_from = _threshold(report, WRONG_ACTS), _threshold(report, WRONG_READS)
    method = fitted.method | {"wrong_executions": WRONG_ACTS}
    floor = min(fitted.floor, read_from)
    return replace(fitted, execute_from=execute_from, read_from=read_from, floor=floor, method=method)


def judged(report: Report, calibration: Calibration) -> Report:
    router = Router(calibration=calibration)
    return Report([replace(outcome, decision=router.judge(outcome.proposal)) for outcome in report.outcomes])


def _threshold(report: Report, wrong_share: float) -> float:
    """Go down the held-out calls while few are wrong, both by their labels and by their own confidence.

    It stops at the last of them, since nothing is known of calls that are less sure than any that was seen.
    """
    allowed, threshold = wrong_share * len(report.outcomes), HIGHEST if report.curve else SURE
    expected, counted = 0.0, 0
    for point in report.curve:
        expected, counted = expected + (1 - point.threshold) * (point.error.whole - counted), point.error.whole
        if max(point.error.part, expected) > allowed:
            return max(min(threshold, HIGHEST), LOWEST)
        threshold = math.floor(100 * point.threshold) / 100
    return max(min(threshold, SURE), LOWEST)
