"""What the names and descriptions of a tool and its arguments say about them."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from needle_core.decoding.schemas import Schema, branches, child, subschemas
from needle_core.decoding.tools import Tool
from needle_core.gates.lexicon import Senses, is_a
from needle_core.gates.passages import Path
from needle_core.gates.quantities import Unit, unit_named
from needle_core.gates.text import Word, name_words


@dataclass(frozen=True)
class Profile:
    name: tuple[Word, ...]  # The words of the name that tell this tool from others.
    purpose: Senses  # Of the name and the description.
    vocabulary: Senses  # Of those, and of the arguments' names, descriptions and options.
    only_reads: bool
    is_arithmetic: bool  # One step of a sum, whose result the next step takes.
    takes_condition: bool  # An alert or a rule, whose condition is its argument.


@lru_cache(maxsize=4096)
def profile(tool: Tool) -> Profile:
    name, description = name_words(tool.name), name_words(tool.description[:300])
    parts = [
        str(part)
        for schema in subschemas(tool.parameters)
        for part in (*schema.get("properties", ()), *schema.get("enum", ()), schema.get("description", ""))
    ]
    # The first verb decides: "get_order" reads, "order_status_update" and "set_status" do not.
    texts = [word.text for word in name] + [word.text.removesuffix("s") for word in description[:1]]
    verbs = [text for text in texts if is_a(text, "command") or is_a(text, "read_only")]
    purpose = content_senses((*name, *description))
    is_arithmetic = tool.name.lower() == "add" or any(is_a(word.text, "arithmetic") for word in (*name, *description))
    types = {schema.get("type") == "string" for schema in subschemas(tool.parameters)}
    is_arithmetic = is_arithmetic and not any(types)
    return Profile(
        is_arithmetic=is_arithmetic,
        name=tuple(word for word in name if word.is_content and not is_a(word.text, "generic")),
        purpose=purpose,
        vocabulary=purpose | content_senses(name_words(" ".join(parts))),
        only_reads=is_arithmetic or (bool(verbs) and is_a(verbs[0], "read_only")),
        takes_condition=any(is_a(word.text, "trigger") for word in (*name, *description)),
    )


def content_senses(words: tuple[Word, ...]) -> Senses:
    return frozenset(sense for word in words if word.is_content for sense in word.senses)


@dataclass(frozen=True, eq=False)
class Slot:
    """One place in a call's arguments. Get one from `slot_at`, which remembers what was read from its schema."""

    tool: Tool
    path: Path
    schema: Any

    @cached_property
    def label(self) -> str:
        return ".".join(map(str, self.path))

    @cached_property
    def name(self) -> tuple[Word, ...]:
        return name_words(next((step for step in reversed(self.path) if isinstance(step, str)), ""))

    @cached_property
    def alternatives(self) -> list[Schema]:
        return branches(self.schema, self.tool.parameters)

    @cached_property
    def types(self) -> set[str]:
        return {branch["type"] for branch in self.alternatives if "type" in branch}

    @cached_property
    def options(self) -> list[Any]:
        listed = [branch.get("enum", [branch["const"]] if "const" in branch else []) for branch in self.alternatives]
        return [option for options in listed for option in options if option is not None]

    @cached_property
    def description(self) -> str:
        return str(self.keyword("description") or "")

    @cached_property
    def is_free_text(self) -> bool:
        return bool(self.name) and is_a(self.name[-1].text, "free_text")

    @cached_property
    def takes_name(self) -> bool:
        return "string" in self.types and not (self.options or self.is_date or self.is_free_text)

    @cached_property
    def is_date(self) -> bool:
        return self.keyword("format") == "date" or bool(re.search(r"(?i)yyyy-mm-dd(?![ T]h)", self.description))

    @cached_property
    def unit(self) -> Unit | None:
        """The one unit that the name gives, as in "duration_minutes", or else the description, as in "in seconds"."""
        names = [word.text for word in self.name if word.text not in ("min", "second", "day", "month", "year")]
        for words in (names, re.findall(r"(?:\bin|\bof|many|\()\s*([a-z]+s)\b(?!\s+per|/)", self.description.lower())):
            if len(units := set(filter(None, map(unit_named, words)))) == 1:
                return units.pop()
        return None

    def inner(self, step: str | int) -> "Slot":
        return slot_at(self.tool, (*self.path, step))

    def offers(self, value: Any) -> bool:
        """Whether a value is a flag or an option, in the enum or listed in the description."""
        if isinstance(value, bool) or value in self.options:
            return True
        is_list = isinstance(value, str) and re.search(r"[,|/]| or ", self.description)
        if not is_list or re.search(r"(?i)e\.?g\b|example|such as|like|instance", self.description):
            return False
        return bool(value and re.search(rf"(?<!\w){re.escape(value)}(?!\w)", self.description))

    def keyword(self, keyword: str) -> Any:
        return next((branch[keyword] for branch in self.alternatives if keyword in branch), None)

    def allows(self, number: float) -> bool:
        """Whether a number is within the bounds, or among the options."""
        if options := self.options:
            return number in options
        low, high, above, below = map(self.keyword, ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"))
        return not (
            (low is not None and number < low)
            or (high is not None and number > high)
            or (above is not None and number <= above)
            or (below is not None and number >= below)
        )


@lru_cache(maxsize=16384)
def slot_at(tool: Tool, path: Path = ()) -> Slot:
    schema = child(slot_at(tool, path[:-1]).schema, path[-1], tool.parameters) if path else tool.parameters
    return Slot(tool, path, schema)
