"""Fit the shipped calibration to examples that training never saw.

Run it again after any change to the adapter, the decoder or the gates' signals.
"""

import argparse
from pathlib import Path

from benchmarks import catalogues, commands, recorded_answers
from needle_adapters import Needle, Router
from needle_core.engine.hub.store import SHIPPED
from needle_core.evaluation.calibration import fit_confidence, with_thresholds
from needle_core.evaluation.examples import Example
from needle_core.evaluation.report import Report
from needle_core.gates.confidence import save_calibration
from recipes.smollm2_tools.mix import held_out

# The threshold is the lowest at which wrong calls execute on at most this share of the requests.
WRONG_EXECUTIONS = 0.02


def development_examples() -> list[Example]:
    """The benchmarks' model-written requests that are there for development."""
    folders = (commands.SUITES.with_name(name) for name in ("hard_suites", "wide_suites"))
    return [
        *commands.examples(*commands.DEVELOPMENT),
        *(example for folder in folders for example in recorded_answers.examples_in(folder)),
        *(example for name in catalogues.DEVELOPMENT | catalogues.FITTING for example in catalogues.examples(name)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, required=True, help="the folder of public training files")
    parser.add_argument("--count", type=int, default=500, help="how many of the recipe's held-out examples to add")
    parser.add_argument("--answers", type=Path, help="a folder that keeps the raw answers, to fit to them again")
    options = parser.parse_args()
    examples = development_examples() + held_out(options.count, public=options.public)
    with recorded_answers.answers_in(options.answers):
        outcomes = recorded_answers.report(Needle(model="smollm2-tools"), examples).outcomes
    # The recipe's labels leave out a device's domain, which a repair adds. Such a call is not wrong.
    outcomes = [each for each in outcomes if all(repair.argument != "domain" for repair in each.proposal.repairs)]
    calibration = with_thresholds(fit_confidence(outcomes), outcomes, WRONG_EXECUTIONS)
    save_calibration(calibration, SHIPPED / "calibration.json")
    print(Report(outcomes).judged_by(Router(calibration=calibration)))
    print(f"Calls execute from {calibration.execute_from}, and look-ups from {calibration.read_from}.")


if __name__ == "__main__":
    main()
