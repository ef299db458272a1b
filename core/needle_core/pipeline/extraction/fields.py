"""A schema's fields, and what is found for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from needle_core.text.labels import SUMS, Fit, Label, read_label
from needle_core.text.words import Span
from needle_core.tools.schemas import branches, resolve
from needle_core.types.results import Evidence, Finding, Kind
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
    repairs: list[str] = field(default_factory=list)

    @property
    def places(self) -> list[Evidence]:
        return [each for each in self.evidence if each.source == "request"]

    def touches(self, start: int, end: int) -> bool:
        return any(place.start < end and start < place.end for place in self.places)

    def doubted(self, finding: Finding) -> "Found":
        return replace(self, findings=[*self.findings, finding])

    def moved(self, old: str, new: str) -> "Found":
        """The same under another path."""

        def path(argument: str | None) -> str:
            return new + argument.removeprefix(old) if argument else new

        evidence = [replace(each, argument=path(each.argument)) for each in self.evidence]
        findings = [replace(each, argument=path(each.argument)) for each in self.findings]
        return replace(self, evidence=evidence, findings=findings)


def combined(value: Any, parts: Iterable[Found]) -> Found:
    """A list or an object is as doubtful as its most doubtful part."""
    whole = Found(value)
    for part in parts:
        whole.evidence += part.evidence
        whole.findings += part.findings
        whole.repairs += part.repairs
        whole.confidence = min(whole.confidence, part.confidence)
    return whole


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
