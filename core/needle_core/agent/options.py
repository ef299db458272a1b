"""The options that both frameworks' classes take."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from needle_core.agent.journal import Journal
from needle_core.models.families import NAMED, NEEDLE3
from needle_core.models.model import Model
from needle_core.tools.signatures import describe
from needle_core.types.errors import InputError

ModelSource = str | os.PathLike[str] | Model | None
ToolChoice = str | bool | Mapping[str, Any] | None

SAMPLING = ("temperature", "top_k", "top_p", "seed", "max_tokens")


def read_sampling(owner: object, options: Mapping[str, object]) -> dict[str, Any]:
    """Return the owner's decoding options, overridden by those of one call."""
    refuse_unknown(type(owner).__name__, options.keys() - SAMPLING)
    return {name: value for name in SAMPLING if (value := options.get(name, getattr(owner, name))) is not None}


def read_tool_choice(choice: ToolChoice, names: Sequence[str]) -> str:
    """Reduce every provider's spelling to "auto", "none", "any" or a tool's name."""
    spelt: Any = choice
    if isinstance(choice, Mapping):
        spelt = choice.get("function", choice).get("name") or choice.get("type", "")
    if spelt is None or isinstance(spelt, bool):
        spelt = "any" if spelt else "auto"
    spelt = "any" if spelt == "required" else spelt
    if spelt not in ("auto", "none", "any", *names):
        raise InputError(f'tool_choice is "auto", "none", "any" or one of {list(names)!r:.200}, not {choice!r}.')
    if spelt == "any" and not names:
        raise InputError(f"tool_choice={choice!r} needs at least one tool.")
    return spelt


def refuse_unknown(owner: str, options: Collection[str]) -> None:
    """Both frameworks drop an unknown option silently, and a misspelt `router` would protect nothing."""
    if options:
        raise InputError(f"{owner} has no option {', '.join(map(repr, sorted(options)))}.")


@contextmanager
def constructing(cls: type[BaseModel], options: Mapping[str, Any]) -> Iterator[None]:
    """Wrap a pydantic class's constructor, so that every bad option is an `InputError`."""
    refuse_unknown(cls.__name__, options.keys() - cls.model_fields.keys())
    if options.get("escalate_unmatched") and options.get("fallback") is None:
        raise InputError("escalate_unmatched needs a fallback.")
    try:
        yield
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{cls.__name__} got a bad option. {'; '.join(faults)}") from None


def model_label(model: ModelSource) -> str:
    """Name a model without loading it: frameworks ask on the event loop. Each answer names the one that ran."""
    return str(getattr(model, "name", model) or os.environ.get("NEEDLE_MODEL") or "default")


def context_tokens(model: ModelSource) -> int:
    """Return the context length that frameworks trim history to. The model drops old turns itself if it has less."""
    return NAMED.get(model_label(model), NEEDLE3).context_tokens


@lru_cache(maxsize=4096)
def model_parameters(model: type) -> dict[str, Any]:
    """Return a tool's argument schema. Agents bind their tools again on every step, and pydantic is slow at this."""
    return describe(model)["parameters"]


def journal_path(path: str | os.PathLike[str] | None) -> Path | None:
    """Check a journal when it is named, and fix its place, whatever the working directory becomes."""
    return None if path is None else Journal(path).path


def prefixed(prefix: str, texts: list[str]) -> list[str]:
    """Put an embedding model's instruction before each text. What is not text is left for the embedder to name."""
    if not prefix or isinstance(texts, str):
        return texts
    return [prefix + text if isinstance(text, str) else text for text in texts]
