"""Rules that offer the same abilities through another design of tool, so that a schema has to be read."""

from collections.abc import Callable
from random import Random

from needle_core.types.conversation import Call
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.rewording import mention, words_of
from recipes.smollm2_tools.signatures import Schema

FREE_TEXTS = {"query", "text", "question", "input", "message", "content", "q", "prompt", "body", "note"}
_SWITCH_KEYS = {"on", "enabled", "enable", "active", "power", "state"}
_SWITCHES = (("on", "off"), ("on", "off"), ("enabled", "disabled"), ("enable", "disable"), ("ON", "OFF"))


def redesign(rng: Random, corpus: Corpus, draft: Draft) -> None:
    """Apply one rule, if it fits, to a tool that the answer calls."""
    name = rng.choice(draft.calls).name
    tool = next(tool for tool in draft.tools if tool["name"] == name)
    calls = [call for call in draft.calls if call.name == name]
    rules = (_list_choices, _list_choices, _drop_option, _drop_option, _switch, _split, _merge, _unite, _nest)
    rule = rng.choice(rules)
    if "properties" in tool["parameters"] and rule(rng, corpus, draft, tool, calls):
        draft.rules.append(rule.__name__.strip("_").replace("_", "-"))


def _swap(draft: Draft, old: list[Schema], new: list[Schema], change: Callable[[Call], Call]) -> bool:
    names = {tool["name"] for tool in old}
    kept = [tool for tool in draft.tools if tool["name"] not in names]
    if any(one["name"] == other["name"] for one in kept for other in new):
        return False
    draft.tools = kept + new
    draft.change_calls(lambda call: change(call) if call.name in names else call)
    return True


def _with(tool: Schema, fields: Schema, required: list[str] | None = None) -> Schema:
    required = tool["parameters"].get("required", []) if required is None else required
    required = [key for key in required if key in fields]
    return tool | {"parameters": {"type": "object", "properties": fields, "required": required}}


def _recode(draft: Draft, tool: Schema, key: str, field: Schema, codes: dict) -> bool:
    def change(call: Call) -> Call:
        return Call(call.name, {k: codes.get(v) if k == key else v for k, v in call.arguments.items()})

    return _swap(draft, [tool], [_with(tool, tool["parameters"]["properties"] | {key: field})], change)


def _list_choices(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """A free text becomes an enum. Sometimes it lacks the stated value, and the answer is then null."""
    fields, said = tool["parameters"]["properties"], " ".join(str(turn.query) for turn in draft.turns)
    keys = [
        k
        for k in calls[-1].arguments
        if fields[k].keys() <= {"type", "description"} and fields[k].get("type") == "string"
    ]
    if not keys or words_of(key := rng.choice(keys))[-1] in FREE_TEXTS | {"id", "ref", "number", "path", "file"}:
        return False
    used = list(dict.fromkeys(call.arguments[key] for call in calls if call.arguments.get(key)))
    known = corpus.values.get(f"{tool['name']}.{key}") or corpus.values.get(key, [])
    others = [
        v
        for v in rng.sample(known, min(len(known), rng.randint(2, 7)))
        if len(v) < 25 and v.lower() not in said.lower()
    ]
    if len(others) < 2 or not all(len(value) < 25 and value.lower() in said.lower() for value in used):
        return False
    spell = rng.choice((str, str.lower, lambda text: text.lower().replace(" ", "_")))
    unlisted = _dispensable(draft, tool, key, [*used, *others])[:1] if rng.random() < 0.6 else []
    codes = {value: spell(value) for value in used if value not in unlisted}
    options = list(dict.fromkeys([*codes.values(), *map(spell, others)]))
    return _recode(draft, tool, key, fields[key] | {"enum": options}, codes)


def _dispensable(draft: Draft, tool: Schema, key: str, options: list[str]) -> list[str]:
    """Return the options that requests name outright, that resemble no other, and that no later turn builds on."""

    def stated(option: str) -> bool:
        turns = [t for t in draft.turns for c in t.calls if c.name == tool["name"] and c.arguments.get(key) == option]
        words = option.replace("_", " ")
        return 0 < len(turns) < 4 and all(mention(words, str(turn.query)) and not turn.results for turn in turns)

    def apart(option: str) -> bool:
        return all(set(words_of(option)).isdisjoint(words_of(other)) for other in options if other != option)

    if key not in tool["parameters"].get("required", ()) or {"other", "unknown"} & set(options):
        return []
    return [option for option in options if isinstance(option, str) and stated(option) and apart(option)]


def _drop_option(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """An enum loses an option that a request names, and the answer is then null."""
    for key, field in tool["parameters"]["properties"].items():
        if len(field.get("enum", ())) > 2 and (dispensable := _dispensable(draft, tool, key, field["enum"])):
            options = [option for option in field["enum"] if option != dispensable[0]]
            return _recode(draft, tool, key, field | {"enum": options}, dict(zip(options, options, strict=True)))
    return False


def _switch(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """A boolean becomes an enum of two words, or the reverse."""
    for key in calls[-1].arguments:
        field = tool["parameters"]["properties"][key]
        if set(map(str, field.get("enum", ()))) == {"on", "off"}:
            return _recode(
                draft, tool, key, {"type": "boolean", "description": "True for on"}, {"on": True, "off": False}
            )
        if field.get("type") == "boolean":
            yes, no = rng.choice(_SWITCHES) if key in _SWITCH_KEYS else ("yes", "no")
            return _recode(draft, tool, key, {"type": "string", "enum": [yes, no]}, {True: yes, False: no})
    return False


def _split(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """Each option of an enum becomes a tool of its own."""
    fields = tool["parameters"]["properties"]
    for key, field in fields.items():
        options = field.get("enum", ())
        if 1 < len(options) < 7 and all(isinstance(call.arguments.get(key), str) for call in calls):
            names = {option: "_".join(words_of(f"{tool['name']} {option}")) for option in options}
            plain = _with(tool, {other: schema for other, schema in fields.items() if other != key})
            job = tool.get("description", "").rstrip(".")
            new = [plain | {"name": name, "description": f"{job} ({option})"} for option, name in names.items()]

            def change(call: Call, key: str = key, names: dict[str, str] = names) -> Call:
                return Call(names[call.arguments[key]], {k: v for k, v in call.arguments.items() if k != key})

            return len(set(names.values())) == len(options) and _swap(draft, [tool], new, change)
    return False


def _merge(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """Tools with the same arguments become one, with an enum for the action."""
    fields = tool["parameters"]["properties"]
    alike = [other for other in draft.tools if other["parameters"].get("properties") == fields]
    key = rng.choice(("action", "action", "command", "operation"))
    if len(alike) < 2 or key in fields:
        return False
    words = [words_of(other["name"]) for other in alike]
    common = [word for word in words[0] if all(word in each for each in words)]
    actions = {t["name"]: "_".join(w for w in each if w not in common) for t, each in zip(alike, words, strict=True)}
    if len(set(actions.values()) - {""}) < len(alike):
        return False
    name = "_".join([rng.choice(("control", "manage")), *common]) if common else "perform_action"
    required = [k for k in fields if all(k in other["parameters"].get("required", ()) for other in alike)]
    merged = _with(tool, {key: {"type": "string", "enum": list(actions.values())}} | fields, [key, *required])
    merged |= {"name": name, "description": "; ".join(other.get("description", "").rstrip(".") for other in alike)}

    def change(call: Call) -> Call:
        return Call(
            name,
            {key: actions[call.name]} | {k: v for k, v in call.arguments.items() if v is not None or k in required},
        )

    return _swap(draft, alike, [merged], change)


def _unite(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """Unlike tools become one wide one, whose arguments are all optional except for the operation."""
    key, tools = rng.choice(("action", "operation", "method", "mode", "command")), draft.needed[:5]
    fields = {name: field for each in tools for name, field in each["parameters"].get("properties", {}).items()}
    agree = all(
        {**field, "description": ""} == {**fields[name], "description": ""}
        for each in tools
        for name, field in each["parameters"].get("properties", {}).items()
    )
    if len(tools) < 2 or key in fields or not agree or any(None in call.arguments.values() for call in draft.calls):
        return False
    names = [each["name"] for each in tools]
    jobs = "; ".join(f"{each['name']}: {each.get('description', '').split('. ')[0]:.45}" for each in tools)
    united = _with(tool, {key: {"type": "string", "enum": names}} | fields, [key])
    noun = rng.choice((words_of(names[0])[-1], "service", "app"))
    united |= {"name": rng.choice(("manage_{}", "{}_tool", "{}_api", "{}")).format(noun), "description": jobs}
    return _swap(draft, tools, [united], lambda call: Call(united["name"], {key: call.name} | call.arguments))


def _nest(rng: Random, corpus: Corpus, draft: Draft, tool: Schema, calls: list[Call]) -> bool:
    """The later arguments move into an object."""
    fields, required = tool["parameters"]["properties"], tool["parameters"].get("required", [])
    group = rng.choice(("options", "details", "params", "settings", "data", "input"))
    inner = dict(list(fields.items())[rng.randint(0, 1) :])
    if len(inner) < 2 or group in fields or rng.random() < 0.5:
        return False
    nested = _with(tool, inner)["parameters"]
    outer = {key: field for key, field in fields.items() if key not in inner} | {group: nested}

    def change(call: Call) -> Call:
        moved = {key: value for key, value in call.arguments.items() if key in inner}
        rest = {key: value for key, value in call.arguments.items() if key not in inner}
        return Call(call.name, rest | ({group: moved} if moved else {}))

    return _swap(draft, [tool], [_with(tool, outer, [*required, *[group] * bool(nested["required"])])], change)
