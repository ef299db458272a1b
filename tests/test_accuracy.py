"""A floor under the shipped model, so that a change to a prompt or a gate cannot silently lose ground."""

from benchmarks import commands, recorded_answers
from needle_adapters import Needle


def test_commands_run():
    report = recorded_answers.report(Needle(model="smollm2-tools"), commands.examples(*commands.DEVELOPMENT)[::2])
    assert report.right_executions.rate >= 0.85
    assert report.wrong_executions.rate <= 0.025


def test_hard_requests_do_not_run_wrongly():
    examples = recorded_answers.examples_in(commands.SUITES.with_name("hard_suites"))[::9]
    report = recorded_answers.report(Needle(model="smollm2-tools"), examples)
    assert report.right_executions.rate >= 0.55
    assert report.wrong_executions.rate <= 0.04
