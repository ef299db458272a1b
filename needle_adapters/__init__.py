"""Needle, the tiny tool-calling model, as a local model for LangChain and LlamaIndex."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from needle_core.tools.definitions import tool
from needle_core.types.conversation import Call, Turn
from needle_core.types.errors import (
    ExtractionError,
    InputError,
    MissingExtraError,
    ModelError,
    ModelUnavailableError,
    NeedleError,
    NoCallError,
    NoThresholdError,
    SchemaError,
    TooLongError,
)
from needle_core.types.results import Decision, Evidence, Finding, Proposal

if TYPE_CHECKING:
    from needle_core.agent.needle import Needle, Run
    from needle_core.evaluation.examples import read_examples
    from needle_core.evaluation.report import evaluate
    from needle_core.gates.router import Router
    from needle_core.models.embedder import Embedder
    from needle_core.tuning.tune import Tuned, tune

__all__ = [
    "Call",
    "Decision",
    "Embedder",
    "Evidence",
    "ExtractionError",
    "Finding",
    "InputError",
    "MissingExtraError",
    "ModelError",
    "ModelUnavailableError",
    "Needle",
    "NeedleError",
    "NoCallError",
    "NoThresholdError",
    "Proposal",
    "Router",
    "Run",
    "SchemaError",
    "TooLongError",
    "Tuned",
    "Turn",
    "evaluate",
    "read_examples",
    "tool",
    "tune",
]

# These bring numpy and more with them, so they are imported on first use.
_LAZY = {
    "evaluate": "evaluation.report",
    "read_examples": "evaluation.examples",
    "Embedder": "models.embedder",
    "Needle": "agent.needle",
    "Router": "gates.router",
    "Run": "agent.needle",
    "Tuned": "tuning.tune",
    "tune": "tuning.tune",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"needle_core.{_LAZY[name]}"), name)
    except AttributeError as error:  # `from ... import` would report it as a missing name, without its cause.
        raise ImportError(f"Could not import {name}: {error}") from error


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
