"""What part a tool can play, going by its name, description and arguments. A guess never lowers a threshold."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from needle_core.text.lexicon import classes, stem
from needle_core.text.words import keywords, name_words, split_identifier
from needle_core.tools.schemas import branches, properties
from needle_core.types.tool import Tool

_ASPECTS = frozenset(keywords("id name up"))
_QUERIES = frozenset({"query", "q", "question", "input", "search_query", "__arg1"})
_SEARCHING = re.compile(r"\b(?:search|retriev|look(?:s|ing)? ?up|useful for|answers? questions)", re.IGNORECASE)
_KNOWLEDGE = re.compile(
    r"\b(?:retriever|knowledge|information|questions|doc(?:ument(?:ation)?)?s|handbook|manuals?|polic(?:y|ies)|faqs?"
    r"|wiki(?:pedia)?|articles|passages|excerpts|web|internet|search engine)\b",
    re.IGNORECASE,
)
_QUERY_LANGUAGE = re.compile(r"sql|\b(?:cypher|graphql|jql|promql|sparql|regex|syntax)\b", re.IGNORECASE)
# An argument with one of these words can be filled by a tool that has another in its name.
_RELATED = (
    ("location city place address latitude longitude lat lon", "location position geolocate geocode coordinates"),
    ("phone number to recipient email", "contact person people"),
    ("user member assignee", "user member people"),
)
_SOURCES = [[set(map(stem, words.split())) for words in pair] for pair in _RELATED]


def fetches(tool: Tool) -> bool:
    """Whether a tool is declared read-only, or is named like one that only fetches."""
    return tool.effect == "reads" or is_named_to_fetch(tool)


@lru_cache(maxsize=4096)
def question_argument(tool: Tool) -> str | None:
    """Return the argument that takes a question in plain words, if the tool searches a body of knowledge."""
    root = tool.parameters
    fields = properties(root, root)
    needed = required_arguments(tool) or [name for name in fields if name in _QUERIES]
    if len(needed) != 1 or needed[0] not in _QUERIES or needed[0] not in fields or tool.effect == "destroys":
        return None
    schema = branches(fields[needed[0]], root)[0]
    text = f"{' '.join(split_identifier(tool.name))}. {tool.description} {schema.get('description', '')}"
    if schema.get("type", "string") != "string" or "enum" in schema or _QUERY_LANGUAGE.search(text):
        return None
    is_declared = tool.effect == "reads"
    searches = is_declared or (_SEARCHING.search(text) and not _is_named_to_change(tool))
    # LlamaIndex calls a query engine's argument "input", and its description says only what the data is.
    return str(needed[0]) if searches and (_KNOWLEDGE.search(text) or (is_declared and needed[0] == "input")) else None


def providers(argument: str, tools: Iterable[Tool]) -> list[Tool]:
    """Return the tools that could fetch a value for an argument: `list_channels` for `channel_id`."""
    if any(word.is_a("free_text") for word in name_words(argument)[-1:]):  # Only the user can say what to write.
        return []
    own = _subject(split_identifier(argument))
    subjects = {own, *(name for arguments, names in _SOURCES if own in arguments for name in names)}
    return [
        tool
        for tool in tools
        if is_named_to_fetch(tool) and _returned(tool) in subjects - {""} and argument not in required_arguments(tool)
    ]


def required_arguments(tool: Tool) -> list[str]:
    return list(tool.parameters.get("required", ()))


def is_named_to_fetch(tool: Tool) -> bool:
    """The first verb of its name decides: `get_order` and `card_list` fetch, and `archive_list` does not."""
    verbs = [word for word in name_words(tool.name) if word.is_a("fetching", "acting", "light_verb")]
    return tool.effect != "destroys" and bool(verbs) and verbs[0].is_a("fetching") and not _is_named_to_change(tool)


def _is_named_to_change(tool: Tool) -> bool:
    return any(word.is_a("changing") or word.text in ("and", "or") for word in name_words(tool.name))


def _returned(tool: Tool) -> str:
    """What a name ends in is what the tool returns: `get_channel_history` returns no channel."""
    return _subject(list(takewhile(lambda word: word not in ("by", "for", "from"), split_identifier(tool.name))))


def _subject(identifier: list[str]) -> str:
    nouns = (word for word in map(str.lower, reversed(identifier)) if "fetching" not in classes(word))
    return next((word for word in map(stem, nouns) if word not in _ASPECTS), "")
