"""What each check, repair and cue pays: python -m benchmarks.ablation SET... [--recordings FOLDER]

Each is taken out in turn, and the first answers on which it fired are reviewed again with the default router.
"""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import needle_recordings, recorded_answers
from benchmarks.accuracy import print_table
from needle_adapters import Needle, Router
from needle_core.evaluation.report import Outcome
from needle_core.gates import review, scope
from needle_core.gates.case import Case
from needle_core.models.loading import identify

ROUTER = Router(allow_destructive=True)


@contextmanager
def watching(seen: Callable[[str, Case], None]) -> Iterator[None]:
    """Report each rule that fires, and each case under the name ""."""

    def watched(rule: Any) -> Any:
        def run(case: Case) -> list[Any]:
            seen("", case)
            if found := list(rule(case)):
                seen(rule.__name__, case)
            return found

        return run

    with patch.multiple(review, **{name: tuple(map(watched, getattr(review, name))) for name in ("CHECKS", "REPAIRS")}):
        yield


def without(name: str) -> Any:
    if name.startswith("cue "):
        return patch.object(scope, "CUES", tuple(cue for cue in scope.CUES if f"cue {cue.name}" != name))
    kept = {key: tuple(each for each in getattr(review, key) if each.__name__ != name) for key in ("CHECKS", "REPAIRS")}
    return patch.multiple(review, **kept)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--recordings", type=Path)
    parser.add_argument("--answers", type=Path, help="a folder that keeps the raw answers")
    options = parser.parse_args()
    answers, fired = {}, defaultdict(set)

    def seen(name: str, case: Case) -> None:
        key = (repr(case.sources.conversation), case.family.name, tuple(sorted(case.tools)))
        if answers.setdefault(key, case.answer) is case.answer:
            cues = [] if name else [f"cue {each.cue.name}" for each in scope.scope_of(case).stretches]
            for rule in filter(None, (name, *cues)):
                fired[rule].add(key)

    examples = [example for path in options.paths for example in recorded_answers.examples_in(path)]
    with recorded_answers.answers_in(options.answers), watching(seen):
        outcomes = list(recorded_answers.report(Needle(model="smollm2-tools"), examples).outcomes)
        for name in (needle_recordings.STUDY, needle_recordings.REPAIRS) if options.recordings else ():
            outcomes += needle_recordings.replay(options.recordings / name)
    models = {name: identify(name, None) for name in ("smollm2-tools", "needle3")}
    keyed = {
        (
            repr(each.proposal.conversation),
            models[each.proposal.model].family.name,
            tuple(sorted(tool.name for tool in each.proposal.tools)),
        ): each
        for each in outcomes
    }
    seconds = []

    def again(key: Any) -> Outcome:
        first, start = keyed[key].proposal, time.thread_time()
        proposal = review.review(answers[key], first.conversation, first.tools, models[first.model])
        decision = ROUTER.judge(proposal)
        seconds.append(time.thread_time() - start)
        return replace(keyed[key], proposal=proposal, decision=decision)

    whole = {key: again(key) for key in keyed.keys() & answers.keys()}
    print(f"{len(whole)} requests. Median time in the gates: {1000 * statistics.median(seconds):.2f} ms\n")
    rows = []
    for name in sorted({*fired, *(rule.__name__ for rule in (*review.CHECKS, *review.REPAIRS))}):
        with without(name):
            pairs = [(whole[key], again(key)) for key in fired[name] & whole.keys()]
        gains = (
            sum(
                (one.executes and one.is_right == kind) - (other.executes and other.is_right == kind)
                for one, other in pairs
            )
            for kind in (True, False)
        )
        rows.append([name, str(len(pairs)), *(f"{gain:+}" for gain in gains)])
    print_table(["Rule", "Fires", "Right executions", "Wrong executions"], rows)


if __name__ == "__main__":
    main()
