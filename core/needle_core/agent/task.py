"""What a framework asks for in one model call."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from needle_core.agent.messages import Message
from needle_core.decoding.tools import Tool
from needle_core.errors import InputError

HANDOFF = "handoff"
SAMPLING = ("temperature", "top_k", "top_p", "seed", "max_tokens")


@dataclass(frozen=True)
class Task:
    messages: Sequence[Message]
    tools: tuple[Tool, ...] = ()
    tool_choice: str = "auto"
    parallel: bool = True
    sampling: Mapping[str, Any] = field(default_factory=dict)
    outputs: frozenset[str] = frozenset()  # The tools that are only schemas for the final answer.
    transfers: frozenset[str] = frozenset()  # The tools, bound or not, whose calls only passed the request on.
    agents: Mapping[str, str] = field(default_factory=dict)  # Whom the `handoff` tool can reach, with descriptions.

    @property
    def only_extracts(self) -> bool:
        return bool(self.outputs) and len(self.outputs) == len(self.tools)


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
def model_parameters(model: type[BaseModel]) -> dict[str, Any]:
    """Return a tool's argument schema. Agents bind their tools again on every step, and pydantic is slow at this."""
    from needle_core.decoding.signatures import describe

    return describe(model)["parameters"]
