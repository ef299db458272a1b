"""What a model is asked."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Call:
    """A tool's name and its arguments, both as the caller spells them."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """One earlier answer. `query` is None when it followed the previous turn's results."""

    query: str | None
    calls: tuple[Call, ...] = ()
    results: tuple[Any, ...] = ()
    reasoning: str = ""
    reply: str = ""


@dataclass(frozen=True)
class Conversation:
    """All that an answer depends on, besides the tools. `request` is None after the last turn's results."""

    request: str | None
    history: tuple[Turn, ...] = ()
    system: str = ""
