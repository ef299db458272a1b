"""What a tool's name and description say that it does."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from needle_core.text.lexicon import Senses, stem, verb_classes
from needle_core.text.passage import Passage
from needle_core.text.words import Word, name_words, senses_of, sentences
from needle_core.tools.roles import is_named_to_fetch
from needle_core.tools.schemas import subschemas
from needle_core.types.tool import Tool

DESCRIPTION_CHARACTERS = 300

_VERB_CLASSES = ("asking", "acting", "light_verb")
_PREAMBLES = ("use", "useful", "used", "tool", "function", "this", "a", "call")  # As in "Use this to..."


@dataclass(frozen=True)
class Meaning:
    name: tuple[Word, ...]  # The words of the name that tell this tool from others.
    purpose: Senses  # Of the name and the description.
    vocabulary: Senses  # Of those, and of the arguments' names, descriptions and options.
    verbs: Senses  # The stems of the verbs in its name that change something.
    classes: frozenset[str]  # Of the lexicon, among the words of its name.
    acts: bool  # A guess that it changes something. It may be neither this nor the next.
    looks_up: bool  # A guess too. It lets a question reach the tool, and never lowers a threshold.
    is_arithmetic: bool  # One step of a sum, whose result the next step takes.
    watches: bool  # An alert or a rule, whose condition is its argument.


@lru_cache(maxsize=4096)
def meaning(tool: Tool) -> Meaning:
    text = tool.description[:DESCRIPTION_CHARACTERS]
    name, description = name_words(tool.name), name_words(text)
    schemas = list(subschemas(tool.parameters))
    details = [(*each.get("properties", ()), *each.get("enum", ()), each.get("description", "")) for each in schemas]
    purpose = senses_of((*name, *description))
    if stem("overwrite") in purpose:  # "Add" may pass for "create", unless that would erase what is there.
        purpose = frozenset(sense for sense in purpose if "#" not in sense)
    is_arithmetic = tool.name.lower() == "add" or any(word.is_a("arithmetic") for word in (*name, *description))
    is_arithmetic = is_arithmetic and all(schema.get("type") != "string" for schema in schemas)
    summary = name_words(sentences(text)[0].text) if description else ()
    described = _described_verb(summary)
    # A name's verb counts if it leads, is plainly one, or is all that there is to go by: `enzyme_rate` does no deed.
    is_plain = any(word.is_a("changing") for word in name[-1:])
    named = _first_verb(name if described != "noun" or is_plain else name[:1])
    if is_named_to_fetch(tool) and not _opens_with_a_deed(summary):
        named, described = "asking", "noun"
    changes = (
        described == "acting"
        or named == "acting"
        or ("light_verb" in (named, described) and "asking" not in (named, described))
    )
    acts = tool.effect == "destroys" or (tool.effect != "reads" and changes and not is_arithmetic)
    # A name alone makes no look-up of a tool whose description does not sound like one.
    sounds_so = described in ("asking", "noun") if summary else named == "asking"
    looks_up = not acts and (tool.effect == "reads" or is_arithmetic or sounds_so)
    return Meaning(
        name=tuple(word for word in name if word.is_content and not word.is_a("light_verb")),
        purpose=purpose,
        vocabulary=purpose | senses_of(name_words(" ".join(str(part) for parts in details for part in parts))),
        verbs=frozenset(stem(word.text) for word in name if word.is_a("acting") and acts),
        classes=frozenset(each for word in name for each in word.classes),
        acts=acts,
        looks_up=looks_up,
        is_arithmetic=is_arithmetic,
        watches=any(word.is_a("watching") for word in (*name, *summary)),
    )


def _opens_with_a_deed(summary: tuple[Word, ...]) -> bool:
    """ "Sends the invoice" does. "Posts by one author" and "Running processes" only say what comes back."""
    if len(summary) < 2 or summary[0].is_a("asking"):
        return False
    kinds = summary[0].classes | verb_classes(summary[0].text)
    takes_object = summary[1].text in ("a", "an", "the", "all", "every") or kinds & {"risky", "undoing"}
    return bool(takes_object) and "asking" not in kinds and not summary[0].is_a("neutral")


def _first_verb(words: tuple[Word, ...]) -> str:
    """The class of the first verb, which decides: "get_order" asks, and "set_status" does not."""
    return next((each for word in words for each in _VERB_CLASSES if each in word.classes), "")


def _described_verb(summary: tuple[Word, ...]) -> str:
    """The class of the verb that a description opens with, or "noun" if it names what the tool returns."""
    words = [word.text for word in summary]
    start = next((at + 1 for at, word in enumerate(words[:4]) if word in ("to", "for") and words[0] in _PREAMBLES), 0)
    if not words[start:]:
        return ""
    first, following = summary[start], words[start + 1 : start + 6]
    known = next((each for each in _VERB_CLASSES if each in first.classes | verb_classes(first.text)), "")
    if known and following[:1] != ["of"]:
        return known
    if following[:1] in (["a"], ["an"], ["the"]) and not first.is_a("neutral", "question", "auxiliary", "operator"):
        return "light_verb"
    return (
        "noun" if first.is_a("neutral") or {"of", "between"}.intersection(following[:3]) else _first_verb(summary[:3])
    )


def name_match(tool: Tool, request: Passage, indices: Iterable[int]) -> float:
    """The share of a tool's name that these words use."""
    name = [word for word in meaning(tool).name if not word.is_a("asking")] or meaning(tool).name
    said = {sense for index in indices for sense in request.words[index].senses}
    return sum(not said.isdisjoint(word.senses) for word in name) / len(name) if name else 0.0
