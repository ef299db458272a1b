"""A schema's fields, and what is found for each."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from needle_core.text.labels import SUMS, Fit, Label, read_label
from needle_core.text.words import Span
from needle_core.tools.schemas import branches, resolve
from needle_core.types.results import Evidence, Finding, Kind, Repair
from needle_core.types.tool import Schema, Tool


@dataclass(frozen=True, eq=False)
class Field:
    tool: Tool
    name: str
    written: Any  # Its schema, as the tool has it.
    is_required: bool = True

    @cached_property
    def schema(self) -> Schema:
        """Its schema apart from null, or nothing if there are alternatives."""
        options = [each for each in branches(self.written, self.tool.parameters) if each.get("type") != "null"]
        return options[0] if len(options) == 1 else {}

    @property
    def is_nullable(self) -> bool:
        return any(each.get("type") == "null" for each in branches(self.written, self.tool.parameters))

    @property
    def options(self) -> list[Any]:
        return [option for option in self.schema.get("enum", ()) if option is not None]

    @property
    def is_number(self) -> bool:
        return self.schema.get("type") in ("number", "integer")

    @property
    def is_text(self) -> bool:
        """Whether its value is written just as the document has it."""
        is_converted = self.schema.get("format") in ("date", "time", "date-time", "duration")
        return self.schema.get("type") == "string" and not (self.options or is_converted or "pattern" in self.schema)

    @property
    def is_per_unit(self) -> bool:
        return self.label.means("price") and bool(re.search("(?i)unit|each", self.name))

    @property
    def is_date(self) -> bool:
        return self.schema.get("format") in ("date", "date-time")

    @property
    def is_list(self) -> bool:
        return self.schema.get("type") == "array" and "prefixItems" not in self.schema

    @property
    def item(self) -> "Field":
        return replace(self, written=self.schema.get("items", {}), is_required=True)

    @property
    def inner(self) -> list["Field"]:
        return fields_of(self.tool, self.schema)

    @cached_property
    def label(self) -> Label:
        own = read_label(self.name)
        if own.means("total", "amount") and "subtotal" in read_label(self.schema.get("description", "")).meaning:
            return read_label("subtotal")
        return self._briefly(own)

    def fit(self, label: Label) -> Fit:
        return self.label.fit(self._briefly(label))

    def _briefly(self, label: Label) -> Label:
        """In an invoice, "Invoice date" is the date. And "Due" is a due date, if the field is one."""
        label = label.without(read_label(self.tool.name).meaning - SUMS)
        return label.without(frozenset({"date"} if self.is_date else {"name", "full"} if self.is_text else ()))

    def doubt(self, kind: Kind, message: str) -> Finding:
        return Finding(kind, message, self.tool.name, self.name)

    def evidence(self, span: Span) -> Evidence:
        return Evidence(0, self.name, "request", *span)


@dataclass
class Found:
    """A field's value, or None, with all that speaks for it and against it."""

    value: Any = None
    evidence: list[Evidence] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    confidence: float = 1.0
    repairs: list[Repair] = field(default_factory=list)

    @property
    def places(self) -> list[Evidence]:
        return [each for each in self.evidence if each.source == "request"]

    def touches(self, start: int, end: int) -> bool:
        return any(place.start < end and start < place.end for place in self.places)

    def doubted(self, finding: Finding) -> "Found":
        return replace(self, findings=[*self.findings, finding])

    def moved(self, path: str) -> "Found":
        """The same at another path."""
        return self.renamed(lambda _: path)

    def renamed(self, rename: Callable[[str], str]) -> "Found":
        evidence = [replace(each, argument=rename(each.argument)) for each in self.evidence]
        findings = [replace(each, argument=rename(each.argument or "")) for each in self.findings]
        return replace(self, evidence=evidence, findings=findings)


Values = dict[str, Found]


def combined(value: Any, parts: Iterable[Found]) -> Found:
    """A list or an object is as doubtful as its most doubtful part."""
    whole = Found(value)
    for part in parts:
        whole.evidence += part.evidence
        whole.findings += part.findings
        whole.repairs += part.repairs
        whole.confidence = min(whole.confidence, part.confidence)
    return whole


def joined(field: Field, parts: Iterable[Found]) -> Found:
    """One list of the items of several, with their paths counted through."""
    items: list[object] = []
    index = re.compile(rf"(?<=^{re.escape(field.name)}\.)\d+")

    def counted_on(path: str) -> str:
        return index.sub(lambda own: str(int(own[0]) + len(items)), path)

    renamed = []
    for part in parts:
        renamed.append(part.renamed(counted_on))
        items += part.value or []
    return combined(items, renamed)


def unread(field: Field, found: Found, lost: Sequence[Span]) -> Found:
    if not lost:
        return found
    others = f" and {len(lost) - 1} more like it" if len(lost) > 1 else ""
    message = f"The list of {field.name} may be incomplete: {lost[0].text!r:.80}{others} could not be read."
    return found.doubted(field.doubt("unserved", message))


def fields_of(tool: Tool, schema: Schema) -> list[Field]:
    schema = resolve(schema, tool.parameters)
    required = schema.get("required", ())
    return [Field(tool, name, written, name in required) for name, written in schema.get("properties", {}).items()]


def asking_for(tool: Tool, fields: Sequence[Field]) -> Tool:
    """The tool with these fields in place of its own."""
    root = resolve(tool.parameters, tool.parameters)
    if not root.get("properties"):
        return tool
    properties = {each.name: each.written for each in fields}
    required = [each.name for each in fields if each.is_required]
    definitions = {key: value for key, value in root.items() if key in ("$defs", "definitions")}
    return replace(tool, parameters={"type": "object", "properties": properties, "required": required, **definitions})
