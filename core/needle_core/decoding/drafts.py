"""Guesses at what the model writes next. A good guess saves a pass over the weights; a bad one only costs time."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from needle_core.decoding.copying import unescaped
from needle_core.decoding.cursor import ARGUMENTS_DEPTH, CALL_DEPTH, Cursor
from needle_core.text.words import keywords
from needle_core.tools.satisfiability import allowed_values
from needle_core.tools.schemas import branches, compact_json
from needle_core.types.tool import Tool

SOURCE_CHARACTERS = 4_000
GUESS_CHARACTERS = 90
GUESSED_ARGUMENTS = 16

_NUMBER = re.compile(r"(?<![\w.:-])-?\d+(?:\.\d+)?(?![:\d])")
_NAME = re.compile(r"""(?<=\s["'])\w[^"']*(?=["'])|(?<=[a-z,] )[A-Z][\w-]+(?:[ .][A-Z][\w-]+)*""")
# A copied span tends to run up to punctuation or a word that starts the next phrase.
_SPAN_END = re.compile(
    r"""[,;:.!?](?:\s|$)|["\n]|'(?!\w)|$| (?:and|at|by|for|from|in|is|of|off|on|please|then|to|with)\b"""
)
_SWITCHING_OFF = re.compile(r"\b(?:off|disable|stop|no|without)\b")
_OPENINGS = {"string": '"', "array": "[", "object": '{"'}


class _Argument(NamedTuple):
    required: bool = False
    kind: str = ""
    options: tuple[str, ...] = ()  # An enum's members, as JSON.


class Drafter:
    """Guesses from the user's words, the schemas and Needle's own reasoning.

    `tools` has the likeliest first, and `expected` names those that the request seems to call, in order.
    `background` holds results and the system text, from which the model copies ids.
    """

    def __init__(self, tools: Sequence[Tool], expected: Sequence[str], source: str, background: str) -> None:
        self._tools, self._expected = {tool.name: tool for tool in tools}, expected
        self._source = source = source[:SOURCE_CHARACTERS]
        self._folded, self._numbers, self._names = source.lower(), _NUMBER.findall(source), _NAME.findall(source)
        self._background = background[:SOURCE_CHARACTERS]
        self._horizon = 0
        self.reasoning = ""

    def prose(self, text: str) -> str:
        """Needle's reasoning quotes spans of the request, so finish an open quotation."""
        before, quote, opened = text.rpartition("'")
        if not quote or not opened or before[-1:].isalnum() or opened[0] in " ;,.":
            return ""
        rest = self._rest_of_span(opened)
        # A quotation that opens a step is mapped to an argument.
        return "" if rest is None else f"{rest}'" + " ->" * (not before or before.endswith("; "))

    def calls(self, cursor: Cursor) -> str:
        """Continue the call list, as far as there is a fair guess."""
        depth, text = len(cursor.stack), cursor.text.decode(errors="ignore")
        self._horizon = len(text) + GUESS_CHARACTERS
        return self._continued(cursor, text)[len(text) :] if depth > CALL_DEPTH else self._call(text)[len(text) :]

    # Each of these takes the answer so far, and returns it with a guess behind it.

    def _continued(self, cursor: Cursor, text: str) -> str:
        partial, top = cursor.partial.decode(errors="ignore"), cursor.stack[-1]
        before, outer = text.removesuffix(partial), cursor.stack[CALL_DEPTH]
        arguments = _arguments(self._tools[cursor.name])
        unused = {key: argument for key, argument in arguments.items() if key not in outer.keys}
        if len(cursor.stack) > ARGUMENTS_DEPTH:
            rest = self._rest_of_string(partial[1:]) if partial[1:] and top.step is not None else None
            if rest is not None and partial[0] == '"':
                return f'{text}{rest}"' + "]" * isinstance(top.step, int)
            return text
        if not isinstance(top.step, str):
            return self._member(before, unused, partial)
        if cursor.closed:
            return self._after_value(text, unused)
        return self._value(
            before.removesuffix(":") + ":", top.step, arguments.get(top.step, _Argument()), unused, partial
        )

    def _call(self, text: str) -> str:
        if text.endswith("}"):
            return self._after_call(text if text.endswith("}}") else text + "}")
        evidence = {name: self._evidence(name, text) for name in self._tools}
        if len(text) <= 1 and max(evidence.values()) < (1 if self.reasoning else 0.5):
            return "[]"
        text = text or "["
        start = text.rfind("},") + 2 if "}," in text else 1
        for name in sorted(evidence, key=evidence.__getitem__, reverse=True):
            head = f'{text[:start]}{{"name":{compact_json(name)},"arguments":{{'
            if head.startswith(text):
                return self._member(head, _arguments(self._tools[name]), "")
        return text

    def _after_call(self, text: str) -> str:
        waiting = any(f'"{name}",' not in text for name in self._expected[1:])
        return self._call(text + ",") if waiting and len(text) < self._horizon else text + "]"

    def _member(self, text: str, unused: dict[str, _Argument], partial: str) -> str:
        keys = [key for key in unused if compact_json(key).startswith(partial)]
        likely = [key for key in keys if self._is_likely(key, unused[key], text)]
        if not likely and (not keys or (text[-1] == "{" and not partial)):
            return text + partial if unused else self._after_call(text + "}}")
        # Needle writes keys in the order in which it reasoned about them.
        key = min(likely or keys, key=lambda key: self.reasoning.find(f"{key} ") % (len(self.reasoning) + 1))
        others = {other: argument for other, argument in unused.items() if other != key}
        return self._value(f"{text}{compact_json(key)}:", key, unused[key], others, "")

    def _value(self, text: str, key: str, argument: _Argument, unused: dict[str, _Argument], partial: str) -> str:
        guesses = self._values(key, argument, text, partial)
        if argument.kind == "boolean":
            guesses.append("false" if _SWITCHING_OFF.search(self._folded) else "true")
        guesses += ["true", "false", "null", *argument.options] if partial.strip('"') else []
        if value := next((guess for guess in guesses if guess.startswith(partial)), None):
            return self._after_value(text + value, unused)
        return text + (partial or _OPENINGS.get(argument.kind, ""))

    def _after_value(self, text: str, unused: dict[str, _Argument]) -> str:
        if len(text) > self._horizon:
            return text
        if any(self._is_likely(key, argument, text) for key, argument in unused.items()):
            return self._member(text + ",", unused, "")
        return self._after_call(text + "}}")

    def _evidence(self, name: str, text: str) -> float:
        """Needle's reasoning names the arguments of the tool that it is about to call."""
        named = sum(f"{word} " in self.reasoning for word in (name, *_arguments(self._tools[name])))
        if f'"{name}",' in text:
            return -1 if self.reasoning else 0.05
        return named + (0.5 / (1 + self._expected.index(name)) if name in self._expected else 0)

    def _is_likely(self, key: str, argument: _Argument, text: str) -> bool:
        if argument.required or self.reasoning:
            return argument.required or f"{key} " in self.reasoning
        return bool(self._values(key, argument, text, ""))

    def _values(self, key: str, argument: _Argument, text: str, partial: str) -> list[str]:
        """Return the values, as JSON, that the user's words or the reasoning suggest."""
        found = []
        if stated := re.search(r" ('.*?'(?!\w)|[\w.-]*\w)", " " + self.reasoning.partition(f"{key} ")[2]):
            found.append(stated[1].replace("'", '"'))
        if argument.options:
            return found + [option for option in argument.options[:32] if _stem(option) in self._folded]
        if argument.kind in ("integer", "number"):
            return found + [number for number in self._numbers if partial or f":{number}" not in text]
        if partial[1:] and partial[0] == '"' and (rest := self._rest_of_string(partial[1:])) is not None:
            return [*found, f'{partial}{rest}"']
        return found + [compact_json(name) for name in self._names if name not in text and argument.kind == "string"]

    def _rest_of_string(self, opened: str) -> str | None:
        """Like `_rest_of_span`, with both as they stand inside a JSON string."""
        plain = unescaped(opened)
        if plain is None:
            return None
        listed = re.search(rf'(?<!\w){re.escape(plain)}([^\s",;)]*)', self._background)
        rest = self._rest_of_span(plain)
        rest = listed[1] if rest is None and listed else rest
        return None if rest is None else compact_json(rest)[1:-1]

    def _rest_of_span(self, opened: str) -> str | None:
        folded = opened.lower()
        start = self._folded.find(f" {folded}") + 1 or self._folded.find(folded)
        end = _SPAN_END.search(self._source, start + len(folded))
        return self._source[start + len(folded) : end.start()][:GUESS_CHARACTERS] if start >= 0 and end else None


@lru_cache(maxsize=4096)
def _stem(option: str) -> str:
    return max(keywords(option) or [option], key=len)


@lru_cache(maxsize=1024)
def _arguments(tool: Tool) -> dict[str, _Argument]:
    root = tool.parameters
    top = branches(root, root)[0]
    arguments = {}
    for key, field in list(top.get("properties", {}).items())[:GUESSED_ARGUMENTS]:
        schema = branches(field, root)[0]
        options = tuple(map(compact_json, allowed_values(schema) or ()))
        arguments[key] = _Argument(key in top.get("required", ()), schema.get("type", ""), options)
    return arguments
