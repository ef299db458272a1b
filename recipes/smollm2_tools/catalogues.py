"""Rules that choose the tools on offer and vary how their schemas are written."""

import re
from dataclasses import replace
from random import Random
from typing import Any

from needle_core.types.conversation import Call
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.expansion import choose
from recipes.smollm2_tools.rewording import leaves, map_leaves, mention, words_of
from recipes.smollm2_tools.signatures import Schema
from recipes.smollm2_tools.values import code

_SIZES = {1: 20, 2: 13, 3: 15, 4: 13, 5: 12, 6: 9, 7: 7, 8: 6, 10: 2, 12: 1}
_STYLES = (
    "_".join,
    "_".join,
    lambda words: words[0] + "".join(map(str.capitalize, words[1:])),
    lambda words: "".join(map(str.capitalize, words)),
)
_NAME_STYLES = (*_STYLES * 4, "-".join, "-".join, lambda words: "_".join(words).upper())
_SYNONYMS = (
    ("get", "fetch", "retrieve", "lookup", "read"),
    ("create", "add", "new", "make"),
    ("delete", "remove"),
    ("search", "find", "query"),
    ("calculate", "compute", "calc"),
    ("update", "edit", "modify"),
    ("start", "begin"),
)
_NAMESPACES = "(api|app|tools|service|mcp|client|core|utils|v2|ACTION|functions|assistant)(.|.|_|__)"
_FILLERS = (
    "(Returns|It returns|The result is) (a confirmation|the result as JSON|a dictionary|a status message|a string).",
    "(Use|Call) this (tool|function) (only |)when the user asks for it.",
    "Raises an error if the (input is invalid|service is unavailable|request fails).",
    "This (function|method|tool) (is part of the public API|may take a few seconds|requires no further setup).",
)
_FORMAT_NOTES = {
    "date": "(YYYY-MM-DD|in YYYY-MM-DD format|ISO date|as an ISO 8601 date|format: yyyy-mm-dd|e.g. 2024-01-31)",
    "time": "(HH:MM|24-hour HH:MM|in HH:MM format|24h time, e.g. 14:30)",
    "date-time": "(ISO 8601 date and time|YYYY-MM-DDTHH:MM:SS|in ISO 8601 format, e.g. 2024-01-31T09:00:00)",
}
_SPARE_ARGUMENTS: dict[str, Schema] = {
    "verbose": {"type": "boolean", "description": "Whether to include details", "default": False},
    "dry_run": {"type": "boolean", "description": "Only simulate the action"},
    "timeout_ms": {"type": "integer", "description": "How long to wait for the server", "default": 5000},
    "request_id": {"type": "string", "description": "Identifier for tracing"},
    "page_token": {"type": "string", "description": "Token of the next page"},
    "output_format": {"type": "string", "enum": ["json", "xml", "text"], "default": "json"},
    "locale": {"type": "string", "description": "Locale of the response, e.g. en-US"},
}


def shortlist(rng: Random, corpus: Corpus, draft: Draft, without: Schema | None = None) -> None:
    """Offer the tools that the answer needs, then others of their set, near ones and strangers."""
    needed = {draft.tempting, *(call.name for call in draft.turns[-1].calls)}
    needed |= {call.name for turn in draft.turns for call in turn.calls if rng.random() < 0.9}
    own = [tool for tool in rng.sample(draft.tools, len(draft.tools)) if tool is not without]
    own.sort(key=lambda tool: tool["name"] not in needed)
    size = max(rng.choices(list(_SIZES), list(_SIZES.values()))[0], sum(tool["name"] in needed for tool in own))
    chosen = {tool["name"]: tool for tool in own[:size]}
    anchors = [without] if without else [tool for tool in own if tool["name"] in needed]
    # Only a request that some known tool serves is sure not to be served by a stranger.
    if anchors and (not chosen or rng.random() < 0.4):
        near = corpus.neighbours(rng.choice(anchors))
        for _ in range(40):
            if len(chosen) >= min(size, len(own) + 3):
                break
            other = rng.choice(near if near and rng.random() < 0.7 else corpus.tools)
            if all(corpus.differ(anchor, other) for anchor in anchors):
                chosen.setdefault(other["name"], other)
    draft.tools = list(chosen.values())


def require_unstated(rng: Random, draft: Draft) -> bool:
    """Make an argument required that the request does not give, so that the answer holds a null."""
    turn = draft.turns[-1]
    call = turn.calls[0]
    position, tool = next((i, tool) for i, tool in enumerate(draft.tools) if tool["name"] == call.name)
    parameters = tool["parameters"]
    unstated = [
        key
        for key, schema in parameters.get("properties", {}).items()
        if key not in call.arguments and schema.get("type") != "boolean" and "default" not in str(schema).lower()
    ]
    if not unstated:
        return False
    key = rng.choice(unstated)
    draft.tools[position] = tool | {"parameters": parameters | {"required": [*parameters.get("required", ()), key]}}
    draft.turns[-1] = replace(turn, calls=(Call(call.name, call.arguments | {key: None}),))
    return True


class Restyling:
    """Rewrites a catalogue as another programmer might have, and the calls with it."""

    def __init__(self, rng: Random, corpus: Corpus, draft: Draft) -> None:
        self.rng, self.corpus, self.draft = rng, corpus, draft
        self.said = " ".join(str(turn.query) for turn in draft.turns)
        self.name_style = rng.choice(_NAME_STYLES) if rng.random() < 0.5 else None
        self.key_style = rng.choices(_STYLES, (2, 2, 3, 1))[0] if rng.random() < 0.3 else None
        self.enum_style = rng.choice((str.upper, str.capitalize, str.lower)) if rng.random() < 0.12 else None
        self.namespace = choose(rng, _NAMESPACES) if rng.random() < 0.08 else ""
        self.opaque, self.terse, self.bare = rng.random() < 0.015, rng.random() < 0.22, rng.random() < 0.04
        # A lone record type may be known by its fields alone.
        self.nameless = len(draft.tools) == 1 and len(draft.tools[0]["parameters"].get("properties", ())) > 1
        self.nameless = self.nameless and not draft.rules and rng.random() < 0.04
        self.wordy, self.lax = rng.random() < 0.15, rng.random() < 0.12

    def apply(self) -> None:
        calls = [call for turn in self.draft.turns for call in turn.calls]
        rewritten: dict[int, Call] = {}
        tools: dict[str, Schema] = {}
        for tool in self.draft.tools:
            own = [call for call in calls if call.name == tool["name"]]
            name = self._name(tool)
            name += "_2" * (name in tools)
            arguments = [dict(call.arguments) for call in own]
            parameters = self._parameters(tool.get("parameters", {}), arguments)
            tools[name] = {"name": name, "description": self._description(tool), "parameters": parameters}
            rewritten |= {id(call): Call(name, new) for call, new in zip(own, arguments, strict=True)}
        self.draft.tools = list(tools.values())
        turns = self.draft.turns
        self.draft.turns = [replace(t, calls=tuple(rewritten.get(id(call), call) for call in t.calls)) for t in turns]

    def _name(self, tool: Schema) -> str:
        if self.nameless:
            return self.rng.choice(("Output", "Record", "Data", "Schema", "Result", "Info", code(self.rng, "??")))
        if self.opaque and len(tool.get("description", "")) > 20 and not self.bare:
            return choose(self.rng, "(tool|fn|action|op)_") + str(self.rng.randrange(1000))
        if not self.name_style or len(words_of(tool["name"])) > 6:
            return self.namespace + tool["name"]
        words = words_of(tool["name"])
        for group in _SYNONYMS:
            if words[0] == group[0] and words[1:] and self.rng.random() < 0.4:
                words[0] = self.rng.choice(group)
        if len(words) == 2 and self.rng.random() < 0.06:
            return f"{words[-1]}.{self.name_style(words[:-1])}"
        return self.namespace + self.name_style(words)

    def _description(self, tool: Schema) -> str:
        text = tool.get("description", "")
        if self.nameless or (self.bare and len(words_of(tool["name"])) > 1):
            return ""
        return f"{text.rstrip('.')}. {choose(self.rng, self.rng.choice(_FILLERS))}" if self.wordy and text else text

    def _parameters(self, parameters: Schema, calls: list[dict[str, Any]]) -> Schema:
        """Return the new schema, and change `calls` to suit it."""
        rng, fields, required = self.rng, {}, []
        items = list(parameters.get("properties", {}).items())
        if rng.random() < 0.35:
            rng.shuffle(items)
        for key, schema in items:
            was_required, used = key in parameters.get("required", ()), [c[key] for c in calls if key in c]
            if not was_required and not used and rng.random() < 0.1:
                continue
            new_key = self.key_style(words_of(key)) if self.key_style else key
            new_key = key if new_key in fields or new_key in parameters["properties"] else new_key
            fields[new_key] = self._field(key, schema, used)
            always_given = bool(used) and len(used) == len(calls) and "default" not in schema
            if (was_required and (None in used or not self.lax)) or (always_given and rng.random() < 0.15):
                required.append(new_key)
            for call in (call for call in calls if key in call):
                call[new_key] = map_leaves(call.pop(key), lambda leaf, of=schema: self._option(leaf, of))  # type: ignore[misc]
        if rng.random() < 0.05:
            spare = rng.choice(list(_SPARE_ARGUMENTS))
            fields.setdefault(spare, _SPARE_ARGUMENTS[spare])
        return parameters | {"properties": fields, "required": required}

    def _option(self, value: Any, schema: Schema) -> Any:
        listed = isinstance(value, str) and value in schema.get("enum", ()) and len(value) > 3
        return self.enum_style(value) if self.enum_style and listed else value

    def _field(self, key: str, schema: Schema, used: list[Any]) -> Schema:
        rng, field, notes = self.rng, dict(schema), [schema.get("description", "").rstrip(".")]
        # A description may be all that explains a converted value, or an argument with a short name.
        copied = all(leaf is None or isinstance(leaf, bool) or mention(leaf, self.said) for leaf in leaves(used))
        if self.terse and len(key) > 2 and (copied or schema.keys() & {"enum", "format"}):
            notes = []
        if "enum" in field:
            field["enum"] = [self._option(option, schema) for option in rng.sample(field["enum"], len(field["enum"]))]
            field |= {"default": self._option(field["default"], schema)} if "default" in field else {}
            if rng.random() < 0.12 and None not in used and field.get("type") == "string":
                options = ", ".join(rng.choice(("{}", "'{}'")).format(option) for option in field.pop("enum"))
                notes.append(choose(rng, "(One of|Options:|Can be|Allowed values are|Either) ") + options)
        elif field.get("format") in _FORMAT_NOTES and rng.random() < 0.5:
            notes.append(choose(rng, _FORMAT_NOTES[field.pop("format")]))
        elif self.wordy and field.get("type") == "string" and copied and key in self.corpus.values:
            notes.append(choose(rng, "(e.g.|For example|Such as|Example:) ") + rng.choice(self.corpus.values[key])[:40])
        if "default" in field and rng.random() < 0.4:
            notes.append(
                choose(rng, "(Default is|Defaults to|Default:|Optional, default) ") + str(field.pop("default"))
            )
        if rng.random() < 0.25:
            field = {word: item for word, item in field.items() if word not in ("minimum", "maximum")}
        if field.get("type") == "integer" and rng.random() < 0.08:
            field["type"] = "number"
        return field | {"description": re.sub(r"^\. ", "", ". ".join(notes))}
