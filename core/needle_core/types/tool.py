"""A tool, whichever way it was defined."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Schema = dict[str, Any]
Effect = Literal["reads", "acts", "destroys"]


@dataclass(frozen=True, eq=False)
class Tool:
    """Tools are equal when neither a model nor a gate can tell them apart, so that caches work by content."""

    name: str
    description: str = ""
    parameters: Schema = field(default_factory=lambda: {"type": "object", "properties": {}})
    function: Callable[..., Any] | None = None
    triggers: tuple[str, ...] = ()  # Regular expressions; a request that matches one must call this tool.
    effect: Effect = "acts"  # As its author declares it.

    @cached_property
    def key(self) -> str:
        """The tool's content as text."""
        return json.dumps([self.name, self.description, self.parameters, self.triggers, self.effect])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tool) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)
