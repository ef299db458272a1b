"""The prompt of `smollm2-tools`. Its adapter is trained on exactly these tokens: a change here needs a new one.

A model keeps the version of the prompt that it was trained on.

<|im_start|>system
set_alarm: Set an alarm
 time str: As HH:MM
 repeat? daily|weekly<file_sep>date: 2027-03-09 Tue
The user is in Oslo.<|im_start|>user
wake me at six<|im_end|>
[{"name":"set_alarm","arguments":{"time":"06:00"}}]<jupyter_output>["ok"]<|im_end|>
[]
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from needle_core.decoding.prompts.base import Format, calls_json, results_json
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.text.system_text import date_fact, relevant_sentences, split_date
from needle_core.tools.schemas import branches, child, compact_json, properties, resolve
from needle_core.types.conversation import Call, Turn
from needle_core.types.tool import Schema, Tool

SYSTEM_CHARACTERS = {1: 400, 2: 600, 3: 600}  # By the version of the prompt.
TOOL_CHARACTERS = 300
ARGUMENT_CHARACTERS = 160
MAX_OPTIONS = 160
MAX_ARGUMENT_LINES = 120
MAX_NESTING = 4

_TYPE_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
# The adapter writes null for a type that it has not learnt. So any other format only stands in for a description, and
# patterns are left to the grammar.
_KNOWN_FORMATS = ("date", "time", "date-time")
# Before version 3, an untyped argument is shown with the type that its name's last word suggests.
_LIKELY_TYPES = {
    "str": """id name text message body query question input title subject topic to recipient user contact email url
        path file unit currency symbol language city country location address room item expression""",
    "float": "a b c x y z n amount count quantity price level percent temperature seconds minutes hours days",
}
_TYPE_BY_NAME = {word: kind for kind, words in _LIKELY_TYPES.items() for word in words.split()}


class CompactFormat(Format):
    """Earlier replies are left out, and a turn that ran nothing shows only its request."""

    markers = ("<|im_start|>", "<|im_end|>", "<file_sep>", "<jupyter_output>")
    writes_null = True

    def __init__(self, vocabulary: Vocabulary, version: int) -> None:
        super().__init__(vocabulary)
        self.version = version

    @cached_property
    def request_opening(self) -> list[int]:
        return [self.vocabulary.markers["<|im_start|>"], *self.vocabulary.encode("user\n")]

    @cached_property
    def answer_opening(self) -> list[int]:
        return [self.vocabulary.markers["<|im_end|>"], *self.vocabulary.encode("\n")]

    def prefix(self, tools: tuple[Tool, ...], system: str, request: str) -> tuple[list[int], int, int]:
        markers, encode = self.vocabulary.markers, self.vocabulary.encode
        day, text = split_date(system)
        tokens = [markers["<|im_start|>"], *encode("system")]
        for tool in tools:
            tokens += _tool_tokens(self.vocabulary, tool, self.version < 3)
        tokens.append(markers["<file_sep>"])
        pinned = len(tokens)
        tokens += encode(date_fact(day))
        if len(text) > (budget := SYSTEM_CHARACTERS[self.version]):
            kept = relevant_sentences(text, request, " ".join(map(tool_text, tools)), budget)
            return tokens + (encode(f"\n{kept}") if kept else []), pinned, len(tokens)
        tokens += encode(f"\n{text}") if text else []
        return tokens, pinned, len(tokens) + len(self.request_opening)

    def request(self, text: str) -> list[int]:
        return self.request_opening + self.vocabulary.encode(text.strip()) + self.answer_opening

    def past_answer(self, tools: Sequence[Tool], turn: Turn, result_characters: int) -> list[int]:
        tokens = self.answer(tools, turn.calls) if turn.calls else []
        if turn.results:
            results = self.vocabulary.encode(results_json(turn.results, result_characters))
            tokens += [self.vocabulary.markers["<jupyter_output>"], *results, *self.answer_opening]
        return tokens

    def answer(self, tools: Sequence[Tool], calls: Sequence[Call], reasoning: str = "", reply: str = "") -> list[int]:
        schemas = {tool.name: tool.parameters for tool in tools}
        roots = [schemas.get(call.name, {}) for call in calls]
        tidy = [
            Call(call.name, _canonical(call.arguments, root, root)) for call, root in zip(calls, roots, strict=True)
        ]
        return self.vocabulary.encode(calls_json(tidy))


@lru_cache(maxsize=4096)
def tool_text(tool: Tool, guesses_types: bool = False) -> str:
    """Return one line for a tool and one for each argument, with fields indented under their object."""
    root = tool.parameters
    lines = islice(_argument_lines(branches(root, root), root, (), guesses_types), MAX_ARGUMENT_LINES)
    return "\n".join([_line(tool.name, tool.description, TOOL_CHARACTERS), *lines])


@lru_cache(maxsize=4096)
def _tool_tokens(vocabulary: Vocabulary, tool: Tool, guesses_types: bool) -> list[int]:
    return vocabulary.encode(f"\n{tool_text(tool, guesses_types)}")


def _canonical(value: Any, schema: Any, root: Schema) -> Any:
    """Give each value one spelling, with keys in the schema's order, so that the model has one thing to learn."""
    if isinstance(value, dict):
        keys = [key for key in properties(schema, root) | value if key in value]
        return {key: _canonical(value[key], child(schema, key, root), root) for key in keys}
    if isinstance(value, list):
        return [_canonical(item, child(schema, index, root), root) for index, item in enumerate(value)]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _argument_lines(objects: list[Schema], root: Schema, parents: tuple[Schema, ...], guesses: bool) -> Iterator[str]:
    fields = {key: value for each in objects for key, value in each.get("properties", {}).items()}
    if len(parents) == MAX_NESTING or fields in parents:
        return
    for name, field in fields.items():
        schema, inner = resolve(field, root), list[Schema]()
        required = any(name in each.get("required", ()) for each in objects)
        kind = _type_text(schema, root, inner, 0)
        kind = _TYPE_BY_NAME.get(name.rpartition("_")[2], kind) if guesses and kind == "any" else kind
        head = f"{name}{'' if required else '?'} {kind}"
        if schema.get("default") not in (None, "", [], {}):
            head += f" ={_literal(schema['default']):.40}"
        formats = (option.get("format") for option in branches(schema, root) if option.get("type") == "string")
        description = schema.get("description") or next((f for f in formats if f and f not in _KNOWN_FORMATS), "")
        yield " " * (len(parents) + 1) + _line(head, description, ARGUMENT_CHARACTERS)
        yield from _argument_lines(inner, root, (*parents, fields), guesses)


def _type_text(schema: Any, root: Schema, objects: list[Schema], depth: int) -> str:
    """Describe a type, and collect the objects in it whose fields need lines of their own."""
    options = branches(schema, root)[:MAX_OPTIONS] if depth < MAX_NESTING else [{}]
    options = [option for option in options if option.get("type") != "null"] or options
    return "|".join(dict.fromkeys(_branch_text(option, root, objects, depth + 1) for option in options))


def _branch_text(schema: Schema, root: Schema, objects: list[Schema], depth: int) -> str:
    kind = schema.get("type", "any")
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return "|".join(map(_literal, values[:MAX_OPTIONS])) + "|..." * (len(values) > MAX_OPTIONS)
    if schema.get("properties"):
        objects.append(schema)
        return "object"
    if kind == "array":
        items = schema.get("prefixItems") or [schema.get("items")]
        inner = ",".join(_type_text(item, root, objects, depth) for item in items)
        return "list" if inner == "any" else f"list[{inner}]"
    if kind == "object":
        inner = _type_text(schema.get("additionalProperties"), root, objects, depth)
        return "dict" if inner == "any" else f"dict[{inner}]"
    if kind == "string" and schema.get("format") in _KNOWN_FORMATS:
        return str(schema["format"])
    name: str = _TYPE_NAMES.get(kind) or kind
    bounds = [schema.get(f"m{end}imum", schema.get(f"exclusiveM{end}imum")) for end in ("in", "ax")]
    low, high = ("" if bound is None or abs(bound) >= 1e9 else _literal(bound) for bound in bounds)
    return f"{name} {low}..{high}" if low or high else name


def _literal(value: Any) -> str:
    return value if isinstance(value, str) and value else compact_json(_canonical(value, {}, {}))


def _line(head: str, description: str, limit: int) -> str:
    text = " ".join(description.split())
    if len(text) > limit:
        sentences, words = text[:limit].rpartition(". ")[0], text[:limit].rpartition(" ")[0]
        text = sentences if len(sentences) > limit // 2 else words or text[:limit]
    head = " ".join(head.split())
    return f"{head}: {text.removesuffix('.')}" if text else head
