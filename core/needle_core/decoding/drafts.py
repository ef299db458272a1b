"""Guesses at what the model writes next. A good guess saves a pass over the weights; a bad one only costs time."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from needle_core.decoding.cursor import ARGUMENTS_DEPTH, CALL_DEPTH, Cursor
from needle_core.decoding.satisfiability import allowed_values
from needle_core.decoding.schemas import branches, compact_json
from needle_core.decoding.tools import Tool

_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
_NAME = re.compile(r"""(?<=\s["'])\w[^"']*(?=["'])|(?<=[a-z,] )[A-Z][\w-]+(?: [A-Z][\w-]+)*""")
# A copied span tends to run up to punctuation or a word that starts the next phrase.
_SPAN_END = re.compile(r"""[,;:.!?](?:\s|$)|["\n]|'(?!\w)|$| (?:and|at|by|for|from|in|is|of|on|then|to|with)\b""")


class _Argument(NamedTuple):
    required: bool
    kind: str
    options: tuple[str, ...]  # An enum's members, as JSON.


class Drafter:
    """Guesses from the request, the schemas and Needle's own reasoning. `tools` has the likeliest first."""

    def __init__(self, tools: Sequence[Tool], request: str, *, expects_call: bool) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._request, self._folded = request, request.lower()
        self._expects_call = expects_call
        self.reasoning = ""

    def prose(self, text: str) -> str:
        """Needle's reasoning quotes spans of the request, so finish an open quotation."""
        before, quote, opened = text.rpartition("'")
        if not quote or not opened or before[-1:].isalnum() or opened[0] in " ;,.":
            return ""
        rest = self._rest_of_span(opened)
        return "" if rest is None else f"{rest}'"

    def calls(self, cursor: Cursor) -> str:
        """Continue the call list, as far as there is a fair guess."""
        depth, written = len(cursor.stack), cursor.text.decode(errors="ignore")
        if depth <= CALL_DEPTH:
            return "]"[: depth == 1] if cursor.closed and depth == 1 else self._opening(written)
        partial, top = cursor.partial.decode(errors="ignore"), cursor.stack[-1]
        if depth > ARGUMENTS_DEPTH:
            return (self._rest_of_span(partial[1:]) or "") if len(partial) > 1 and top.step is not None else ""
        arguments = _arguments(self._tools[cursor.name])
        unused = {key: argument for key, argument in arguments.items() if key not in top.keys}
        if not isinstance(top.step, str):
            return self._members(unused, written, partial, needed=written[-1] != "{").removeprefix(partial)
        if cursor.closed:
            return self._after_value(unused, written)
        colon = "" if partial or written[-1] == ":" else ":"
        value, complete = self._value(top.step, arguments.get(top.step), written, partial)
        return colon + value[len(partial) :] + (self._after_value(unused, written + value) if complete else "")

    def _opening(self, written: str) -> str:
        if not self._expects_call and len(written) <= 1:
            return "["[len(written) :]
        if written.endswith("}"):
            return "}]"
        start = written[max(written.rfind("},") + 2, 1) if "}," in written else 1 :]
        for name in sorted(self._tools, key=lambda name: self._evidence(name, written), reverse=True):
            head = f'{{"name":{compact_json(name)},"arguments":{{'
            if head.startswith(start):
                members = self._members(_arguments(self._tools[name]), written, "", needed=False)
                return "["[len(written) :] + head[len(start) :] + members
        return ""

    def _evidence(self, name: str, written: str) -> int:
        """Needle's reasoning names the arguments of the tool that it is about to call."""
        named = sum(f"{word} " in self.reasoning for word in (name, *_arguments(self._tools[name])))
        return named - 10 * (f'"{name}"' in written)

    def _members(self, unused: dict[str, _Argument], written: str, partial: str, *, needed: bool) -> str:
        keys = [key for key in unused if compact_json(key).startswith(partial)]
        likely = [key for key in keys if self._is_likely(key, unused[key], written)] or keys[: needed or bool(partial)]
        if not likely:
            return "" if keys else "}}]"[: 3 * (not needed)]
        key = min(likely, key=lambda key: self.reasoning.find(f"{key} ") % (len(self.reasoning) + 1))
        value, complete = self._value(key, unused[key], written, "")
        others = {other: argument for other, argument in unused.items() if other != key}
        return f"{compact_json(key)}:{value}{self._after_value(others, written + value) if complete else ''}"

    def _after_value(self, unused: dict[str, _Argument], written: str) -> str:
        if any(self._is_likely(key, argument, written) for key, argument in unused.items()):
            return f",{self._members(unused, written, '', needed=True)}"
        return "}}]"

    def _is_likely(self, key: str, argument: _Argument, written: str) -> bool:
        if argument.required or self.reasoning:
            return argument.required or f"{key} " in self.reasoning
        return self._value(key, argument, written, "")[1]

    def _value(self, key: str, argument: _Argument | None, written: str, partial: str) -> tuple[str, bool]:
        """Return JSON that starts with `partial`, and whether it is a whole value."""
        _, kind, options = argument or _Argument(False, "", ())
        guesses = []
        if stated := self.reasoning and re.search(rf"\b{re.escape(key)} ('.*?'(?!\w)|[\w.-]*\w)", self.reasoning):
            guesses.append(stated[1].replace("'", '"'))
        if options:
            guesses += [option for option in options if option.strip('"').replace("_", " ").lower() in self._folded]
            guesses += options if len(partial) > 1 else ()
        elif kind in ("integer", "number"):
            numbers = _NUMBER.findall(self._request)
            guesses += [number for number in numbers if partial or f":{number}" not in written]
        elif len(partial) > 1 and (rest := self._rest_of_span(partial[1:])) is not None:
            guesses.append(f'{partial}{rest}"')
        elif kind == "string":
            guesses += [f'"{name}"' for name in _NAME.findall(self._request) if name not in written]
        for guess in guesses:
            if guess.startswith(partial):
                return guess, True
        return partial or {"string": '"', "array": "[", "object": '{"'}.get(kind, ""), partial in ("true", "false")

    def _rest_of_span(self, opened: str) -> str | None:
        folded = opened.lower()
        start = self._folded.find(f" {folded}") + 1 or self._folded.find(folded)
        end = _SPAN_END.search(self._request, start + len(folded))
        return self._request[start + len(folded) : end.start()][:80] if start >= 0 and end else None


@lru_cache(maxsize=1024)
def _arguments(tool: Tool) -> dict[str, _Argument]:
    root = tool.parameters
    top = branches(root, root)[0]
    arguments = {}
    for key, field in top.get("properties", {}).items():
        schema = branches(field, root)[0]
        options = tuple(map(compact_json, allowed_values(schema) or ()))
        arguments[key] = _Argument(key in top.get("required", ()), schema.get("type", ""), options)
    return arguments
