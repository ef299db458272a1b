"""Score extraction on our own documents or on files of examples, and fit its threshold to our own."""

import argparse
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from benchmarks.accuracy import percent, print_table
from benchmarks.documents import documents
from benchmarks.recorded_answers import DATE_FACT
from benchmarks.remembered import remembered_answers
from needle_adapters import Needle
from needle_core.evaluation import scoring
from needle_core.evaluation.examples import Example, read_examples
from needle_core.gates.confidence import load_calibration, save_calibration
from needle_core.pipeline.extraction import refusal
from needle_core.types.calibration import Calibration
from needle_core.types.conversation import Call
from needle_core.types.results import Proposal

# A wrong value that is used costs as much as this many right ones that are refused.
COST_OF_WRONG = 3
THRESHOLDS = [step / 20 for step in range(6, 19)]


@dataclass(frozen=True)
class Outcome:
    example: Example
    reading: Proposal

    def used(self, thresholds: Calibration | None = None) -> list[Call]:
        return [] if refusal(self.reading, thresholds) else self.reading.calls

    def verdict(self, thresholds: Calibration | None = None, field: str | None = None) -> str:
        """A refusal is right where the text holds no value of the schema."""
        calls, wanted = self.used(thresholds), self.example.calls
        if field and calls and wanted:
            calls = [Call(calls[0].name, wanted[0].arguments | {field: calls[0].arguments.get(field)})]
        if scoring.is_right(calls, self.example, self.reading.tools):
            return "right"
        return "wrong" if calls else "refused"


def row(name: str, outcomes: list[Outcome], field: str | None = None) -> list[str]:
    verdicts = [outcome.verdict(field=field) for outcome in outcomes]
    shares = [percent(verdicts.count(each) / len(verdicts)) for each in ("right", "wrong", "refused")]
    read = [[Call(each.reading.tools[0].name, each.reading.partial)] for each in outcomes]
    scores = []
    for answers in (read, [outcome.used() for outcome in outcomes]):
        pairs = zip(answers, outcomes, strict=True)
        counts = [scoring.count_fields(calls, each.example, each.reading.tools) for calls, each in pairs]
        scores.append("" if field else percent(scoring.micro_f1(counts)))
    return [f"{name}, {field} only" if field else name, str(len(outcomes)), *shares, *scores]


def best_threshold(outcomes: list[Outcome]) -> float:
    """The one that gains most, or the middle of those that gain as much."""

    def gain(threshold: float) -> int:
        verdicts = [outcome.verdict(Calibration(extract_from=threshold)) for outcome in outcomes]
        return verdicts.count("right") - COST_OF_WRONG * verdicts.count("wrong")

    gains = {threshold: gain(threshold) for threshold in THRESHOLDS}
    best = [threshold for threshold, each in gains.items() if each == max(gains.values())]
    return best[len(best) // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="examples whose first tool is the schema")
    parser.add_argument("--model", default="smollm2-tools")
    parser.add_argument("--sample", type=int, help="rows of each file (default all) or of each generated kind (20)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--field", help="also score this field alone, in the sets that have it")
    parser.add_argument("--fit", type=Path, metavar="CALIBRATION", help="write the best threshold into this file")
    parser.add_argument("--answers", type=Path, help="a folder that keeps the raw answers, to score them again")
    parser.add_argument("--failures", action="store_true", help="print what was not right")
    options = parser.parse_args()
    sets = {file.name.split(".")[0]: read_examples(file) for file in options.files}
    for name, examples in sets.items():
        sets[name] = Random(options.seed).sample(examples, min(options.sample or len(examples), len(examples)))
    needle = Needle(model=options.model, threads=1)

    def read(example: Example) -> Outcome:
        system = example.conversation.system or DATE_FACT
        return Outcome(example, needle.read(example.conversation.request or "", example.tools[0], system))

    with remembered_answers(options.answers) if options.answers else nullcontext():
        sets = sets or documents(options.sample or 20, options.seed)
        outcomes = {name: list(map(read, examples)) for name, examples in sets.items()}
    pooled = [outcome for each in outcomes.values() for outcome in each]
    if options.fit:
        calibration = replace(load_calibration(options.fit), extract_from=best_threshold(pooled))
        save_calibration(calibration, options.fit)
        print(f"extract_from is now {calibration.extract_from}")
        return
    for outcome in pooled if options.failures else ():
        if (verdict := outcome.verdict()) != "right":
            reading, text = outcome.reading, outcome.example.conversation.request
            print(f"{verdict}: {text!r}", reading.partial, refusal(reading) or reading.confidence, sep="\n  ")
    rows = [row(*named) for named in outcomes.items()]
    having = {name: each for name, each in outcomes.items() if all(options.field in _fields(one) for one in each)}
    rows += [row(name, each, options.field) for name, each in having.items()]
    header = ["Set", "Texts", "Right", "Silently wrong", "Refused", "Field F1 as read", "Field F1 as returned"]
    print_table(header, rows + [row("all", pooled)] * (not options.files))


def _fields(outcome: Outcome) -> list[str]:
    return list(outcome.reading.tools[0].parameters.get("properties", ()))


if __name__ == "__main__":
    main()
