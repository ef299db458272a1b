"""Running labelled examples through a model and a router, and reporting on each gate."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from needle_core.evaluation import labels, scoring
from needle_core.evaluation.examples import Example
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import Pipeline
from needle_core.tools.definitions import as_tools
from needle_core.tools.schemas import compact_json
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError, SchemaError
from needle_core.types.results import Decision, Proposal

BATCH = 16


class Share(NamedTuple):
    part: int
    whole: int

    @property
    def rate(self) -> float:
        return self.part / self.whole if self.whole else 0.0

    def __str__(self) -> str:
        return f"{self.rate:.1%} ({self.part} of {self.whole})" if self.whole else "none to count"


class Point(NamedTuple):
    """What would execute from one confidence upwards."""

    threshold: float
    coverage: float  # Of all requests.
    error: Share  # Of those that execute.


@dataclass(frozen=True)
class Outcome:
    example: Example
    proposal: Proposal
    decision: Decision

    @cached_property
    def wanted(self) -> tuple[Call, ...]:
        return scoring.wanted_calls(self.example, self.proposal.tools)

    @cached_property
    def is_right(self) -> bool:
        """Of the proposal, before routing."""
        return scoring.is_right(self.proposal.calls, self.example, self.proposal.tools)

    @property
    def executes(self) -> bool:
        return self.decision.action == "execute"

    @property
    def can_execute(self) -> bool:
        """Whether only a threshold stands in its way."""
        is_allowed = self.decision.authorisation.outcome == "pass"
        return is_allowed and not self.proposal.findings and self.decision.confidence is not None

    def __str__(self) -> str:
        conversation, decision = self.example.conversation, self.decision
        return (
            f"{self.example.place}: {conversation.request or '(after results)'!r:.200}\n"
            f"  wanted   {_calls_text(self.wanted)}\n"
            f"  proposed {_calls_text(self.proposal.calls)}\n"
            f"  {decision.action}: {decision.reason}"
        )


@dataclass(frozen=True)
class Report:
    outcomes: Sequence[Outcome]

    @property
    def accuracy(self) -> Share:
        return share_of(outcome.is_right for outcome in self.outcomes)

    @property
    def well_formed(self) -> Share:
        return share_of(outcome.decision.form.outcome == "pass" for outcome in self.outcomes)

    @property
    def wrong_executions(self) -> Share:
        """Of all requests."""
        return share_of(outcome.executes and not outcome.is_right for outcome in self.outcomes)

    @property
    def error(self) -> Share:
        """Of the requests that execute."""
        return share_of(not outcome.is_right for outcome in self.outcomes if outcome.executes)

    @property
    def right_executions(self) -> Share:
        """Of the requests that want a call."""
        return share_of(outcome.executes and outcome.is_right for outcome in self.outcomes if outcome.wanted)

    @property
    def held_back(self) -> Share:
        """Right calls that the selection gate did not pass."""
        right = (outcome for outcome in self.outcomes if outcome.is_right and outcome.wanted)
        return share_of(outcome.decision.selection.outcome != "pass" for outcome in right)

    @property
    def stopped(self) -> Share:
        """Wrong calls that the selection gate did not pass."""
        wrong = (outcome for outcome in self.outcomes if outcome.proposal.calls and not outcome.is_right)
        return share_of(outcome.decision.selection.outcome != "pass" for outcome in wrong)

    @property
    def field_f1(self) -> float | None:
        pairs = ((outcome.proposal, outcome.example) for outcome in self.outcomes)
        return scoring.micro_f1([scoring.count_fields(each.calls, example, each.tools) for each, example in pairs])

    @property
    def auroc(self) -> float | None:
        scored = [(each.decision.confidence, each.is_right) for each in self.outcomes]
        known = [(confidence, is_right) for confidence, is_right in scored if confidence is not None]
        return scoring.auroc([pair[0] for pair in known], [pair[1] for pair in known])

    @property
    def failures(self) -> list[Outcome]:
        """Wrong calls that execute come first, then other wrong answers, then right calls that were held back."""
        failed = [
            each
            for each in self.outcomes
            if not each.is_right or (each.wanted and each.decision.selection.outcome != "pass")
        ]
        return sorted(failed, key=lambda outcome: (outcome.is_right, not outcome.executes))

    @cached_property
    def curve(self) -> list[Point]:
        """Error against coverage, from the highest threshold down."""
        ranked = sorted(
            ((each.decision.confidence or 0.0, each.is_right) for each in self.outcomes if each.can_execute),
            reverse=True,
        )
        points, wrong, count = [], 0, 0
        for threshold, tied in groupby(ranked, key=lambda pair: pair[0]):
            for _, is_right in tied:
                wrong, count = wrong + (not is_right), count + 1
            points.append(Point(threshold, count / len(self.outcomes), Share(wrong, count)))
        return points

    def judged_by(self, router: Router) -> "Report":
        """Decide the same proposals again."""
        return Report([replace(each, decision=router.judge(each.proposal)) for each in self.outcomes])

    def __str__(self) -> str:
        decisions = [outcome.decision for outcome in self.outcomes]
        permissions = Counter(decision.authorisation.outcome for decision in decisions)
        findings = Counter(kind for decision in decisions for kind in {finding.kind for finding in decision.findings})
        sections: dict[str, Mapping[str, object]] = {
            "Form": {"well formed": self.well_formed},
            "Selection": {
                "right proposals": self.accuracy,
                "field F1": _figure(self.field_f1),
                "wrong calls stopped": self.stopped,
                "right calls held back": self.held_back,
                "confidence AUROC": _figure(self.auroc),
                "findings": counts_text(findings),
            },
            "Authorisation": {
                "allowed": permissions["pass"],
                "to confirm": permissions["ask"],
                "denied": permissions["fail"],
            },
            "Outcome": {
                "actions": counts_text(Counter(decision.action for decision in decisions)),
                "wanted calls executed": self.right_executions,
                "wrong executions, of requests": self.wrong_executions,
                "wrong executions, of executions": self.error,
            },
        }
        return sections_text(sections)


def evaluate(
    needle: Pipeline, examples: Sequence[Example], router: Router | None = None, progress: bool | None = None
) -> Report:
    """Propose and judge each example. Nothing runs, and no confirm hook is called.

    An example with no tools of its own gets the needle's. `progress=None` shows a bar on a terminal only.
    """
    from tqdm import tqdm

    router = router or Router()
    examples = [_checked(example, needle) for example in examples]
    outcomes = []
    with tqdm(
        total=len(examples), unit=" examples", leave=False, disable=None if progress is None else not progress
    ) as bar:
        for tools, group in groupby(examples, key=lambda example: example.tools):
            rows = list(group)
            for batch in (rows[start : start + BATCH] for start in range(0, len(rows), BATCH)):
                conversations = [
                    replace(row.conversation, system=row.conversation.system or needle.system or "") for row in batch
                ]
                try:
                    proposals = needle.propose_all(conversations, tools or needle.tools)
                except InputError as error:
                    raise InputError(f"The examples from {batch[0].place} to {batch[-1].place}: {error}") from error
                outcomes += [Outcome(row, each, router.judge(each)) for row, each in zip(batch, proposals, strict=True)]
                bar.update(len(batch))
    return Report(outcomes)


def _checked(example: Example, needle: Pipeline) -> Example:
    if not (example.tools or needle.tools):
        raise InputError(f"The example on {example.place} has no tools, and none were given.")
    try:
        return labels.checked(example, as_tools(example.tools) or needle.tools)
    except (InputError, SchemaError) as error:
        raise type(error)(f"The example on {example.place}: {error}") from error


def sections_text(sections: Mapping[str, Mapping[str, object]]) -> str:
    return "\n".join(
        "\n".join([title, *(f"  {name:<32} {value}" for name, value in rows.items())])
        for title, rows in sections.items()
        if rows
    )


def share_of(conditions: Iterable[bool]) -> Share:
    counts = Counter(conditions)
    return Share(counts[True], counts.total())


def _figure(value: float | None) -> str:
    return "none to count" if value is None else f"{value:.3f}"


def counts_text(counts: Counter) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def _calls_text(calls: Sequence[Call]) -> str:
    return "; ".join(f"{call.name}({compact_json(call.arguments)})" for call in calls) or "no call"
