"""The options that both frameworks' classes take."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

from needle_core.errors import InputError

SAMPLING = ("temperature", "top_k", "top_p", "seed", "max_tokens")


def read_sampling(owner: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the owner's decoding options, overridden by those of one call."""
    refuse_unknown(type(owner).__name__, options.keys() - SAMPLING)
    return {name: value for name in SAMPLING if (value := options.get(name, getattr(owner, name))) is not None}


def read_tool_choice(choice: Any, names: Sequence[str]) -> str:
    """Reduce every provider's spelling to "auto", "none", "any" or a tool's name."""
    spelt = choice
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


def model_label(model: Any) -> str:
    """Name a model without loading it: frameworks ask on the event loop. Each answer names the one that ran."""
    return str(getattr(model, "name", model) or os.environ.get("NEEDLE_MODEL") or "default")


def context_tokens(model: Any) -> int:
    """Return the context length that frameworks trim history to. The model drops old turns itself if it has less."""
    return 2048 if model_label(model) == "needle2" else 8192


@lru_cache(maxsize=4096)
def model_parameters(model: type) -> dict[str, Any]:
    """Return a tool's argument schema. Agents bind their tools again on every step, and pydantic is slow at this."""
    from needle_core.decoding.signatures import describe

    return describe(model)["parameters"]
