"""Tunes `smollm2-tools` on 300 examples of one tool set, and scores it on phrasings that it never saw."""

import argparse
import json
import resource
import tempfile
import time
from dataclasses import asdict
from datetime import date
from pathlib import Path
from random import Random

from needle_core.agent.needle import Needle
from needle_core.evaluation.examples import read_examples
from needle_core.evaluation.report import evaluate
from needle_core.tuning.tune import tune
from recipes.smollm2_tools.expansion import Expansion, Step, ToolSet
from recipes.smollm2_tools.templates import read_toolsets

MODEL = "smollm2-tools"


def write_examples(path: Path, toolset: ToolSet, templates: list[list[Step]], count: int) -> Path:
    rng, rows = Random(0), dict[str | None, str]()
    while len(rows) < count:
        [turn] = Expansion(toolset, rng, date.today()).turns(rng.choice(templates))
        rows[turn.query] = json.dumps({"query": turn.query, "answers": [asdict(call) for call in turn.calls]})
    path.write_text("\n".join(rows.values()), encoding="utf-8")
    return path


def main(folder: Path, threads: int | None, device: str) -> None:
    [toolset], faults = read_toolsets(Path(__file__).with_name("tuning_toolset.txt"))
    assert not faults, faults
    tools, unseen_templates = list(toolset.tools.values()), toolset.dialogues[3::4]
    templates = [template for template in toolset.dialogues if template not in unseen_templates]
    examples = write_examples(folder / "examples.jsonl", toolset, templates, 300)
    unseen = read_examples(write_examples(folder / "unseen.jsonl", toolset, unseen_templates, 150))

    wall, cpu = time.perf_counter(), time.process_time()
    tuned = tune(examples, folder / "tuned", model=MODEL, tools=tools, threads=threads, device=device)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{tuned}\n{wall:.0f} s of wall time, {cpu:.0f} s of CPU time, {peak:.1f} GB at the peak")
    for model in (MODEL, tuned.path):
        print(f"\n{model} on unseen phrasings\n{evaluate(Needle(tools, model, threads=threads), unseen)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--device", default="cpu")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
