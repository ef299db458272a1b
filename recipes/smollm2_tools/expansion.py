"""Turns a tool set's templates into conversations with random values."""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import date
from random import Random
from typing import Any

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import values
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.signatures import Schema
from recipes.smollm2_tools.texts import TEXTS
from recipes.smollm2_tools.values import Said

_SLOT = re.compile(r"(?<!\\)\{([A-Za-z_]\w*)\}")
_FORMAT_HINT = re.compile(r"yyyy|hh:mm|\biso\b|24.h|%Y|\d{4}-\d\d-\d\d|\d\d:\d\d(?! ?[ap]m)", re.IGNORECASE)
_PLACE = re.compile(r"\b(first|second|third|fourth|last|top|bottom|latest|newest|oldest|recent|former|latter)\b(?!\})")
_UNSAID = object()


@dataclass(frozen=True)
class Step:
    """One template line."""

    line: int
    request: str
    calls: list[tuple[str, dict[str, Any]]]
    is_result: bool = False  # Then `request` is what the calls of the step before returned.


@dataclass
class ToolSet:
    title: str
    tools: dict[str, Schema] = field(default_factory=dict)
    slots: dict[str, str] = field(default_factory=dict)
    dialogues: list[list[Step]] = field(default_factory=list)


class Expansion:
    """One draw of a dialogue. Its turns share their slots' values.

    `novelty` is the chance that a copied text is replaced by one that the model cannot have memorised.
    """

    def __init__(self, toolset: ToolSet, rng: Random, today: date, novelty: float = 0.0) -> None:
        self.toolset, self.rng, self.today, self.novelty = toolset, rng, today, novelty
        self.said: dict[str, Said] = {}
        self.system = ""
        self.plain: set[str] = set()
        self.copied: set[str] = set()
        self.constrained: set[str] = set()

    def turns(self, dialogue: list[Step]) -> list[Turn]:
        for step in dialogue:
            # "twenty%" and "$twenty" are not how people write.
            self.plain.update(*re.findall(r"[^\s(\[|]\{(\w+)\}|\{(\w+)\}(?:[^\s)\]|,.?!]|[.,][\w{])", step.request))
            for name, arguments in step.calls:
                self._note_uses(arguments, self.toolset.tools[name]["parameters"])
            self.plain.update(_SLOT.findall(step.request) if step.is_result else ())
        turns: list[Turn] = []
        by_place = any(len(step.calls) > 1 or _PLACE.search(step.request) for step in dialogue)
        for step in dialogue:
            if step.is_result:
                results = self._results(step.request)
                turns[-1] = replace(turns[-1], results=results if by_place else tuple(map(self._shuffled, results)))
            query = None if step.is_result else self._request(step.request)
            tools = self.toolset.tools
            turns.append(Turn(query, tuple(Call(n, self._object(a, tools[n]["parameters"])) for n, a in step.calls)))
        return turns

    def _note_uses(self, value: Any, schema: Schema) -> None:
        if isinstance(value, str):
            self.plain.update(_SLOT.findall(value))
        elif isinstance(value, list):
            for item in value:
                self._note_uses(item, schema.get("items", {}))
        elif isinstance(value, dict) and "$slot" in value:
            free = schema.get("type") == "string" and not schema.keys() & {"enum", "format"}
            (self.copied if free else self.constrained).add(value["$slot"])
            if schema.get("type") == "string":
                self.plain.add(value["$slot"])
        elif isinstance(value, dict):
            for key, item in value.items():
                self._note_uses(item, schema.get("properties", {}).get(key, {}))

    def _request(self, request: str) -> str:
        if match := re.match(r"\{\{(.*?\}?)\}\}\s*", request):
            self.system, request = self._text(match[1]), request[match.end() :]
        return self._text(request)

    def _results(self, pattern: str) -> tuple[Any, ...]:
        return tuple(json.loads(f"[{_SLOT.sub(lambda slot: json.dumps(self._slot(slot[1]).text)[1:-1], pattern)}]"))

    def _shuffled(self, result: Any) -> Any:
        """Reorder a result's records, so that the wanted one has to be found by its name."""
        if isinstance(result, dict):
            return {key: self._shuffled(item) for key, item in result.items()}
        is_records = isinstance(result, list) and all(isinstance(item, dict) for item in result)
        return self.rng.sample(result, len(result)) if is_records else result

    def _text(self, pattern: str) -> str:
        text = re.sub(rf"{_SLOT.pattern}|\\([\[\]{{}}()|n])", self._filled, choose(self.rng, pattern))
        text = re.sub(r"\b(for|by|from|to|until|till|since|before|after|of|on|due|between) on ", r"\1 ", text)
        return re.sub(r"(?<=\S)  +(?=\S)", " ", text).strip()

    def _filled(self, mark: re.Match[str]) -> str:
        """Return a slot's text or an escaped character. In one pass, so that a slot's own backslashes stay."""
        return self._slot(mark[1]).text if mark[1] else mark[2].replace("n", "\n")

    def _slot(self, name: str) -> Said:
        if name not in self.said:
            base = name.rstrip("0123456789")
            taken = [said.value for other, said in self.said.items() if other.rstrip("0123456789") == base]
            draws = (self._draw(name if name in self.toolset.slots else base, name) for _ in range(30))
            self.said[name] = next((said for said in draws if said.value not in taken), None) or self._draw(base, name)
        return self.said[name]

    def _draw(self, base: str, name: str) -> Said:
        rng, spec = self.rng, self.toolset.slots.get(base)
        if spec is None:
            return self._built_in(base)
        if match := re.fullmatch(r"(int|float) (-?[\d.]+?)\.\.(-?[\d.]+)", spec):
            decimals = max(len(bound.partition(".")[2]) for bound in match.groups()[1:]) or int(match[1] == "float")
            return values.number(rng, float(match[2]), float(match[3]), decimals, name in self.plain)
        if spec.startswith("code ") and " | " not in spec:
            return Said(*[values.code(rng, spec.removeprefix("code "))] * 2)
        text, arrow, value = rng.choice(re.split(r"\s+\|\s+", spec)).partition(" => ")
        text = _SLOT.sub(lambda slot: self._slot(slot[1]).text if self._known(slot[1]) else slot[0], text)
        if arrow:
            return Said(text, json.loads(value))
        if name in self.copied - self.constrained and rng.random() < self.novelty:
            text = values.unfamiliar(rng, text)
        return Said(text, text)

    def _known(self, name: str) -> bool:
        return name.rstrip("0123456789") in {*self.toolset.slots, *TEXTS, "date", "time", "year"}

    def _built_in(self, name: str) -> Said:
        if name == "date":
            return values.day(self.rng, self.today)
        if name == "time":
            return values.clock(self.rng)
        if name == "timeslot":
            return values.timeslot(self.rng)
        if name == "duration":
            return values.duration(self.rng)
        if name == "timezone":
            return values.timezone(self.rng)
        if name == "year":
            year = 2026 - int(70 * self.rng.random() ** 2)
            return Said(str(year), year)
        if name not in TEXTS:
            raise ValueError(f"unknown slot {{{name}}}")
        return Said(*[TEXTS[name](self.rng)] * 2)

    def _value(self, value: Any, schema: Schema) -> Any:
        if isinstance(value, str):
            slots = [name for name in _SLOT.findall(value) if self._known(name)]
            if any(name not in self.said for name in slots):
                return _UNSAID
            return _SLOT.sub(lambda slot: self._as_said(slot[1]) if slot[1] in slots else slot[0], value)
        if isinstance(value, list):
            items = [self._value(item, schema.get("items", {})) for item in value]
            return [item for item in items if item is not _UNSAID] or (_UNSAID if value else [])
        if not isinstance(value, dict):
            return value
        if "$slot" in value:
            return self._slot_value(value["$slot"], schema)
        if "$day" in value:
            day, clock = (self._value(value[part], {"format": part}) for part in ("$day", "$clock"))
            return _UNSAID if _UNSAID in (day, clock) else f"{day}T{clock[:5]}:00"
        return self._object(value, schema, inner=True)

    def _object(self, value: dict[str, Any], schema: Schema, inner: bool = False) -> Any:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        fields = {key: self._value(item, properties.get(key, {})) for key, item in value.items()}
        stated = {key: item for key, item in fields.items() if item is not _UNSAID and item is not None}
        if inner and any(item is _UNSAID and (key in required or not stated) for key, item in fields.items()):
            return _UNSAID
        return {key: stated.get(key) for key in fields if key in stated or key in required}

    def _as_said(self, name: str) -> str:
        text = self.said[name].text
        return text.removeprefix("on ") if name.startswith("date") else text

    def _slot_value(self, name: str, schema: Schema) -> Any:
        if edge := re.fullmatch(r"(timeslot\d?)_(start|end)", name):
            return self.said[edge[1]].value[edge[2] == "end"] if edge[1] in self.said else _UNSAID
        if name not in self.said:
            return _UNSAID
        value, kind, base = self.said[name].value, schema.get("type"), name.rstrip("0123456789")
        if base in ("date", "time") and base not in self.toolset.slots:
            formatted = "format" in schema or _FORMAT_HINT.search(schema.get("description", ""))
            return value if formatted else self._as_said(name)
        if kind == "string" and type(value) in (int, float):
            return str(value)
        if kind in ("integer", "number") and isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
            return float(value) if "." in value else int(value)
        return value
