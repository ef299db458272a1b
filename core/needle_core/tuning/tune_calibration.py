"""A tuned model's own calibration. Its base's was fitted to other weights, and knows none of its conventions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from needle_core.agent.needle import Needle
from needle_core.engine.hub.store import calibration_beside
from needle_core.evaluation.calibration import LEAST_THRESHOLD, fit_confidence
from needle_core.evaluation.examples import Example
from needle_core.evaluation.report import Report, evaluate
from needle_core.gates.confidence import save_calibration
from needle_core.gates.router import Router
from needle_core.gates.taught import learn
from needle_core.models.loading import load_model
from needle_core.tools.definitions import as_tools
from needle_core.types.calibration import Calibration

# The share of requests on which a wrong call may run unasked, and on which a wrong read-only one may.
WRONG_ACTS, WRONG_READS = 0.02, 0.05
SURE = 0.9  # Only wrong answers, and not a lack of right ones, put a threshold above this.
HIGHEST = 0.99


def calibrate(
    path: Path,
    prior: Calibration,
    trained: Sequence[Example],
    held: Sequence[Example],
    threads: int | None,
    progress: bool,
) -> tuple[Report, Calibration]:
    """Score the model at `path` with what it was taught as evidence, and save its calibration beside it."""
    model = replace(load_model(path, threads=threads), calibration_path=(file := calibration_beside(path)))
    taught = learn((example.conversation, as_tools(example.tools), example.calls) for example in trained)
    prior = replace(prior, model=model.name, digest=model.digest, taught=prior.taught | taught)
    save_calibration(prior, file)  # The gates read it from there.
    report = evaluate(Needle(model=model, threads=threads), held, progress=progress)
    save_calibration(calibration := calibrated(report, prior), file)
    return report.judged_by(Router(calibration=calibration)), calibration


def calibrated(held: Report, prior: Calibration) -> Calibration:
    """Fit the confidence to the held-out answers, starting from the base model's, and then the thresholds."""
    fitted = fit_confidence(held.outcomes, prior)
    report = held.judged_by(Router(calibration=fitted))
    execute_from, read_from = _threshold(report, WRONG_ACTS), _threshold(report, WRONG_READS)
    method = fitted.method | {"wrong_executions": WRONG_ACTS}
    floor = min(fitted.floor, read_from)
    return replace(fitted, execute_from=execute_from, read_from=read_from, floor=floor, method=method)


def _threshold(report: Report, wrong_share: float) -> float:
    """Go down the held-out calls while few are wrong, both by their labels and by their own confidence.

    It stops at the last of them, since nothing is known of calls that are less sure than any that was seen.
    """
    allowed, threshold = wrong_share * len(report.outcomes), HIGHEST if report.curve else SURE
    expected, counted = 0.0, 0
    for point in report.curve:
        expected, counted = expected + (1 - point.threshold) * (point.error.whole - counted), point.error.whole
        if point.error.part > allowed:
            return max(min(threshold, HIGHEST), LEAST_THRESHOLD)
        if expected > allowed and point.threshold < SURE:
            break
        threshold = math.floor(100 * point.threshold) / 100
    return max(min(threshold, SURE), LEAST_THRESHOLD)
