"""An answer under review: all that a check or a repair may look at."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from needle_core.gates.grounding.tracing import TracedCall, Tracer, Value
from needle_core.gates.slots import Slot
from needle_core.gates.sources import Sources
from needle_core.models.families import Family
from needle_core.text.passage import Passage
from needle_core.types.answer import Answer, Choice
from needle_core.types.conversation import Call
from needle_core.types.results import Finding, Kind
from needle_core.types.tool import Tool
from needle_core.types.values import Path

MAX_RIVALS = 32


@dataclass(frozen=True, eq=False)
class Case:
    """It never changes: a repair gives a new one."""

    answer: Answer
    proposed: tuple[Call, ...]  # The answer's calls, as repaired so far.
    tools: Mapping[str, Tool]
    tracer: Tracer
    family: Family

    @property
    def sources(self) -> Sources:
        return self.tracer.sources

    @property
    def request(self) -> Passage:
        return self.tracer.sources.request

    @property
    def extracting(self) -> bool:
        """Whether the request is a text to read, which is data and so cannot negate or ask."""
        return self.tracer.extracting

    @cached_property
    def calls(self) -> list[TracedCall]:
        return self._traced(self.proposed)

    @cached_property
    def finished(self) -> list[TracedCall]:
        """The calls of earlier steps, traced so that the words they served count as served."""
        return self._traced(call for turn in self.sources.finished for call in turn.calls)

    @cached_property
    def serving(self) -> list[TracedCall]:
        return self.calls + self.finished

    @cached_property
    def values(self) -> list[Value]:
        return [value for call in self.calls for value in call.values]

    @cached_property
    def held(self) -> set[int]:
        """The request's words that any value holds."""
        return {index for call in self.serving for index in call.held}

    @cached_property
    def only_looks_up(self) -> bool:
        return all(call.meaning.looks_up for call in self.serving)

    @cached_property
    def rivals(self) -> list[Tool]:
        """The tools on offer that were not called."""
        called = {call.name for call in self.proposed}
        names = self.answer.shortlist or sorted(self.tools)[:MAX_RIVALS]
        return [self.tools[name] for name in names if name not in called]

    def held_besides(self, value: Value) -> set[int]:
        """The request's words that the other values hold."""
        return {index for each in self.values if each is not value for index in each.indices}

    def with_calls(self, calls: Iterable[Call]) -> "Case":
        return replace(self, proposed=tuple(calls))

    def tokens(self, value: Value) -> list[Choice]:
        """How the model wrote a value. There are none if the answer was made elsewhere, or the value was repaired."""
        writers = {at for at, call in enumerate(self.answer.calls) if _holds(call, value.slot, value.value)}
        own = ("value", value.slot.path)
        return [each for each in self.answer.choices if each.call in writers and (each.place, each.path) == own]

    def _traced(self, calls: Iterable[Call]) -> list[TracedCall]:
        known = (call for call in calls if call.name in self.tools and isinstance(call.arguments, dict))
        return [self.tracer.trace(call, self.tools[call.name]) for call in known]


def finding(kind: Kind, message: str, slot: Slot) -> Finding:
    return Finding(kind, message, slot.tool.name, slot.label)


def value_at(call: Call, path: Path) -> object:
    value = call.arguments
    try:
        for step in path:
            value = value[step]  # type: ignore[index]
    except (LookupError, TypeError):
        return None
    return value


def _holds(call: Call, slot: Slot, value: object) -> bool:
    return call.name == slot.tool.name and value_at(call, slot.path) == value
