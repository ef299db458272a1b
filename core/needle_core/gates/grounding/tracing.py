"""Following each value of a call back to the conversation."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

from needle_core.gates.grounding import moments, numbers, options, strings
from needle_core.gates.grounding.support import Support
from needle_core.gates.meanings import Meaning, meaning
from needle_core.gates.records import RecordMatch, match_record
from needle_core.gates.slots import Slot, slot_at
from needle_core.gates.sources import Sources
from needle_core.gates.taught import find_taught
from needle_core.text.passage import Passage
from needle_core.text.words import name_words, words
from needle_core.types.calibration import Taught
from needle_core.types.conversation import Call
from needle_core.types.tool import Tool

# "Partly" is for a value of several parts, such as "Paris, France", of which only some are found.
Ground = Literal["words", "default", "partly", "none", "empty"]

_COMMAS = re.compile(r"\s*[,;]\s*")
_SEPARATORS = re.compile(r"\s*[,/\\;:!]\s*|\*+\.?|(?<=[a-z]{3})\.(?=[a-z_]{5})")
ZONE = re.compile(r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/")


@dataclass(frozen=True)
class Value:
    """One scalar of a call, or the lack of one. It has a support for each of its parts that was found."""

    slot: Slot
    value: Any
    ground: Ground
    supports: tuple[Support, ...] = ()
    record: RecordMatch | None = None

    @cached_property
    def places(self) -> list[range]:
        """Where the request states it."""
        return [place for each in self.supports if each.passage.source == "request" for place in each.places]

    @cached_property
    def indices(self) -> set[int]:
        return {index for place in self.places for index in place}

    @property
    def sources(self) -> set[str]:
        return {support.passage.source for support in self.supports}

    @property
    def is_exact(self) -> bool:
        return all(support.is_exact for support in self.supports)

    @cached_property
    def is_choice(self) -> bool:
        return isinstance(self.value, bool | str) and self.slot.offers(self.value)

    @property
    def is_named(self) -> bool:
        """Whether it is an option that has words, and so no flag."""
        return self.is_choice and isinstance(self.value, str) and bool(name_words(self.value))

    @cached_property
    def is_text(self) -> bool:
        return isinstance(self.value, str) and not self.is_choice and not moments.parts(self.value)

    def __str__(self) -> str:
        return f"{self.slot}, {self.value!r:.80},"


@dataclass(frozen=True, eq=False)
class TracedCall:
    call: Call
    tool: Tool
    values: list[Value]  # Those given, and then the declared arguments that were not, as "empty".

    @cached_property
    def meaning(self) -> Meaning:
        """The tool's. One with many operations only looks up when it is given one such as `list`."""
        own = meaning(self.tool)
        chosen = [name_words(each.value) for each in self.values if each.slot.is_for("selector") and each.is_named]
        fetches = chosen and all(each[0].is_a("fetching") or each[0].text == "status" for each in chosen)
        return replace(own, acts=False, looks_up=True) if fetches and self.tool.effect != "destroys" else own

    @cached_property
    def stated(self) -> list[Value]:
        """The values that come from the request."""
        return [value for value in self.values if value.places]

    @cached_property
    def held(self) -> set[int]:
        """The request's words that those values hold."""
        return {index for value in self.stated for index in value.indices}

    @cached_property
    def unfilled(self) -> list[Slot]:
        return [value.slot for value in self.values if value.ground == "empty"]


class Tracer:
    """Traces calls in one conversation, and each value once however often repairs bring it back."""

    def __init__(self, sources: Sources, taught: Taught, extracting: bool) -> None:
        self.sources, self.taught, self.extracting = sources, taught, extracting
        self._known: dict[tuple[Slot, str], Value] = {}

    def trace(self, call: Call, tool: Tool) -> TracedCall:
        return TracedCall(call, tool, list(self._walk(call.arguments, slot_at(tool))))

    def _walk(self, value: Any, slot: Slot) -> Iterator[Value]:
        if isinstance(value, dict):
            for key in dict.fromkeys([*value, *slot.keys]):
                yield from self._walk(value.get(key), slot.inner(key))
        elif isinstance(value, list) and (value or self.extracting):
            for index, item in enumerate(value):
                yield from self._walk(item, slot.inner(index))
        else:
            if (slot, repr(value)) not in self._known:
                self._known[slot, repr(value)] = self._value(value, slot)
            yield self._known[slot, repr(value)]

    def _value(self, value: Any, slot: Slot) -> Value:
        is_placeholder = isinstance(value, str) and not self.extracting and strings.is_placeholder(value, slot)
        if value in (None, "", []) or is_placeholder:
            return Value(slot, value, "default" if value is not None and slot.has_default(value) else "empty")
        traced = self._from_record(value, slot) or self._from_words(value, slot)
        if traced.ground == "words" and (traced.places or not slot.has_default(value)):
            return traced
        if support := find_taught(value, slot, self.sources.request, self.taught):
            return Value(slot, value, "words", (support,))
        return Value(slot, value, "default") if slot.has_default(value) else traced

    def _from_record(self, value: Any, slot: Slot) -> Value | None:
        """A follow-up, such as "turn it off", leans on the entry that the request before it named."""
        sources, unnamed = self.sources, None
        is_listed = sources.listings and not (self.extracting or slot.is_for("free_text"))
        for passage in [sources.request, *sources.said[:1]] if is_listed else ():
            # An entry that has an address is written to at it, whatever the description says.
            schema = slot.branches[0] | {"description": slot.description + " email" * _is_mailed_to(slot)}
            match = match_record(passage.text, sources.listings, slot.key, schema, value)
            if match is None or (match.outcome == "replace" and sources.was_passed(slot.key, value)):
                break
            if match.outcome == "unnamed":
                unnamed = Value(slot, value, "none", record=match)
                continue
            doubt = f"The request fits {' and '.join(match.entries[:3])}" if match.outcome == "ambiguous" else ""
            places = [place for span in match.spans if (place := passage.place(*span))]
            return Value(slot, value, "words", (Support(passage, places, match.is_whole, doubt),), match)
        return unnamed

    def _from_words(self, value: Any, slot: Slot) -> Value:
        if isinstance(value, bool):
            return self._of(slot, value, [self._find(partial(options.find_flag, value, slot))])
        if not isinstance(value, str):
            return self._of(slot, value, [self._find(partial(numbers.find_number, value, slot))])
        if value not in slot.options and (parts := moments.parts(value)):
            found = {part: self._find(partial(moments.find_part, part, slot)) for part in parts}
            if any(found.values()):
                request = self.sources.request
                wanted = [each for part, each in found.items() if each or not moments.is_implied(part, request)]
                return self._of(slot, value, wanted if all(wanted) else [None])
        find = options.find_option if slot.offers(value) else strings.find_string
        whole = self._find(partial(find, value, slot)) or strings.find_duration(value, self.sources.request)
        # As in "Asia/Tokyo", "41,42", "*.pdf", or a file in a folder that the system text gives.
        separators = _COMMAS if "@" in value else _SEPARATORS
        pieces = [piece for piece in separators.split(ZONE.sub("", value)) if words(piece)]
        if whole or pieces in ([value], []) or slot.offers(value) or moments.parts(value):
            return self._of(slot, value, [whole])
        found_pieces = [self._find(partial(strings.find_string, piece, slot)) for piece in pieces]
        return self._of(slot, value, [each and replace(each, is_exact=False) for each in found_pieces])

    def _find(self, find: Callable[[Passage], Support | None]) -> Support | None:
        """Look in the most trusted passage first."""
        return next((support for support in map(find, self.sources) if support and support.is_believable), None)

    def _of(self, slot: Slot, value: Any, supports: list[Support | None]) -> Value:
        found = tuple(filter(None, supports))
        is_stated = any(support.passage is self.sources.request for support in found)
        if len(found) == len(supports):
            return Value(slot, value, "words", found)
        return Value(slot, value, "partly", found) if is_stated else Value(slot, value, "none")


def _is_mailed_to(slot: Slot) -> bool:
    return (
        slot.is_for("addressee")
        and "phone" not in slot.description
        and "mail" in f"{slot.tool.name} {slot.description}".lower()
    )
