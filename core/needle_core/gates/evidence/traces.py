"""What is learnt about a call while its arguments are traced."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from needle_core.gates.evidence.profiles import Profile, Slot, profile
from needle_core.gates.reading.passages import Passage
from needle_core.types.conversation import Call
from needle_core.types.results import Finding, Kind
from needle_core.types.tool import Tool


@dataclass(frozen=True)
class Support:
    """Every place in one passage that supports a value."""

    passage: Passage
    places: list[range]
    is_exact: bool = True

    @classmethod
    def of_words(cls, passage: Passage, indices: Iterable[int]) -> "Support | None":
        places = [range(index, index + 1) for index in sorted(indices)]
        return cls(passage, places, is_exact=False) if places else None

    @cached_property
    def indices(self) -> set[int]:
        return {index for place in self.places for index in place}

    @property
    def is_believable(self) -> bool:
        """A result's field counts when it is the value, or is one token. Otherwise it is prose."""
        passage = self.passage
        return passage.source != "result" or " " not in passage.text or len(self.indices) >= len(passage.words)


@dataclass(frozen=True)
class Traced:
    """A value and its support. It has none if it is the schema's default, or if the model inferred it."""

    slot: Slot
    value: Any
    support: Support | None = None
    is_default: bool = False

    def __str__(self) -> str:
        return f"{self.slot}, {self.value!r:.80},"

    @property
    def is_exact(self) -> bool:
        return bool(self.support and self.support.is_exact)

    @property
    def source(self) -> str | None:
        return self.support.passage.source if self.support else None

    @property
    def places(self) -> list[range]:
        """Where the request states it."""
        return self.support.places if self.support and self.source == "request" else []

    @property
    def indices(self) -> set[int]:
        return self.support.indices if self.support and self.source == "request" else set()

    @property
    def is_flag(self) -> bool:
        return isinstance(self.value, bool)

    @property
    def is_choice(self) -> bool:
        return self.is_flag or (isinstance(self.value, str) and self.value in self.slot.options)

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str) and not self.is_choice


@dataclass
class CheckedCall:
    tool: Tool
    arguments: dict[str, Any] = field(default_factory=dict)
    values: list[Traced] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    unfilled: list[Slot] = field(default_factory=list)
    dropped: int = 0

    @property
    def call(self) -> Call:
        return Call(self.tool.name, self.arguments)

    @cached_property
    def profile(self) -> Profile:
        return profile(self.tool)

    @cached_property
    def stated(self) -> list[Traced]:
        """The values that come from the request."""
        return [traced for traced in self.values if traced.places]

    @cached_property
    def used(self) -> set[int]:
        """The request's words that those values hold."""
        return words_of(self.stated)

    def find(self, kind: Kind, message: str, slot: Slot | None = None) -> None:
        self.findings.append(Finding(kind, message, self.tool.name, slot.label if slot else None))


def words_of(values: Iterable[Traced]) -> set[int]:
    return {index for traced in values for index in traced.indices}
