"""What a journal shows: how much stayed local, why the rest did not, and what it cost."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Literal, NamedTuple

import numpy as np

from needle_core.agent.journal_reading import Entries, Entry, is_journal, parse_journal
from needle_core.evaluation import scoring
from needle_core.evaluation.examples import Example
from needle_core.evaluation.report import Share, counts_text, sections_text, share_of
from needle_core.tools.definitions import as_tools
from needle_core.tools.json_files import read_text
from needle_core.types.conversation import current_request, earlier_turns
from needle_core.types.errors import InputError

Fate = Literal["ran locally", "declined locally", "sent to the fallback", "settled by a person", "left waiting"]
LOCAL: tuple[Fate, ...] = ("ran locally", "declined locally")
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class Kept(NamedTuple):
    """The requests whose first calls would have run locally from one confidence upwards."""

    threshold: float
    requests: int  # All of the model's, kept or not.
    right: int
    wrong: int
    unchecked: int

    @property
    def share(self) -> Share:
        return Share(self.right + self.wrong + self.unchecked, self.requests)


@dataclass(frozen=True)
class JournalReport:
    entries: Entries

    @cached_property
    def requests(self) -> list[list[Entry]]:
        """Each request's steps. A later step belongs to the last request with its words and its history."""
        requests: list[list[Entry]] = []
        latest: dict[str, list[Entry]] = {}
        for entry in self.entries.steps:
            conversation = entry.conversation
            key = repr((current_request(conversation), earlier_turns(conversation)))
            if conversation.request is not None or key not in latest:
                requests.append([])
                latest[key] = requests[-1]
            latest[key].append(entry)
        return requests

    @property
    def served_locally(self) -> Share:
        return _served_locally(self.requests)

    @property
    def labelled(self) -> Share:
        return share_of(any(step.label is not None for step in steps) for steps in self.requests)

    @cached_property
    def kept(self) -> list[Kept]:
        """For the model that answered last, since one model's confidence is not another's."""
        asked = [steps[0] for steps in self.requests if steps[0].proposed is not None]
        own = [entry for entry in asked if entry.digest == asked[-1].digest]
        scored = [(entry.confidence or 0.0, _is_right(entry)) for entry in own if _turns_on_confidence(entry)]
        counts = (Counter(right for confidence, right in scored if confidence >= each) for each in THRESHOLDS)
        return [
            Kept(threshold, len(own), count[True], count[False], count[None])
            for threshold, count in zip(THRESHOLDS, counts, strict=True)
        ]

    def __str__(self) -> str:
        steps, fates = self.entries.steps, Counter(map(_fate, self.requests))
        answers = [step.fallback for step in steps if step.fallback]
        torn = self.entries.torn_lines
        return sections_text(
            {
                "Requests": {
                    "served locally": self.served_locally,
                    **{fate: Share(count, len(self.requests)) for fate, count in fates.most_common()},
                    "with a label": self.labelled,
                    **({"torn lines, skipped": ", ".join(map(str, torn[:10]))} if torn else {}),
                },
                "Served locally, by week": self._weeks(),
                "Why the fallback was asked, by tool": self._causes(),
                "Latency of a step": {
                    "local": _latency([step.seconds for step in steps if step.proposed is not None]),
                    "fallback": _latency([answer.seconds for answer in answers]),
                },
                "Cloud": {
                    "calls": len(answers),
                    "input tokens": f"{sum(answer.input_tokens for answer in answers):,}",
                    "output tokens": f"{sum(answer.output_tokens for answer in answers):,}",
                },
            }
        )

    def _weeks(self) -> dict[str, Share]:
        weeks = defaultdict(list)
        for steps in self.requests:
            weeks[f"{steps[0].time:%G-W%V}"].append(steps)
        return {week: _served_locally(weeks[week]) for week in sorted(weeks)}

    def _causes(self) -> dict[str, str]:
        """Under the tool that the request turned out to need, or else the one that was proposed."""
        causes: dict[str, Counter[str]] = defaultdict(Counter)
        for steps in self.requests:
            if first := next((step for step in steps if step.fallback), None):
                calls = first.proposed if first.label is None else first.label
                causes[calls[0].name if calls else "(no call)"][first.cause] += 1
        ranked = sorted(causes.items(), key=lambda pair: -pair[1].total())
        return {tool: f"{counts.total()} ({counts_text(counts)})" for tool, counts in ranked}


def read_journal(path: str | PathLike[str]) -> JournalReport:
    text = read_text(path)
    if text.strip() and not is_journal(text):
        raise InputError(f"{path} is not a journal. One is written by the option journal=PATH.")
    entries = parse_journal(text.split("\n"), str(path))
    if not entries.steps:
        raise InputError(f"{path} holds no requests yet.")
    return JournalReport(entries)


def _fate(steps: Sequence[Entry]) -> Fate:
    if any(step.fallback for step in steps):
        return "sent to the fallback"
    if any(step.settled is not None for step in steps):
        return "settled by a person"
    if steps[-1].action in ("confirm", "escalate") and steps[-1].cause != "no_tools":
        return "left waiting"
    return "ran locally" if any(step.action == "execute" for step in steps) else "declined locally"


def _served_locally(requests: Sequence[Sequence[Entry]]) -> Share:
    return share_of(_fate(steps) in LOCAL for steps in requests)


def _turns_on_confidence(entry: Entry) -> bool:
    """Whether nothing but a threshold decided if these calls ran."""
    is_only_unsure = entry.cause == "unsure" and not entry.findings
    return bool(entry.proposed) and entry.confidence is not None and (entry.action == "execute" or is_only_unsure)


def _is_right(entry: Entry) -> bool | None:
    if (label := entry.label) is None:
        return None
    example = Example(entry.tools, entry.conversation, label)
    return scoring.is_right(entry.proposed or (), example, as_tools(entry.tools))


def _latency(seconds: Sequence[float]) -> str:
    if not seconds:
        return "none to count"
    median, slow = 1000 * np.percentile(seconds, [50, 95])
    return f"median {median:,.0f} ms, 95th percentile {slow:,.0f} ms"
