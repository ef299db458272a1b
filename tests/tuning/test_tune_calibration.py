import math

import pytest

from needle_adapters import Call, Proposal, Router
from needle_core.evaluation.examples import Example
from needle_core.evaluation.report import Outcome, Report
from needle_core.tuning.tune_calibration import calibrated
from needle_core.types.calibration import Calibration
from needle_core.types.conversation import Conversation
from needle_core.types.tool import Tool

FOR_A_HEAD = Calibration(execute_from=0.3)


def held(*groups):
    """Each group is a confidence, and how many calls at it are right and wrong."""
    outcomes = []
    for confidence, right, wrong in groups:
        signals = {"calls": 1, "own": confidence, "own_odds": math.log(confidence / (1 - confidence))}
        proposal = Proposal([Call("ring")], confidence, signals=signals, tools=(Tool("ring"),))
        for label in [(Call("ring"),)] * right + [()] * wrong:
            outcomes.append(Outcome(Example((), Conversation("ring"), label), proposal, Router().judge(proposal)))
    return Report(outcomes)


def test_a_threshold_meant_for_a_confidence_head_is_not_inherited():
    report = held((0.999, 70, 0), (0.6, 8, 7), (0.4, 5, 10))
    after = report.judged_by(Router(calibration=calibrated(report, FOR_A_HEAD)))
    assert (report.wrong_executions.part, after.wrong_executions.part, after.right_executions.part) == (17, 0, 70)


@pytest.mark.parametrize(
    ("groups", "execute_from"),
    [([(0.999, 50, 0)], 0.9), ([(0.93, 50, 0)], 0.9), ([(0.999, 25, 25)], 0.99), ([(0.999, 400, 0), (0.3, 1, 2)], 0.5)],
    ids=["no less sure call was seen", "less sure, but right", "sure and wrong", "never when more likely wrong"],
)
def test_the_threshold_stays_within_what_the_examples_show(groups, execute_from):
    assert calibrated(held(*groups), FOR_A_HEAD).execute_from == execute_from
