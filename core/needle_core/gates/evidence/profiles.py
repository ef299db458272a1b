"""What the names and descriptions of a tool and its arguments say about them."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from needle_core.text.lexicon import Senses, is_a, stem, word_set
from needle_core.text.quantities import Unit, unit_named
from needle_core.text.words import Word, name_words, senses_of
from needle_core.tools.schemas import branches, child, properties, subschemas
from needle_core.types.answer import Path
from needle_core.types.tool import Schema, Tool

_MOMENTS = word_set("time date day hour minute schedule repeat recurrence cron delay frequency start")
_NOT_UNITS = word_set("min second day month year")  # In a name, these are more often something else.
_UNIT_IN_DESCRIPTION = re.compile(r"(?:\bin|\bof|many|\()\s*([a-z]+s)\b(?!\s+per|/)")
_GIVES_EXAMPLES = re.compile(r"(?i)e\.?g\b|example|such as|like|instance")
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}


@dataclass(frozen=True)
class Profile:
    name: tuple[Word, ...]  # The words of the name that tell this tool from others.
    purpose: Senses  # Of the name and the description.
    vocabulary: Senses  # Of those, and of the arguments' names, descriptions and options.
    verb: str  # The stem of the verb in its name, if it is an action. A past deed may be what a log is for.
    only_reads: bool
    is_arithmetic: bool  # One step of a sum, whose result the next step takes.
    takes_condition: bool  # An alert or a rule, whose condition is its argument.
    takes_moment: bool


@lru_cache(maxsize=4096)
def profile(tool: Tool) -> Profile:
    name, description = name_words(tool.name), name_words(tool.description[:300])
    schemas = list(subschemas(tool.parameters))
    details = [(*each.get("properties", ()), *each.get("enum", ()), each.get("description", "")) for each in schemas]
    purpose = senses_of((*name, *description))
    is_arithmetic = tool.name.lower() == "add" or any(is_a(word.text, "arithmetic") for word in (*name, *description))
    is_arithmetic = is_arithmetic and all(schema.get("type") != "string" for schema in schemas)
    # The first verb decides: "get_order" reads, and "set_status" does not.
    leading = [word.text for word in name] + [word.text.removesuffix("s") for word in description[:1]]
    verb = next((word for word in leading if is_a(word, "command", "read_only")), "")
    is_action = verb in leading[: len(name)] and not (is_arithmetic or is_a(verb, "read_only", "generic", "recording"))
    vocabulary = purpose | senses_of(name_words(" ".join(str(part) for parts in details for part in parts)))
    return Profile(
        verb=stem(verb) if is_action else "",
        takes_moment=any(stem(word) in vocabulary for word in _MOMENTS),
        name=tuple(word for word in name if word.is_content and not is_a(word.text, "generic")),
        purpose=purpose,
        vocabulary=vocabulary,
        only_reads=is_arithmetic or is_a(verb, "read_only"),
        is_arithmetic=is_arithmetic,
        takes_condition=any(is_a(word.text, "trigger") for word in (*name, *description)),
    )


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
    def name(self) -> tuple[Word, ...]:
        return name_words(next((step for step in reversed(self.path) if isinstance(step, str)), ""))

    @cached_property
    def description(self) -> str:
        return str(self.keyword("description") or "")

    @cached_property
    def types(self) -> set[str]:
        return {branch["type"] for branch in self._branches if "type" in branch}

    @cached_property
    def options(self) -> list[Any]:
        listed = (branch.get("enum", [branch.get("const")]) for branch in self._branches)
        return [option for options in listed for option in options if option is not None]

    @cached_property
    def keys(self) -> dict[str, bool]:
        """An object's declared keys, and whether every alternative requires each."""
        required = [branch.get("required", ()) for branch in self._branches if branch.get("type") != "null"]
        declared = properties(self.schema, self.tool.parameters)
        return {key: all(key in keys for keys in required) for key in declared}

    @cached_property
    def is_required(self) -> bool:
        return slot_at(self.tool, self.path[:-1]).keys.get(str(self.path[-1]), True)

    @cached_property
    def names_a_thing(self) -> bool:
        """Whether it is for an id, a name, a place or a person."""
        return any(is_a(word.text, "entity") for word in self.name[-1:])

    @cached_property
    def siblings(self) -> list["Slot"]:
        parent = slot_at(self.tool, self.path[:-1])
        return [parent.inner(key) for key in parent.keys]

    @cached_property
    def is_free_text(self) -> bool:
        return bool(self.name) and is_a(self.name[-1].text, "free_text")

    @cached_property
    def is_date(self) -> bool:
        return self.keyword("format") == "date" or bool(re.search(r"(?i)yyyy-mm-dd(?![ T]h)", self.description))

    @cached_property
    def takes_name(self) -> bool:
        is_moment = self.is_date or any(word.text in ("date", "time") for word in self.name)
        return "string" in self.types and not (self.options or is_moment or self.is_free_text)

    @cached_property
    def unit(self) -> Unit | None:
        """The one unit that the name gives, as in "duration_minutes", or else the description, as in "in seconds"."""
        in_name = [word.text for word in self.name if word.text not in _NOT_UNITS]
        in_name += ["metre"] * (len(self.name) > 1 and self.name[-1].text == "m" and "per" not in in_name)
        for words in (in_name, _UNIT_IN_DESCRIPTION.findall(self.description.lower())):
            if len(units := set(filter(None, map(unit_named, words)))) == 1:
                return units.pop()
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
        return next((branch[keyword] for branch in self._branches if keyword in branch), None)

    def telling_senses(self, option: str) -> Senses:
        """The senses of an option that no other has."""
        return _telling_senses(self, option)

    def offers(self, value: Any) -> bool:
        """Whether a value is a flag or an option, in the enum or listed in the description."""
        if isinstance(value, bool) or value in self.options:
            return True
        is_list = re.search(r"[,|/]| or ", self.description) and not _GIVES_EXAMPLES.search(self.description)
        return bool(is_list and isinstance(value, str) and _mentions(self.description, "", value))

    def has_default(self, value: Any) -> bool:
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

    @cached_property
    def _branches(self) -> list[Schema]:
        return branches(self.schema, self.tool.parameters)


@lru_cache(maxsize=16384)
def slot_at(tool: Tool, path: Path = ()) -> Slot:
    schema = child(slot_at(tool, path[:-1]).schema, path[-1], tool.parameters) if path else tool.parameters
    return Slot(tool, path, schema)


@lru_cache(maxsize=16384)
def _telling_senses(slot: Slot, option: str) -> Senses:
    others = (name_words(str(other)) for other in slot.options if other != option)
    return senses_of(name_words(option)).difference(*(word.senses for words in others for word in words))


def _mentions(description: str, lead: str, value: Any) -> bool:
    text = str(value).lower()
    if not text or text not in description.lower():
        return False
    return bool(re.search(rf"{lead}(?<!\w){re.escape(text)}(?!\.?\w)", description.lower()))
