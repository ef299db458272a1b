"""What a tool's name and description say that it does."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from needle_core.text.lexicon import Senses, classes, stem
from needle_core.text.passage import Passage
from needle_core.text.words import Word, name_words, senses_of, sentences
from needle_core.tools.schemas import subschemas
from needle_core.types.tool import Tool

DESCRIPTION_CHARACTERS = 300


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
    verbs = [_first_verb(name), _first_verb(summary[:3], third_person=True)]
    changes = "acting" in verbs or (not {"light_verb", "transitive"}.isdisjoint(verbs) and verbs[0] != "asking")
    acts = tool.effect == "destroys" or (tool.effect != "reads" and changes and not is_arithmetic)
    # A name alone makes no look-up of a tool whose description does not sound like one.
    sounds_so = verbs[1] == "asking" or (summary[0].is_a("neutral") if summary else verbs[0] == "asking")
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


def _first_verb(words: tuple[Word, ...], third_person: bool = False) -> str:
    """The class of the first verb, which decides: "get_order" asks, and "set_status" does not."""
    for word in words:
        own = word.classes or (classes(word.text.removesuffix("s")) if third_person else ())
        if found := [each for each in ("asking", "acting", "light_verb") if each in own]:
            return found[0]
    is_transitive = [word.text for word in words[1:2]] in (["a"], ["an"], ["the"]) and not words[0].classes
    return "transitive" if is_transitive else ""


def name_match(tool: Tool, request: Passage, indices: Iterable[int]) -> float:
    """The share of a tool's name that these words use."""
    name = [word for word in meaning(tool).name if not word.is_a("asking")] or meaning(tool).name
    said = {sense for index in indices for sense in request.words[index].senses}
    return sum(not said.isdisjoint(word.senses) for word in name) / len(name) if name else 0.0
