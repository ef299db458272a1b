"""Replay the real Needle 3's published answers through the gates: python -m benchmarks.needle_recordings FOLDER

FOLDER holds `needle3_home_desk.jsonl.gz` and `needle3_repairs.jsonl.gz`: rows of examples, each with what the makers'
engine answered under `needle`. `--save` writes the shipped calibration.
"""

import argparse
import gzip
import json
import re
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from needle_adapters import Call, Needle, Router, evaluate, read_examples
from needle_core.evaluation.calibration import fit_confidence, with_thresholds
from needle_core.evaluation.report import Outcome, Report
from needle_core.gates.confidence import NEEDLE3_CALIBRATION, save_calibration
from needle_core.types.calibration import Calibration

STUDY, REPAIRS = "needle3_home_desk.jsonl.gz", "needle3_repairs.jsonl.gz"
NOW = datetime(2026, 6, 10, 14, 30)  # In every request of the study.
FOLDS = 5
WRONG_EXECUTIONS = 0.03


class StudyOutcome(Outcome):
    """Scored as the study's authors do."""

    @cached_property
    def is_right(self) -> bool:
        given, wanted = (sorted(map(self._canonical, calls)) for calls in (self.proposal.calls, self.example.calls))
        return given == wanted

    def _canonical(self, call: Call) -> str:
        fields = next(tool for tool in self.proposal.tools if tool.name == call.name).parameters["properties"]
        values = {key: field["default"] for key, field in fields.items() if "default" in field} | call.arguments
        if "date" in fields and "date" not in values:
            values["date"] = f"{NOW + timedelta(values['time'] <= f'{NOW:%H:%M}'):%Y-%m-%d}"
        if values.get("action") in ("stop", "dock"):
            del values["room"]
        for key in values.keys() & {"item", "text"}:
            text = " ".join(re.sub(r"[^\w\s]", "", values[key].lower()).split())
            values[key] = re.sub(rf"^{'((to|about) )?' * (key == 'text')}((a|an|the|some|my) )?", "", text)
        return json.dumps([call.name, values], sort_keys=True)


def rows_of(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def replay(path: Path) -> list[Outcome]:
    outcomes = []
    for example, row in zip(read_examples(path), rows_of(path), strict=True):
        said, needle = row["needle"], Needle(example.tools, "needle3", example.conversation.system)
        proposal = needle.review(row["query"], said.get("calls") or said.get("suppressed") or [], said["confidence"])
        outcomes.append((StudyOutcome if path.name == STUDY else Outcome)(example, proposal, Router().judge(proposal)))
    return outcomes


def fitted(outcomes: list[Outcome]) -> Calibration:
    return with_thresholds(fit_confidence(outcomes), outcomes, WRONG_EXECUTIONS)


def cross_validated(study: list[Outcome], others: list[Outcome]) -> list[Outcome]:
    """Decide each row with weights and thresholds that were fitted without it."""
    rests = ([each for at, each in enumerate(study) if at % FOLDS != fold] + others for fold in range(FOLDS))
    routers = [Router(calibration=fitted(rest)) for rest in rests]
    return [replace(each, decision=routers[at % FOLDS].judge(each.proposal)) for at, each in enumerate(study)]


def summary(name: str, outcomes: list[Outcome]) -> str:
    report = Report(outcomes)
    return f"{name}: right {report.accuracy}, ran {report.right_executions}, wrong {report.wrong_executions}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--save", action="store_true")
    parser.add_argument("--beside", metavar="MODEL", help="also run a model on the rows that come from no public set")
    options = parser.parse_args()
    study, repairs = replay(options.folder / STUDY), replay(options.folder / REPAIRS)
    if options.save:
        save_calibration(fitted(study + repairs), NEEDLE3_CALIBRATION)
    decided = cross_validated(study, repairs)
    print(summary("Needle 3, cross-validated", decided))
    if options.beside:
        written = [
            each for each, row in zip(decided, rows_of(options.folder / STUDY), strict=True) if ":" not in row["origin"]
        ]
        other = evaluate(Needle(model=options.beside), [each.example for each in written]).outcomes
        print(summary("Needle 3, on the model-written rows", written))
        print(summary(options.beside, [StudyOutcome(each.example, each.proposal, each.decision) for each in other]))


if __name__ == "__main__":
    main()
