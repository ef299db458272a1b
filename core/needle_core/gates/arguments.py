"""Checking every argument of a call against the conversation, and repairing what code can know better."""

import difflib
import re
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

from needle_core.conversation import Call
from needle_core.decoding.answer import Answer
from needle_core.decoding.schemas import properties
from needle_core.decoding.tools import Tool
from needle_core.gates import moments
from needle_core.gates.evidence import Support, converted, flag_subject, stated_booleans, trace
from needle_core.gates.lexicon import PRONOUNS, is_a, stem
from needle_core.gates.passages import Path, Sources, leaves
from needle_core.gates.profiles import Slot, slot_at
from needle_core.gates.text import name_words, words
from needle_core.results import Finding, Kind

# How sure a model must be of an option or flag that no word names, if it was trained to leave such values out.
SURE = 0.8
_ABSENT: Any = object()


@dataclass
class Traced:
    """A value and its evidence. It has none if it is the schema's default or the model inferred it."""

    slot: Slot
    value: Any
    support: Support | None = None
    is_default: bool = False

    @property
    def is_choice(self) -> bool:
        return isinstance(self.value, bool) or (isinstance(self.value, str) and self.value in self.slot.options)

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, str) and not self.slot.options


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

    @property
    def stated(self) -> list[tuple[Traced, set[int]]]:
        """The values that come from the request, with their words in it."""
        return [
            (traced, traced.support.indices)
            for traced in self.values
            if traced.support and traced.support.passage.source == "request" and traced.support.places
        ]

    @property
    def used(self) -> set[int]:
        return {index for _, indices in self.stated for index in indices}

    def find(self, kind: Kind, message: str, slot: Slot | None = None) -> None:
        self.findings.append(Finding(kind, message, self.tool.name, slot.label if slot else None))


class ArgumentCheck:
    """Walks the calls of one answer. `infers` is for models that decline rather than guess an option."""

    def __init__(self, answer: Answer, sources: Sources, infers: bool, extracting: bool) -> None:
        self.answer, self.sources, self.infers, self.extracting = answer, sources, infers, extracting
        self.given = [value for call in answer.calls for _, value in leaves(call.arguments)]
        self.claimed: set[date | time] = {part for value in self.given for part in moments.parts(value).values()}

    def check(self, index: int, tool: Tool) -> CheckedCall:
        self.index, self.checked = index, CheckedCall(tool)
        self.checked.arguments = self._object(self.answer.calls[index].arguments, slot_at(tool))
        return self.checked

    def _object(self, given: dict[str, Any], slot: Slot) -> dict[str, Any]:
        required = set.intersection(
            *(set(branch.get("required", ())) for branch in slot.alternatives if branch.get("type") != "null")
            or [set()]
        )
        kept = {}
        for key in dict.fromkeys([*given, *properties(slot.schema, slot.tool.parameters)]):
            inner = slot.inner(key)
            value = given.get(key, _ABSENT)
            if value is not _ABSENT or key in required:
                value = self._required(given.get(key), inner) if key in required else self._optional(value, inner)
            if value is _ABSENT or (value is None and "null" in inner.types):
                value = self._labelled_date(inner) or value
            if value is _ABSENT:
                self.checked.unfilled.append(inner)
            else:
                kept[key] = value
        return kept

    def _optional(self, value: Any, slot: Slot) -> Any:
        """Check an optional value as if it were required, and drop it if nothing supports any part of it."""
        checked = self.checked
        values, findings = len(checked.values), len(checked.findings)
        is_empty = value in (None, "", [], {})
        kept = _ABSENT if is_empty else self._required(value, slot)

        is_baseless = all(finding.kind in ("invented", "missing") for finding in checked.findings[findings:])
        if is_empty or (len(checked.values) == values and is_baseless and not self._is_miscopied(value)):
            del checked.findings[findings:]
            checked.repairs.append(f"Dropped {slot.tool.name}'s {slot.label}: nothing supports {value!r}.")
            checked.dropped += not is_empty
            return _ABSENT
        return kept

    def _required(self, value: Any, slot: Slot) -> Any:
        if isinstance(value, dict):
            return self._object(value, slot)
        if isinstance(value, list) and value:
            return [self._required(item, slot.inner(index)) for index, item in enumerate(value)]
        if value is None and ("null" in slot.types or slot.keyword("default") is None):
            return None if "null" in slot.types else self._missing(None, slot)
        if value is None:
            value = slot.keyword("default")
        if self.extracting and value in ([], ""):
            return value if value == [] else self._missing(value, slot)
        if value in ([], "") or self._is_placeholder(value, slot):
            return self._default(value, slot) if value == slot.keyword("default") else self._missing(value, slot)
        return self._scalar(value, slot)

    def _scalar(self, value: Any, slot: Slot) -> Any:
        checked, name = self.checked, f"{slot.tool.name}'s {slot.label}"
        if value not in slot.options and moments.parts(value):
            if resolution := moments.resolve(value, slot, self.sources, self.claimed):
                checked.values += [Traced(slot, resolution.value, support) for support in resolution.supports]
                if resolution.doubt:
                    message = f'"{resolution.doubt}" can be read in more than one way; {name} is {resolution.value}.'
                    checked.find("ambiguous", message, slot)
                return self._repaired(value, resolution.value, slot)
        support = trace(value, slot, self.sources)
        in_request = support and support.is_exact and support.passage.source == "request"
        if not in_request and not isinstance(value, bool | str):
            if self._is_out_of_range(slot):
                return value
            if (right := self._conversion(value, slot)) is not None:
                value = self._repaired(value, right, slot)
                support = trace(value, slot, self.sources)
        is_choice = slot.offers(value)
        if not in_request and not support and is_choice and self._was_overridden(slot.path):
            checked.find(
                "out_of_range", f"The request asks for something that {name} does not offer{_limits(slot)}.", slot
            )
        elif support and (support.passage.source == "request" or not _is_default(value, slot)):
            checked.values.append(Traced(slot, value, support))
        elif isinstance(value, bool) and len(flag_subject(slot)) <= 1 and stated_booleans(slot, self.sources.request):
            checked.find("contradicted", f"The request says the opposite of {value} for {name}.", slot)
        elif _is_default(value, slot):
            self._default(value, slot)
        elif is_choice and (self.extracting or (self.infers and self._probability(slot.path) >= SURE)):
            checked.values.append(Traced(slot, value))
        else:
            checked.find("invented", f"Nothing in the conversation gives {value!r:.80} for {name}.", slot)
        return value

    def _default(self, value: Any, slot: Slot) -> Any:
        self.checked.values.append(Traced(slot, value, is_default=True))
        return value

    def _missing(self, value: Any, slot: Slot) -> Any:
        if not (slot.types & {"integer", "number"} and self._is_out_of_range(slot)):
            self.checked.find("missing", f"{slot.tool.name} needs a value for {slot.label}{_limits(slot)}.", slot)
        return value

    def _repaired(self, value: Any, right: Any, slot: Slot) -> Any:
        if right != value:
            self.checked.repairs.append(f"Changed {slot.tool.name}'s {slot.label} from {value!r} to {right!r}.")
        return right

    def _is_out_of_range(self, slot: Slot) -> bool:
        """Report a stated number that nothing uses and this argument cannot take."""
        request = self.sources.request
        taken = {index for place, _ in (*request.dates, *request.times) for index in place if len(place) > 1}
        for value in self.given:
            if isinstance(value, str):
                taken.update(
                    index for place in request.find("".join(word.text for word in words(value))) for index in place
                )
        for place, quantity in request.quantities:
            readings = converted(quantity, slot)
            is_spare = (
                not quantity.is_vague
                and place.start not in taken
                and not set(quantity.values + readings) & set(self.given)
            )
            if is_spare and not any(map(slot.allows, readings)):
                message = f"{readings[0]:g} is not possible for {slot.tool.name}'s {slot.label}{_limits(slot)}."
                self.checked.find("out_of_range", message, slot)
                return True
        return False

    def _conversion(self, value: float, slot: Slot) -> float | None:
        """The request's one amount in this argument's unit, when the model did the sum wrongly or not at all."""
        unit = slot.unit
        if unit is None or unit.dimension == "percent" or (trace(value, slot, self.sources)):
            return None
        stated = [
            (place, quantity)
            for place, quantity in self.sources.request.quantities
            if quantity.unit and quantity.unit.dimension == unit.dimension
        ]
        whole = [
            quantity
            for place, quantity in stated
            if not any(len(other) > len(place) and place.start in other for other, _ in stated)
        ]
        if len(whole) != 1 or (
            whole[0].unit == unit and len(stated) == 1 and whole[0].values[0].is_integer()
            if isinstance(whole[0].values[0], float)
            else False
        ):
            return None
        siblings = [
            Slot(slot.tool, (key,), schema)
            for key, schema in properties(slot.tool.parameters, slot.tool.parameters).items()
        ]
        if sum(bool(other.unit) and other.unit.dimension == unit.dimension for other in siblings) > 1:  # type: ignore[union-attr]
            return None
        right = round(converted(whole[0], slot)[0], 9)
        if right == int(right):
            return int(right)
        return None if "integer" in slot.types else right

    def _labelled_date(self, slot: Slot) -> str | None:
        """The date that the text gives under this argument's name, if the model left it out."""
        request = self.sources.request
        if not slot.is_date:
            return None
        spare = [
            placed for placed in request.dates if self.claimed.isdisjoint(placed[1].values) and not placed[1].is_period
        ]
        labelled = [moment for place, moment in spare if moments.is_labelled((place, moment), slot, request)]
        return (
            self._scalar(self._repaired(None, labelled[0].values[0].isoformat(), slot), slot)
            if len(labelled) == 1
            else None
        )

    def _is_placeholder(self, value: Any, slot: Slot) -> bool:
        """A pronoun, or the argument's own name, copied for want of a value: "it", "my order"."""
        if not isinstance(value, str) or slot.offers(value) or not re.fullmatch("[a-z ]{1,30}", value):
            return False
        own = words(value)
        if own and all(word.text in PRONOUNS - {"one"} | {"here", "the", "my", "someone", "something"} for word in own):
            return not slot.is_free_text or len(own) == 1
        content = [word for word in own if word.is_content and not (len(own) > 1 and is_a(word.text, "generic"))]
        names = {stem(word.text) for word in (*slot.name, *name_words(slot.tool.name))}
        return bool(content) and not self.extracting and all(stem(word.text) in names for word in content)

    def _is_miscopied(self, value: Any) -> bool:
        """A near copy means that the user did give a value, so leaving it out would change the request."""
        if not isinstance(value, str) or moments.parts(value):
            return False
        tokens, size = self.sources.request.text.lower().split()[:200], len(value.split())
        spans = [re.sub(r"^\W+|\W+$", "", " ".join(tokens[start : start + size])) for start in range(len(tokens))]
        return len(value) < 80 and bool(difflib.get_close_matches(value.lower(), spans, n=1, cutoff=0.75))

    def _was_overridden(self, path: Path) -> bool:
        return any(choice.call == self.index and choice.path == path for choice in self.answer.overrides)

    def _probability(self, path: Path) -> float:
        own = (choice for choice in self.answer.choices if choice.call == self.index and choice.path == path)
        return min((choice.probability for choice in own if choice.place == "value"), default=0.0)


def _is_default(value: Any, slot: Slot) -> bool:
    default = slot.keyword("default")
    if default is None:
        return slot.options == [value] or bool(
            re.search(rf"(?i)default\w*\W+(?:is\W+|to\W+)?{re.escape(str(value))}(?!\.?\w)", slot.description)
        )
    return value == default and isinstance(value, bool) == isinstance(default, bool)


def _limits(slot: Slot) -> str:
    if options := slot.options:
        return f" (one of {', '.join(map(str, options[:12]))}{', ...' * (len(options) > 12)})"
    bounds = {"at least": "minimum", "above": "exclusiveMinimum", "at most": "maximum", "below": "exclusiveMaximum"}
    limits = [f"{words} {bound}" for words, keyword in bounds.items() if (bound := slot.keyword(keyword)) is not None]
    return f" ({' and '.join(limits)})" if limits else ""
