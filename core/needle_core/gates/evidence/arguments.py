"""Walking a call's arguments: each is traced, repaired, dropped or reported."""

from typing import Any

from needle_core.gates.evidence import choices, moments, numbers, strings
from needle_core.gates.evidence.profiles import Slot, slot_at
from needle_core.gates.evidence.traces import CheckedCall, Support, Traced
from needle_core.gates.reading.passages import Passage, Sources, leaves
from needle_core.text.words import words
from needle_core.types.answer import Answer, Choice
from needle_core.types.tool import Tool

# How sure a model must be of an option or flag that no word names, if it was trained to leave such values out.
SURE = 0.8
_ABSENT: Any = object()


def trace(value: Any, slot: Slot, sources: Sources) -> Support | None:
    """Find a string, number or boolean in the most trusted passage that has it."""
    supports = (_find(value, slot, passage) for passage in sources)
    return next((support for support in supports if support and support.is_believable), None)


def _find(value: Any, slot: Slot, passage: Passage) -> Support | None:
    if isinstance(value, bool):
        return choices.find_flag(value, slot, passage)
    if not isinstance(value, str):
        return numbers.find_number(value, slot, passage)
    return (choices.find_option if slot.offers(value) else strings.find_string)(value, slot, passage)


class ArgumentCheck:
    """Checks the calls of one answer. `infers` is for models that decline rather than guess an option."""

    def __init__(self, answer: Answer, sources: Sources, infers: bool, extracting: bool) -> None:
        self.answer, self.sources, self.request = answer, sources, sources.request
        self.infers, self.extracting = infers, extracting
        self.given = [value for call in answer.calls for _, value in leaves(call.arguments)]
        self.claimed = {part for value in self.given for part in moments.parts(value)}

    def check(self, index: int, tool: Tool) -> CheckedCall:
        self.index, self.checked = index, CheckedCall(tool)
        self.checked.arguments = self._object(self.answer.calls[index].arguments, slot_at(tool))
        return self.checked

    def _object(self, given: dict[str, Any], slot: Slot) -> dict[str, Any]:
        kept = {}
        for key in dict.fromkeys([*given, *slot.keys]):
            inner, value = slot.inner(key), given.get(key)
            if value is None and (stated := self._left_out(inner, slot.keys.get(key, False))):
                value = self._repaired(value, stated, inner)
            value = self._required(value, inner) if slot.keys.get(key) else self._optional(value, inner)
            if value is _ABSENT or value is None:
                self.checked.unfilled.append(inner)
            if value is not _ABSENT:
                kept[key] = value
            elif key in given:
                self.checked.repairs.append(f"Dropped {inner}: nothing supports {given[key]!r:.80}.")
        return kept

    def _optional(self, value: Any, slot: Slot) -> Any:
        """Check a value as if it were required, and drop it if nothing supports any part of it."""
        if value in (None, "", [], {}):
            return _ABSENT
        checked = self.checked
        values, findings, unfilled = len(checked.values), len(checked.findings), len(checked.unfilled)
        kept = self._required(value, slot)
        is_baseless = all(finding.kind in ("invented", "missing") for finding in checked.findings[findings:])
        if len(checked.values) > values or not is_baseless:
            return kept
        # A near copy means that the user did give a value, so leaving it out would change the request.
        if isinstance(value, str) and not moments.parts(value) and strings.is_miscopied(value, self.request):
            return kept
        del checked.findings[findings:], checked.unfilled[unfilled:]
        checked.dropped += 1
        return _ABSENT

    def _required(self, value: Any, slot: Slot) -> Any:
        if isinstance(value, dict):
            return self._object(value, slot)
        if isinstance(value, list) and (value or self.extracting):
            return [self._required(item, slot.inner(index)) for index, item in enumerate(value)]
        if value is None and ("null" in slot.types or isinstance(slot.path[-1], int)):
            return None
        if value is None and slot.keyword("default") is not None:
            return self._default(self._repaired(None, slot.keyword("default"), slot), slot)
        is_placeholder = isinstance(value, str) and not self.extracting and strings.is_placeholder(value, slot)
        if not (value in (None, "", []) or is_placeholder):
            return self._moment(value, slot) or self._scalar(value, slot)
        if value is not None and slot.has_default(value):
            return self._default(value, slot)
        if not (slot.types & {"integer", "number"} and self._reports_range(slot)):
            self.checked.find("missing", f"{slot.tool.name} needs a value for {slot.label}{slot.limits}.", slot)
        return value

    def _moment(self, value: Any, slot: Slot) -> str | None:
        is_iso = value not in slot.options and moments.parts(value)
        resolution = moments.resolve(value, slot, self.sources, self.claimed) if is_iso else None
        if resolution is None:
            return None
        self.checked.values += [Traced(slot, resolution.value, support) for support in resolution.supports]
        if resolution.doubt:
            message = f'"{resolution.doubt}" can be read in more than one way; {slot} is {resolution.value}.'
            self.checked.find("ambiguous", message, slot)
        return self._repaired(value, resolution.value, slot)

    def _scalar(self, value: Any, slot: Slot) -> Any:
        if isinstance(value, str) and "`" in self.request.text and not slot.options:
            value = self._repaired(value, strings.as_quoted(value, self.request), slot)
        support = trace(value, slot, self.sources)
        is_stated = support is not None and support.passage is self.request
        if not isinstance(value, bool | str) and not (is_stated and support and support.is_exact):
            if self._reports_range(slot):
                return value
            if not is_stated and (amount := numbers.only_amount(slot, self.request)) not in (None, value):
                return self._scalar(self._repaired(value, amount, slot), slot)
        if support and (is_stated or not slot.has_default(value)):
            self.checked.values.append(Traced(slot, value, support))
        else:
            self._unsupported(value, slot)
        return value

    def _unsupported(self, value: Any, slot: Slot) -> None:
        checked, is_choice = self.checked, slot.offers(value)
        if is_choice and any(choice.wanted is not None for choice in self._tokens(slot)):
            checked.find("out_of_range", f"The request asks for what {slot} does not offer{slot.limits}.", slot)
        elif (
            isinstance(value, bool)
            and len(choices.flag_subject(slot)) <= 1
            and choices.stated_flags(slot, self.request)
        ):
            checked.find("contradicted", f"The request says the opposite of {value} for {slot}.", slot)
        elif slot.has_default(value):
            self._default(value, slot)
        elif is_choice and (self.extracting or (self.infers and self._is_sure(slot))):
            checked.values.append(Traced(slot, value))
        else:
            checked.find("invented", f"Nothing in the conversation gives {value!r:.80} for {slot}.", slot)

    def _left_out(self, slot: Slot, is_required: bool) -> str | None:
        """A value that the model left out, when the request plainly gives this argument exactly one."""
        if len(self.answer.calls) > 1 or any(isinstance(step, int) for step in slot.path):
            return None
        found = moments.labelled_dates(slot, self.request, self.claimed)
        found += strings.shaped_like(slot, self.request) if self.extracting else []
        named = choices.named_options(slot, self.request) if is_required else {}
        found += list(named) if all(support.is_exact for support in named.values()) else []
        return found[0] if len(found) == 1 and found[0] not in self.given else None

    def _reports_range(self, slot: Slot) -> bool:
        """Report a stated number that nothing uses and this argument cannot take, if there is one."""
        request = self.request
        places = [place for place, _ in (*request.dates, *request.times) if len(place) > 1]
        for text in (value for value in self.given if isinstance(value, str)):
            places += request.find("".join(word.text for word in words(text)))
        for place, quantity in request.quantities:
            readings = numbers.converted(quantity, slot)
            is_used = any(place.start in other for other in places) or {*quantity.values, *readings} & {*self.given}
            if readings and not (quantity.is_vague or is_used or any(map(slot.allows, readings))):
                self.checked.find("out_of_range", f"{readings[0]:g} is not possible for {slot}{slot.limits}.", slot)
                return True
        return False

    def _default(self, value: Any, slot: Slot) -> Any:
        self.checked.values.append(Traced(slot, value, is_default=True))
        return value

    def _repaired(self, value: Any, right: Any, slot: Slot) -> Any:
        if right != value:
            self.checked.repairs.append(f"Changed {slot} from {value!r} to {right!r}.")
        return right

    def _is_sure(self, slot: Slot) -> bool:
        return min((choice.probability for choice in self._tokens(slot)), default=0.0) >= SURE

    def _tokens(self, slot: Slot) -> list[Choice]:
        own = ("value", self.index, slot.path)
        return [choice for choice in self.answer.choices if (choice.place, choice.call, choice.path) == own]
