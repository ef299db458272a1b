"""What an argument's name, description and schema say about its value."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from needle_core.text.lexicon import Senses, word_set
from needle_core.text.units import read_unit
from needle_core.text.words import Word, name_words, senses_of
from needle_core.tools.schemas import branches, child, properties
from needle_core.types.tool import Schema, Tool
from needle_core.types.values import Path

_NOT_UNITS = word_set("min second day month year hour minute c f s h l g")  # In a name, more often something else.
_BEFORE_UNIT = re.compile(r"(?:\bin |\bof (?=\w+s\b)|many |\()(?:us |whole )?")
_GIVES_EXAMPLES = re.compile(r"(?i)e\.?g\b|example|such as|like|instance")
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}


@dataclass(frozen=True, eq=False)
class Slot:
    """One place in a call's arguments. Get one from `slot_at`, which remembers what was read from its schema."""

    tool: Tool
    path: Path
    schema: Any

    def __str__(self) -> str:
        return f"{self.tool.name}'s {self.label}"

    @cached_property
    def label(self) -> str:
        return ".".join(map(str, self.path))

    @cached_property
    def key(self) -> str:
        """The argument's name. An array's items go by the array's."""
        return next((step for step in reversed(self.path) if isinstance(step, str)), "")

    @cached_property
    def name(self) -> tuple[Word, ...]:
        return name_words(self.key)

    @cached_property
    def description(self) -> str:
        is_item = bool(self.path) and isinstance(self.path[-1], int)
        return str(self.keyword("description") or (self.parent.description if is_item else ""))

    @cached_property
    def senses(self) -> Senses:
        """Of its name and description. The options that a description lists explain nothing until one is chosen."""
        listed = senses_of(word for option in self.options for word in name_words(self.gloss(option)))
        return senses_of(self.name) | senses_of(name_words(self.description)) - listed

    @cached_property
    def branches(self) -> list[Schema]:
        return branches(self.schema, self.tool.parameters)

    @cached_property
    def types(self) -> set[str]:
        return {branch["type"] for branch in self.branches if "type" in branch}

    @cached_property
    def options(self) -> list[Any]:
        listed = (branch.get("enum", [branch.get("const")]) for branch in self.branches)
        return [option for options in listed for option in options if option is not None]

    @cached_property
    def keys(self) -> dict[str, bool]:
        """An object's declared keys, and whether every alternative requires each."""
        required = [branch.get("required", ()) for branch in self.branches if branch.get("type") != "null"]
        return {key: all(key in keys for keys in required) for key in properties(self.schema, self.tool.parameters)}

    @property
    def parent(self) -> "Slot":
        return slot_at(self.tool, self.path[:-1])

    @cached_property
    def is_required(self) -> bool:
        return self.parent.keys.get(str(self.path[-1]), isinstance(self.path[-1], int))

    @cached_property
    def is_date(self) -> bool:
        return self.keyword("format") == "date" or bool(re.search(r"(?i)yyyy-mm-dd(?![ T]h)", self.description))

    @cached_property
    def is_end(self) -> bool:
        return any(word.is_a("ending") for word in self.name)

    @cached_property
    def takes_name(self) -> bool:
        is_moment = self.is_date or any(word.text in ("date", "time") for word in self.name)
        return "string" in self.types and not (self.options or is_moment or self.is_for("free_text"))

    @cached_property
    def counts(self) -> bool:
        """Whether it is a number of things, such as `shares`."""
        return (
            self.types == {"integer"}
            and (self.key.endswith("s") or self.is_for("count"))
            and "money" not in self.senses
        )

    @cached_property
    def unit(self) -> str | None:
        """The one unit that the description gives, as in "in seconds", or else the name, as in "duration_minutes"."""
        words, text = [word.text for word in self.name], self.description.lower()
        ending = {"m": "meter", "c": "celsius", "f": "fahrenheit"}.get(words[-1], "") if words[1:] else ""
        name = " ".join([*(word for word in words if word not in _NOT_UNITS), ending])
        in_name = [match.start() for match in re.finditer(r"(?<!per )\b(?=\w)", name)]
        for source, starts in ((text, [match.end() for match in _BEFORE_UNIT.finditer(text)]), (name, in_name)):
            found = [unit for start in starts if (unit := read_unit(source, start))]
            if len({end for _, end in found}) == 1 and not source.startswith(" or ", found[0][1]):
                return found[0][0]
        return None

    @cached_property
    def limits(self) -> str:
        """What the argument may be, in brackets, to end a sentence."""
        if self.options:
            return f" (one of {', '.join(map(str, self.options[:12]))}{', ...' * (len(self.options) > 12)})"
        limits = [f"{words} {bound}" for key, words in _BOUNDS.items() if (bound := self.keyword(key)) is not None]
        return f" ({' and '.join(limits)})" if limits else ""

    def inner(self, step: str | int) -> "Slot":
        return slot_at(self.tool, (*self.path, step))

    def keyword(self, keyword: str) -> Any:
        return next((branch[keyword] for branch in self.branches if keyword in branch), None)

    def is_for(self, *classes: str) -> bool:
        """Whether its name ends in a word of one of these classes of the lexicon."""
        return bool(self.name) and self.name[-1].is_a(*classes)

    def gloss(self, option: object) -> str:
        """An option, and what the description adds to it in brackets: "hallway (hall)"."""
        found = re.search(rf"(?<!\w){re.escape(str(option))}['\"`]? \(([^()]*)\)", self.description)
        return f"{option}, {found[1]}" if found else str(option)

    def offers(self, value: object) -> bool:
        """Whether a value is a flag or an option, in the enum or listed in the description."""
        if isinstance(value, bool) or value in self.options:
            return True
        is_list = re.search(r"[,|/]| or ", self.description) and not _GIVES_EXAMPLES.search(self.description)
        return bool(is_list and isinstance(value, str) and _mentions(self.description, "", value))

    def has_default(self, value: object) -> bool:
        default = self.keyword("default")
        if default is None:
            return self.options == [value] or _mentions(self.description, r"(?i:default\w*\W+(?:is\W+|to\W+)?)", value)
        return value == default and isinstance(value, bool) == isinstance(default, bool)

    def allows(self, number: float) -> bool:
        """Whether a number is within the bounds, or among the options."""
        if self.options:
            return number in self.options
        least, above, most, below = map(self.keyword, _BOUNDS)
        is_low = (least is not None and number < least) or (above is not None and number <= above)
        is_high = (most is not None and number > most) or (below is not None and number >= below)
        return not (is_low or is_high)


@lru_cache(maxsize=16384)
def slot_at(tool: Tool, path: Path = ()) -> Slot:
    schema = child(slot_at(tool, path[:-1]).schema, path[-1], tool.parameters) if path else tool.parameters
    return Slot(tool, path, schema)


def _mentions(description: str, lead: str, value: object) -> bool:
    text = str(value).lower()
    if not text or text not in description.lower():
        return False
    return bool(re.search(rf"{lead}(?<!\w){re.escape(text)}(?!\.?\w)", description.lower()))
