"""A model's raw answers, kept on disk so that gates and calibrations can be scored again without running it."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from needle_core.decoding.answering import MAX_TOKENS, Options, answer_all
from needle_core.decoding.sampling import Sampling
from needle_core.evaluation.examples import Example
from needle_core.evaluation.report import Outcome, Report
from needle_core.gates.review import review
from needle_core.gates.router import Router
from needle_core.models.model import Model
from needle_core.text.system_text import split_date
from needle_core.tools.definitions import as_tools
from needle_core.types.answer import Answer, Choice, ClauseMatch
from needle_core.types.conversation import Call

# For rows that give no date, so that the figures do not change from day to day.
DATE_FACT = "date: 2026-10-12 Mon"


def report(
    model: Model,
    examples: Sequence[Example],
    store: Path,
    threads: int | None = None,
    seconds: list[float] | None = None,
) -> Report:
    """Do what `Needle.propose` and a default `Router` do, decoding only the examples that `store` lacks.

    Only first answers are scored: `Needle` also asks again when the system text has overridden the request.
    Answers are kept by the model's digest. Empty the folder after a change to prompts, shortlist or decoding.
    `seconds` gets the CPU time that the gates took for each example.
    """
    store.mkdir(parents=True, exist_ok=True)
    path = store / f"{model.digest[:16]}.jsonl"
    known = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}
    options = Options("auto", True, Sampling(0, None, None, None), MAX_TOKENS, threads, "cpu")
    outcomes = []
    for example in tqdm(examples, leave=False, disable=None):
        conversation, tools = example.conversation, as_tools(example.tools)
        if split_date(conversation.system)[0] is None:
            conversation = replace(conversation, system=f"{DATE_FACT}; {conversation.system}".removesuffix("; "))
        key = hashlib.sha256(repr((conversation, example.tools)).encode()).hexdigest()
        if key not in known:
            known[key] = asdict(answer_all(model, [conversation], tools, options)[0])
            with path.open("a") as file:
                file.write(json.dumps([key, known[key]]) + "\n")
        answer, start = _answer(known[key]), time.thread_time()
        proposal = review(answer, conversation, tools, model)
        outcomes.append(Outcome(example, proposal, Router().judge(proposal)))
        if seconds is not None:
            seconds.append(time.thread_time() - start)
    return Report(outcomes)


def _answer(fields: dict[str, Any]) -> Answer:
    return replace(
        Answer(**{name: fields[name] for name in vars(Answer())}),
        calls=tuple(Call(**call) for call in fields["calls"]),
        choices=tuple(Choice(**choice | {"path": tuple(choice["path"])}) for choice in fields["choices"]),
        clause_matches=tuple(ClauseMatch(**match) for match in fields["clause_matches"]),
    )
