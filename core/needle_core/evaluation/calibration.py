"""Fitting a confidence to labelled outcomes, and finding a threshold whose error rate has a stated bound."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from needle_core.evaluation.report import Outcome, Report
from needle_core.gates.router import Router
from needle_core.gates.signals import CALL_SIGNS, REFUSAL_SIGNS
from needle_core.types.calibration import SIGNALS, Calibration
from needle_core.types.errors import InputError, NoThresholdError

CANDIDATES = 10
LEAST_THRESHOLD = 0.5  # A call that is more likely wrong than right never runs unasked.
PENALTY = 8.0  # On the weights of standardised signals.
UNCALIBRATED = {"bias": 0.0, "own_odds": 1.0}  # What a calibration without weights amounts to.


def fit_confidence(outcomes: Sequence[Outcome], prior: Calibration | None = None) -> Calibration:
    """Fit one logistic model to the proposals with calls and one to those without, for the model that made them.

    Few examples move the weights little from the prior's, such as a base model's, whose thresholds are kept.
    """
    if not outcomes:
        raise InputError("There are no examples to fit a calibration to.")
    prior = prior or Calibration(execute_from=0.5)
    calls, refusals = ([each for each in outcomes if bool(each.proposal.calls) == kind] for kind in (True, False))
    return replace(
        prior,
        model=outcomes[0].proposal.model,
        digest=outcomes[0].proposal.digest,
        call_weights=_fit(calls, CALL_SIGNS, prior.call_weights or UNCALIBRATED),
        refusal_weights=_fit(refusals, REFUSAL_SIGNS, prior.refusal_weights or UNCALIBRATED),
        method={"fitted_to": len(outcomes)},
        signals=SIGNALS,
    )


def with_thresholds(calibration: Calibration, outcomes: Sequence[Outcome], wrong_share: float) -> Calibration:
    """Choose the lowest threshold at which wrong calls execute on at most this share of the requests.

    A wrong look-up costs only time, so tools that are declared read-only run from half the odds of it.
    """
    router = Router(calibration=calibration, allow_destructive=True)
    curve = Report(outcomes).judged_by(router).curve
    allowed = [point.threshold for point in curve if point.error.part <= wrong_share * len(outcomes)]
    execute_from = max(math.ceil(100 * min(allowed, default=1.0)) / 100, LEAST_THRESHOLD)
    method = calibration.method | {"wrong_executions": wrong_share}
    return replace(
        calibration, execute_from=execute_from, read_from=round(execute_from / (2 - execute_from), 2), method=method
    )


def meet_target(report: Report, target: float, certainty: float = 0.95, base: Calibration | None = None) -> Calibration:
    """Find the lowest threshold at which, with this certainty, at most `target` of executed requests are wrong.

    Ten thresholds are chosen without looking at the labels, and each gets a Clopper-Pearson bound at a tenth of the
    risk, so the bound holds for whichever is picked. It assumes that later requests are drawn like these, and that
    the confidence was not fitted to them. `base` is the router's calibration, if the report was made with one.

    Raises:
        NoThresholdError: If no threshold meets the target.
    """
    if not (0 < target < 1 and 0 < certainty < 1):
        raise InputError(f"The target error and the certainty must be between 0 and 1, not {target} and {certainty}.")
    curve, risk = report.curve, (1 - certainty) / CANDIDATES
    if not curve:
        raise NoThresholdError("No threshold meets the target: no call with a confidence passed the other checks.")
    sizes = (curve[-1].error.whole * step / CANDIDATES for step in range(CANDIDATES, 0, -1))
    candidates = [next(point for point in curve if point.error.whole >= size) for size in sizes]
    bounds = [upper_bound(*point.error, risk) for point in candidates]
    for point, bound in zip(candidates, bounds, strict=True):
        if bound <= target:
            base = base or report.outcomes[0].proposal.calibration or Calibration()
            method = {
                "target_error": target,
                "certainty": certainty,
                "error_bound": round(bound, 4),
                "wrong": point.error.part,
                "executed": point.error.whole,
                "examples": len(report.outcomes),
                "bound": f"Clopper-Pearson, Bonferroni-corrected over {CANDIDATES} thresholds",
            }
            return replace(
                base,
                execute_from=point.threshold,
                read_from=None,
                floor=min(base.floor, point.threshold),
                method=method,
            )
    needed = math.ceil(math.log(risk) / math.log(1 - target))
    raise NoThresholdError(
        f"No threshold meets an error rate of {target:.1%} with {certainty:.0%} certainty: the best bound is "
        f"{min(bounds):.1%}. Even with no error at all, it takes {needed} executed examples."
    )


def upper_bound(wrong: int, count: int, risk: float) -> float:
    """The highest error rate under which so few errors would still have a chance of `risk`."""
    errors = np.arange(wrong + 1)
    ways = np.array([math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1) for k in errors])
    low, high = 0.0, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        chance = np.exp(ways + errors * math.log(rate) + (count - errors) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > risk else (low, rate)
    return high


def _fit(outcomes: Sequence[Outcome], signs: dict[str, int], prior: dict[str, float]) -> dict[str, float]:
    """Leave out a signal whose weight points the wrong way: that is a quirk of the sample, and would not hold."""
    weights = _logistic(outcomes, list(signs), prior)
    kept = {name: sign for name, sign in signs.items() if sign * weights.get(name, 0.0) >= 0}
    return weights if kept == signs or not outcomes else _fit(outcomes, kept, prior)


def _logistic(outcomes: Sequence[Outcome], signals: list[str], prior: dict[str, float]) -> dict[str, float]:
    """Ridge logistic regression by Newton's method, shrunk towards the prior's weights."""
    if not outcomes:
        return prior
    values = np.array([[each.proposal.signals.get(name, 0.0) for name in signals] for each in outcomes], dtype=float)
    labels = np.array([outcome.is_right for outcome in outcomes], dtype=float)
    start = np.array([prior.get(name, 0.0) for name in signals])
    offset = values @ start + prior.get("bias", 0.0)
    mean, spread = values.mean(axis=0), np.maximum(values.std(axis=0), 0.3)
    inputs = np.column_stack([(values - mean) / spread, np.ones(len(outcomes))])
    penalty = np.diag([PENALTY] * len(signals) + [0.5])
    weights = np.zeros(inputs.shape[1])
    for _ in range(200):
        chances = 0.5 + 0.5 * np.tanh((offset + inputs @ weights) / 2)
        curvature = (inputs.T * (chances * (1 - chances))) @ inputs + penalty
        step = np.linalg.solve(curvature, inputs.T @ (labels - chances) - penalty @ weights)
        weights += step / max(1.0, np.abs(step).max())  # A full step can overshoot when the prior is far off.
    slopes = weights[:-1] / spread
    fitted = {"bias": prior.get("bias", 0.0) + weights[-1] - slopes @ mean}
    fitted |= dict(zip(signals, start + slopes, strict=True))
    return {name: round(float(weight), 4) for name, weight in fitted.items() if name == "bias" or abs(weight) > 1e-4}
