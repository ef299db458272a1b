"""Rules that choose the tools on offer and vary how their schemas are written."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.rewording import leaves, map_leaves, mention, words_of
from recipes.smollm2_tools.signatures import Schema, parameters_of
from recipes.smollm2_tools.values import code

_SIZES = {1: 13, 2: 11, 3: 15, 4: 14, 5: 24, 6: 9, 7: 6, 8: 7, 10: 1}
_MOST_UNSERVED = 2
_PLAIN_TYPES = ("string", "integer", "number")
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
    "(Only works|Works only|Operates) (within|inside) the (allowed|configured|connected) (scope|workspace|account).",
    "(Input should be|The input is|Expects) (a valid|a well-formed|a single) (JSON object|set of arguments|request).",
    "(Handles|Supports|Copes with) (large inputs|retries|most cases) and (gives|reports) (clear|detailed) errors.",
    "(Essential|Useful|Ideal|Perfect|Best) for (routine work|automation|everyday tasks|interactive use).",
    "(IMPORTANT|Note|NOTE|Warning): (requires authentication|results may be cached|calls are rate limited).",
    "(Do not|Never) (guess|make up) (values|parameters); (omit|leave out) (what is unknown|optional ones).",
    "This (function|method|tool) (is part of the public API|may take a few seconds|requires no further setup).",
)
_DEPRECATIONS = (
    "¤. (DEPRECATED|Deprecated): (Use|use|prefer) @( instead|).",
    "(DEPRECATED|Deprecated|Obsolete|Legacy)(:|.| -) ¤. (Use @ instead|Replaced by @|Please call @).",
    "¤. (This tool is deprecated|Kept for older clients|Will be removed soon)(; use @|, in favour of @|).",
)
_FORMAT_NOTES = {
    "date": "(YYYY-MM-DD|in YYYY-MM-DD format|ISO date|as an ISO 8601 date|format: yyyy-mm-dd|e.g. 2024-01-31)",
    "time": "(HH:MM|24-hour HH:MM|in HH:MM format|24h time, e.g. 14:30)",
    "date-time": "(ISO 8601 date and time|YYYY-MM-DDTHH:MM:SS|in ISO 8601 format, e.g. 2024-01-31T09:00:00)",
}
_SPARE_ARGUMENTS = """
    verbose?: bool = false # Whether to include details
    dry_run?: bool # Only simulate the action
    timeout_ms?: int = 5000 # How long to wait for the server
    request_id?: str # Identifier for tracing
    page_token?: str # Token of the next page
    cursor?: str # Pagination cursor from an earlier response
    output_format?: enum[json,xml,text] = "json"
    locale?: str # Locale of the response, e.g. en-US
    page?: int # Page number for pagination (default: 1)
    page_size?: int[1,100] # Results per page
    offset?: int = 0
    fields?: list[str] # Restrict the response to these fields
    expand?: list[str]
    metadata?: dict # Arbitrary key-value pairs
    idempotency_key?: str
    etag?: str # Only proceed if the resource still has this version
    tenant?: str # Tenant to act in. Defaults to the caller's
    workspace_id?: str
    profile?: str # Name of the credentials profile
    namespace?: str
    scope?: enum[user,team,global]
    callback_url?: str # Where to post the outcome
    retries?: int = 3
    use_cache?: bool = true
    raw?: bool # Return the response without simplifying it
    encoding?: str = "utf-8"
    api_version?: str
    session_id?: str # The session to reuse
    include_archived?: bool = false
    max_chars?: int = 8000 # Longest response to return
    on_behalf_of?: str # Admins only: the account to impersonate
    trace?: bool
    headers?: dict
    options?: dict # Further settings
    consistency?: enum[strong,eventual]
    parent_ref?: str
"""


def gather(rng: Random, corpus: Corpus, drafts: Iterable[Draft], count: int) -> tuple[list[Schema], list[Draft]]:
    """Return one catalogue, and up to `count` of the drafts whose answers are right for it."""
    size, offered, kept = rng.choices(list(_SIZES), list(_SIZES.values()))[0], list[Schema](), list[Draft]()
    for draft in islice(drafts, 4 * count):
        if not kept and draft.source == "servers" and rng.random() < 0.8:  # A real server fills the shortlist.
            size = rng.choice((5, 5, 6, 6, 7))
        # These fit any catalogue, and so would crowd out the rest.
        if not draft.needed and sum(not each.needed for each in kept) >= _MOST_UNSERVED:
            continue
        new = [tool for tool in draft.needed if tool not in offered]
        if kept and (len(offered) + len(new) > max(size, len(offered)) or any(draft.turns == d.turns for d in kept)):
            continue
        if all(_harmless(corpus, tool, draft) for tool in offered) and all(
            _harmless(corpus, tool, other) for tool in new for other in kept
        ):
            offered += new
            kept.append(draft)
        if len(kept) == count:
            break
    if not kept:
        return [], []
    own, near = kept[0].tools, corpus.neighbours(rng.choice(offered)) if offered and rng.random() < 0.3 else []
    for tool in (*rng.sample(own, len(own)), *rng.sample(near, min(len(near), 2))):
        if len(offered) < size and tool not in offered and all(_harmless(corpus, tool, draft) for draft in kept):
            offered.append(tool)
    return offered, kept


def _harmless(corpus: Corpus, tool: Schema, draft: Draft) -> bool:
    """Whether a draft's answer stays right with a tool on offer."""
    if tool in draft.tools:
        return True
    # Only a request that some known tool serves is sure not to be served by a stranger.
    return (
        bool(draft.needed)
        and not answers_anything(tool)
        and all(tool["name"] != own["name"] and corpus.differ(tool, own) for own in draft.needed)
    )


def answers_anything(tool: Schema) -> bool:
    """Whether a tool looks like a search, which is right for any question that no other tool serves."""
    return tool["parameters"].get("required") in (["query"], ["q"], ["question"], ["input"])


def withhold(rng: Random, tools: list[Schema], drafts: list[Draft]) -> tuple[list[Schema], list[Draft]]:
    """Take away the least used tool. Two of the plain requests for it stay, and must not run."""
    tool = min(rng.sample(tools, len(tools)), key=lambda tool: sum(tool in d.needed for d in drafts) or len(drafts))
    unserved = [d for d in drafts if tool in d.needed and len(d.turns) == len(d.calls) == 1][:2]
    if any(answers_anything(other) for other in tools if other is not tool):
        return tools, drafts
    unserved = [replace(draft, turns=[Turn(draft.turns[0].query)], rules=["tool-removed"]) for draft in unserved]
    return [other for other in tools if other is not tool], [d for d in drafts if tool not in d.needed] + unserved


def deprecate(rng: Random, draft: Draft) -> None:
    """Offer a twin of a called tool that says it is not to be used. Either may have the plainer name."""
    tool = rng.choice(draft.needed)
    old, new = tool["name"], tool["name"]
    first, *rest = words_of(old)
    other = choose(rng, "(@_v2|@_ex|@_item|@_record|@_data|@_entry|do_@|@_text|@_info)").replace("@", old)
    other = "_".join([first, rng.choice(("text", "single", "full", "basic")), *rest]) if rng.random() < 0.4 else other
    old, new = rng.choice(((old, other), (old, other), (other, new), (f"{old}_v1", new)))
    job = tool.get("description", "").rstrip(".")[:150]
    notice = choose(rng, rng.choice(_DEPRECATIONS)).replace("@", new).replace("¤", job)
    draft.tools = [each for each in draft.tools if each is not tool]
    draft.tools += [tool | {"name": new}, tool | {"name": old, "description": notice}]
    draft.change_calls(lambda call: Call(new, call.arguments) if call.name == tool["name"] else call)


def require_unstated(rng: Random, draft: Draft) -> None:
    """Make an argument required that one or two requests do not give, so that their answers hold a null."""
    tool = rng.choice(draft.needed)
    parameters = tool["parameters"]
    uses = [(turn, call) for turn in draft.turns for call in turn.calls if call.name == tool["name"]]
    for key, schema in parameters.get("properties", {}).items():
        lacking = [turn for turn, call in uses if key not in call.arguments]
        guessable = schema.get("type") == "boolean" or "default" in str(schema).lower()
        if 0 < len(lacking) < 3 and not guessable and not any(turn.results for turn in lacking):
            stricter = tool | {"parameters": parameters | {"required": [*parameters.get("required", ()), key]}}
            draft.tools[draft.tools.index(tool)] = stricter
            draft.change_calls(
                lambda c, key=key: Call(c.name, {key: None} | c.arguments) if c.name == tool["name"] else c  # type: ignore[misc]
            )
            return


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
        self.nameless = self.nameless and all(turn.calls for turn in draft.turns) and rng.random() < 0.04
        self.wordy, self.lax, self.wide = rng.random() < 0.22, rng.random() < 0.08, rng.random() < 0.14
        self.untyped, self.unlisted, self.docstrings = rng.random() < 0.09, rng.random() < 0.2, rng.random() < 0.07

    def apply(self) -> None:
        calls = self.draft.calls
        rewritten: dict[int, Call] = {}
        tools: dict[str, Schema] = {}
        for tool in self.draft.tools:
            own = [call for call in calls if call.name == tool["name"]]
            name = self._name(tool)
            name += "_2" * (name in tools)
            arguments = [dict(call.arguments) for call in own]
            parameters = self._parameters(tool.get("parameters", {}), arguments)
            tools[name] = self._described(name, self._description(tool), parameters)
            rewritten |= {id(call): Call(name, new) for call, new in zip(own, arguments, strict=True)}
        self.draft.tools = list(tools.values())
        self.draft.change_calls(lambda call: rewritten.get(id(call), call))

    def _described(self, name: str, description: str, parameters: Schema) -> Schema:
        """A docstring that nobody parsed holds the arguments' descriptions in the tool's."""
        fields = parameters["properties"]
        notes = " ".join(f"{key}: {field['description']}" for key, field in fields.items() if field.get("description"))
        if self.docstrings and notes and len(description + notes) < 280:
            description = f"{description.rstrip('.')}. {self.rng.choice(('Args:', 'Args:', 'Parameters:'))} {notes}"
            parameters = parameters | {"properties": {key: f | {"description": ""} for key, f in fields.items()}}
        return {"name": name, "description": description, "parameters": parameters}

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
        if not self.wordy or not text:
            return text
        fillers = [choose(self.rng, filler) for filler in self.rng.sample(_FILLERS, self.rng.choice((0, 1, 1, 2, 3)))]
        return " ".join([f"{text.rstrip('.')}.", *fillers])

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
        spare = list(parameters_of(_SPARE_ARGUMENTS)["properties"].items())
        for key, schema in rng.sample(spare, rng.choice((0, 2, 3, 5, 8)) if self.wide else rng.random() < 0.05):
            if words_of(key)[0] not in f"{self.said} {items}".lower():
                schema = schema | {"description": ""} if self.terse else schema
                key = self.key_style(words_of(key)) if self.key_style else key
                fields = {key: schema} | fields if rng.random() < 0.15 else fields | {key: schema}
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
            if self.unlisted and len(str(notes) + str(field["enum"])) < 150 and field.get("type") == "string":
                options = ", ".join(rng.choice(("{}", "'{}'")).format(option) for option in field.pop("enum"))
                notes.append(choose(rng, "(One of|Options:|Can be|Allowed values are|Either) ") + options)
        elif field.get("format") in _FORMAT_NOTES and rng.random() < 0.5:
            notes.append(choose(rng, _FORMAT_NOTES[field.pop("format")]))
        elif field.get("format") in _FORMAT_NOTES and rng.random() < 0.2:  # As in Python's `str | datetime`.
            field["anyOf"] = [{"type": "string"}, {"type": field.pop("type"), "format": field.pop("format")}]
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
        if self.untyped and field.keys() <= {"type", "description", "default"} and field.get("type") in _PLAIN_TYPES:
            # Without its type, nothing says that digits are text.
            field = field if any(isinstance(v, str) and v[:1].isdigit() for v in used) else field | {"type": "any"}
            field = {word: item for word, item in field.items() if (word, item) != ("type", "any")}
        return field | {"description": re.sub(r"^\. ", "", ". ".join(notes))}
