"""What real catalogues say only in prose: an argument's options and default, and that a tool has been replaced."""

import re
from dataclasses import replace
from functools import lru_cache

from needle_core.types.tool import Schema, Tool

_OPTION = r"""['"`]?[A-Za-z][\w-]*['"`]?"""
_LIST = rf"(?P<options>{_OPTION}(?:(?:\s*[,|]\s*(?:or |and )?| or ){_OPTION})+)"
_END = r"\s*[)\]]?\s*(?:\.(?:\s|$)|\(default|$)"
_CLOSED_LIST = re.compile(
    rf"""\b(?:one[ ]of(?:[ ]the[ ]following)?|either|must[ ]be|(?:valid|allowed|possible|supported)[ ]\w+(?:[ ]are)?
           |options(?:[ ]are)?|choices):?\s*[(\[]?(?-x:{_LIST}{_END})""",
    re.IGNORECASE | re.VERBOSE,
)
_ANY_LIST = re.compile(rf"(?:^|[:(]\s*){_LIST}{_END}")
_SELECTORS = frozenset({"action", "operation", "op", "mode", "subcommand"})
_OPEN_ENDED = re.compile(
    r"\b(?:e\.g|etc|such as|examples?|like|including|others?|any|custom|separated)\b|\.\.\.|…", re.I
)
_FALLBACK = re.compile(r"""\bUse ['"]([^'"]{1,60})['"][^.'"]{0,40} (?:if|when) (?:no|none|not)\b""")
_ADVICE = re.compile(r"\b(?:use|by|favou?r of|prefer)\W+(?:the\W+)?([\w-]+)", re.I)
_DEPRECATED = re.compile(
    r"(?:^|[.(\[]\s*|this (?:tool|function) is )(?:deprecated|obsolete)\b(?P<advice>.*)", re.I | re.S
)


@lru_cache(maxsize=4096)
def _listed_parameters(tool: Tool) -> Schema | None:
    fields = tool.parameters.get("properties", {})
    changed = {name: field | said for name, field in fields.items() if (said := _said_of(tool, name, field))}
    return tool.parameters | {"properties": fields | changed} if changed else None


def with_listed_options(tool: Tool) -> Tool:
    """Turn "One of: start, stop" in an argument's description into its enum, and "Use 'x' if none" into its default."""
    parameters = _listed_parameters(tool)
    return tool if parameters is None else replace(tool, parameters=parameters)


def without_replaced(tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
    """Leave out each deprecated tool whose description recommends another that is on offer."""
    current = {tool.name for tool in tools if _advised(tool) is None}
    return tuple(tool for tool in tools if current.isdisjoint(_advised(tool) or ()))


@lru_cache(maxsize=4096)
def _advised(tool: Tool) -> list[str] | None:
    """The names that a deprecated tool recommends. None if it is not deprecated."""
    notice = _DEPRECATED.search(tool.description)
    return _ADVICE.findall(notice["advice"]) if notice else None


def _said_of(tool: Tool, name: str, field: object) -> Schema:
    """The keywords that the prose gives a text argument."""
    if not isinstance(field, dict) or field.get("type") != "string" or "enum" in field:
        return {}
    said = {"enum": _options(tool, name, field), "default": _fallback(field)}
    return {keyword: value for keyword, value in said.items() if value}


def _fallback(field: Schema) -> str | None:
    found = None if "default" in field else _FALLBACK.search(str(field.get("description"))[:1_000])
    return found[1] if found else None


def _options(tool: Tool, name: str, field: Schema) -> list[str]:
    if field.keys() & {"const", "pattern"}:
        return []
    about = re.search(rf"\b{re.escape(name)}\b['\"`]?((?::| is| must| can).*)", tool.description[:2_000])
    text = " ".join((field.get("description") or (about[1] if about else ""))[:1_000].split())
    found = _CLOSED_LIST.search(text) or (_ANY_LIST.search(text) if name.lower() in _SELECTORS else None)
    if not found or _OPEN_ENDED.search(text):
        return []
    written = [word for word in re.findall(_OPTION, found["options"]) if word not in ("or", "and")]
    options = list(dict.fromkeys(word.strip("'\"`") for word in written))
    # "Either name or id" describes what to give. Quotes, or a selector's name, show that these are the values.
    are_values = name.lower() in _SELECTORS or written[0] != options[0] or "one of" in found[0].lower()
    return options if are_values and field.get("default") in (None, *options) else []
