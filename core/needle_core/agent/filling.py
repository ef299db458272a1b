"""Filling an output schema from a request and its results."""

from collections.abc import Iterable
from dataclasses import replace

from needle_core.agent.pending import Record
from needle_core.agent.reply import Reply
from needle_core.agent.task import Task
from needle_core.gates.router import Router
from needle_core.pipeline.extraction import refusal
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.errors import ExtractionError


def fill_schema(task: Task, pipeline: Pipeline, router: Router) -> tuple[Reply, ExtractionError | None]:
    """Return the best reading of any of the schemas, and the reason if it may not be used."""
    readings = [pipeline.read(task.document, each, task.conversation.system, **task.sampling) for each in task.schemas]
    judged = [(reading, refusal(reading, router.thresholds(reading))) for reading in readings]
    best, error = max(judged, key=lambda pair: (pair[1] is None, bool(pair[0].calls), pair[0].confidence or 0))
    evidence = [vars(each).copy() for each in best.evidence]
    reply = Reply.of(best).noting(evidence=evidence, field_confidence=dict(best.field_confidence))
    return (reply.noting(unfilled=vars(error).copy()) if error else replace(reply, calls=best.calls)), error


def unfilled_text(reasons: Iterable[str], results: str) -> str:
    return f"{results}\nThe schema could not be filled. {' '.join(dict.fromkeys(reasons))}".strip()


def extraction_error(text: str, record: Record) -> ExtractionError:
    """Return the error for a message that holds no value of its schema."""
    return ExtractionError(text, **record.get("unfilled", {}))
