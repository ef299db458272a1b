"""Scoring, reports, and calibrations."""

import json
from dataclasses import replace
from random import Random
from xml.etree import ElementTree

import pytest

from benchmarks.replay import replaying
from needle_core.agent.needle import Needle
from needle_core.evaluation import scoring
from needle_core.evaluation.calibration import fit_confidence, meet_target, upper_bound
from needle_core.evaluation.examples import Example
from needle_core.evaluation.plot import svg_plot, text_plot
from needle_core.evaluation.report import Outcome, Report, evaluate
from needle_core.gates.confidence import load_calibration, save_calibration
from needle_core.gates.router import Router
from needle_core.models.loading import load_model
from needle_core.types.calibration import Calibration
from needle_core.types.conversation import Call, Conversation
from needle_core.types.errors import InputError, NoThresholdError
from tests.gates.scripted import TOOLS, calls, propose

PAY = "pay(payee='Bob', amount=20)"


def example(wanted, request="", accept=None):
    return Example((), Conversation(request), tuple(calls(wanted)), accept=accept and tuple(calls(accept)))


def outcome(request, answer, wanted, router=None, **fields):
    proposal = propose(request, answer, **fields)
    return Outcome(example(wanted, request), proposal, (router or Router()).judge(proposal))


@pytest.mark.parametrize(
    ("given", "wanted", "is_right"),
    [
        ("pay(payee='bob', amount=20.0)", PAY, True),
        (f"pause_music(); {PAY}", f"{PAY}; pause_music()", True),
        ("get_weather(city='Oslo', unit='celsius')", "get_weather(city='Oslo')", True),
        ("", "pay(payee='Bob', amount=None)", True),
        (f"{PAY}; {PAY}", PAY, False),
        ("pay(payee='Bob', amount=True)", "pay(payee='Bob', amount=1)", False),
        ("get_weather(city='Oslo', unit='fahrenheit')", "get_weather(city='Oslo')", False),
        ("", PAY, False),
    ],
)
def test_exact_match(given, wanted, is_right):
    assert scoring.is_right(calls(given), example(wanted), TOOLS) is is_right


@pytest.mark.parametrize(
    ("given", "accept", "is_right"),
    [
        ("f(city='new-york, NY')", "f(city=['New York NY'], unit=['', 'c'])", True),
        ("f(city='Oslo')", "f(city=['Oslo'], unit=['c'])", False),
        ("f(city='Oslo', extra=1)", "f(city=['Oslo'])", False),
        ("f(box={'min': 1})", "f(box=[{'min': [1, 2], 'max': ['']}])", True),
        ("f(items=[2, 1])", "f(items=[[1, 2]])", False),
        ("f(a=1); f(a=2)", "f(a=[1, 2]); f(a=[1])", True),
        ("f(a=2); f(a=2)", "f(a=[1, 2]); f(a=[1])", False),
    ],
)
def test_accepted_values(given, accept, is_right):
    assert scoring.is_right(calls(given), example("", accept=accept), ()) is is_right


def test_field_f1_and_auroc():
    counts = scoring.count_fields(
        calls("add_items(items=['a', 'b'])"), example("add_items(items=['b', 'c', 'd'])"), TOOLS
    )
    assert (counts, scoring.micro_f1([counts])) == ((1, 2, 3), 0.4)
    assert scoring.auroc([0.9, 0.5, 0.5, 0.1], [True, True, False, False]) == 0.875
    assert scoring.auroc([0.9], [True]) is None


def test_the_report_counts_each_gate_apart():
    report = Report(
        [
            outcome("pay Bob 20", PAY, PAY, confidence=0.9),
            outcome("pay Bob 20", PAY, PAY, confidence=0.2),
            outcome("pay Bob 20", PAY, PAY, Router(always_confirm={"pay"})),
            outcome("Bob, 20", PAY, "", confidence=0.5),
            outcome("don't pay Bob 20", PAY, ""),
            outcome("pay Bob 20", "", PAY, ended="truncated"),
        ]
    )
    assert (report.well_formed, report.accuracy, report.held_back, report.stopped) == ((5, 6), (3, 6), (1, 3), (1, 2))
    assert (report.right_executions, report.wrong_executions, report.error) == ((1, 4), (1, 6), (1, 2))
    assert [(point.threshold, point.error) for point in report.curve] == [(0.9, (0, 1)), (0.5, (1, 2)), (0.2, (1, 3))]
    assert len(report.failures) == 4
    assert "Bob, 20" in str(report.failures[0])
    assert "to confirm                       1" in str(report)
    assert text_plot(report.curve).count("*") == 3
    line = ElementTree.fromstring(svg_plot(report.curve)).find("{*}polyline")
    assert line.get("points") == "140.0,280.0 220.0,40.0 300.0,120.0"


def test_evaluate_runs_a_model_and_no_hook(needle3_path):
    answer = '<think>\nok\n</think>\n<tool_call>[{"name":"lock_door","arguments":{"door":"shed"}}]</tool_call>'
    needle = Needle(TOOLS[4:6], model=replaying(load_model(needle3_path), answer))
    rows = [example("lock_door(door='shed')", "lock the shed"), example("lock_door(door='gate')", "lock the gate")]
    report = evaluate(needle, rows, Router(always_confirm={"lock_door"}, confirm=lambda decision: 1 / 0))
    assert [each.is_right for each in report.outcomes] == [True, False]
    with pytest.raises(InputError, match="no tools"):
        evaluate(Needle(model=needle3_path), rows)


def simulated(count, chance, seed=0):
    """Outcomes whose chance of being right is a function of their confidence."""
    rng, base = Random(seed), outcome("pay Bob 20", PAY, PAY)
    outcomes = []
    for _ in range(count):
        own = rng.random()
        signals = base.proposal.signals | {"own": own, "value": own}
        proposal = replace(base.proposal, confidence=own, signals=signals)
        wanted = (Call("pay", {"payee": "Bob", "amount": 20}),) if rng.random() < chance(own) else ()
        outcomes.append(Outcome(replace(base.example, calls=wanted), proposal, Router().judge(proposal)))
    return Report(outcomes)


def test_the_bound_is_clopper_pearsons():
    assert upper_bound(0, 100, 0.05) == pytest.approx(1 - 0.05 ** (1 / 100))
    assert upper_bound(5, 100, 0.025) == pytest.approx(0.11283, abs=1e-5)
    assert upper_bound(3, 3, 0.05) == pytest.approx(1)


def test_a_saved_threshold_meets_its_target_and_is_bound_to_its_model(tmp_path):
    calibration = meet_target(simulated(600, lambda own: 0.99 if own > 0.5 else 0.3), 0.05)
    assert 0.45 < calibration.execute_from < 0.75
    assert calibration.method["error_bound"] <= 0.05
    save_calibration(calibration, tmp_path / "calibration.json")
    router = Router(calibration=tmp_path / "calibration.json")
    assert [router.decide(propose("pay Bob 20", PAY, confidence=own)).action for own in (0.4, 0.8)] == [
        "confirm",
        "execute",
    ]
    with pytest.raises(InputError, match="other weights"):
        router.decide(replace(propose("pay Bob 20", PAY), digest="another"))


@pytest.mark.parametrize(("count", "chance"), [(300, 0.8), (40, 1.0), (0, 1.0)])
def test_no_threshold_is_claimed_without_the_evidence(count, chance):
    with pytest.raises(NoThresholdError, match="No threshold meets"):
        meet_target(simulated(count, lambda own: chance), 0.05)


def test_a_fitted_confidence_follows_the_informative_signal():
    outcomes = simulated(600, lambda own: own).outcomes
    fitted = fit_confidence(outcomes)
    low, middle, high = (
        fitted.confidence(outcomes[0].proposal.signals | {"value": value}) for value in (0.1, 0.5, 0.9)
    )
    assert (low, middle, high) == pytest.approx((0.1, 0.5, 0.9), abs=0.1)
    nudged = fit_confidence(simulated(5, lambda own: 1).outcomes, prior=fitted)
    assert nudged.call_weights["value"] == pytest.approx(fitted.call_weights["value"], abs=0.5)
    assert "value" not in fit_confidence(simulated(600, lambda own: 1 - own).outcomes).call_weights


@pytest.mark.parametrize(
    "change", [{"format": 3}, {"digest": ""}, {"floor": 0.9}, {"call_weights": {"bias": "x"}}, {"x": 1}]
)
def test_a_bad_calibration_file_is_refused(change, tmp_path):
    path = tmp_path / "calibration.json"
    save_calibration(Calibration("model", "digest"), path)
    path.write_text("\ufeff" + path.read_text())
    assert load_calibration(path) == Calibration("model", "digest")
    path.write_text(json.dumps(json.loads(path.read_text("utf-8-sig")) | change))
    with pytest.raises(InputError, match="not a usable calibration"):
        Router(calibration=path)
