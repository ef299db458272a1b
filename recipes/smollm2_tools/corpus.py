"""The recipe's sources: public rows and model-written tool sets, split into training and held-out parts."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path
from random import Random
from typing import TypeVar

from needle_core.evaluation.examples import Example, read_examples
from needle_core.text.words import keywords
from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools.expansion import Expansion, ToolSet
from recipes.smollm2_tools.signatures import Schema
from recipes.smollm2_tools.templates import FOLDER, read_toolsets

# Each file's share of the public rows, by its size, the variety of its tools and the quality of its labels.
WEIGHTS = {
    "seal_tools": 13,
    "seal_tools_single": 17,
    "acebench": 2.5,
    "toolrl": 2.5,
    "glaive": 0.8,
    "api_bank": 0.4,
    "toolalpaca": 0.4,
    "metatool": 1.5,
    "sgd": 15,
    "sgd_extract": 7,
    "sgd_dates": 3,
    "hwu64": 11,
    "slurp": 4.5,
    "ha_intents": 3,
    "home_llm": 2,
    "clinc": 5,
    "nlupp_extract": 2.5,
    "restaurants8k_extract": 2.5,
    "e2e_extract": 1.5,
    "crossner_extract": 4,
}
_GENERIC = frozenset(keywords("calculate compute retrieve find create check set list search add update info data"))
_Item = TypeVar("_Item")


@dataclass
class Draft:
    """A conversation in the making, and tools against which its calls are right."""

    tools: list[Schema]
    turns: list[Turn]
    today: date
    source: str
    system: str = ""
    rules: list[str] = field(default_factory=list)
    tempting: str = ""  # A tool that must be on offer although the answer does not call it.

    @property
    def calls(self) -> list[Call]:
        return [call for turn in self.turns for call in turn.calls]

    @property
    def needed(self) -> list[Schema]:
        names = {self.tempting, *(call.name for call in self.calls)}
        return [tool for tool in self.tools if tool["name"] in names]

    def change_calls(self, change: Callable[[Call], Call]) -> None:
        self.turns = [replace(turn, calls=tuple(map(change, turn.calls))) for turn in self.turns]


class Corpus:
    """One side of the split. Tool sets are held out whole, by title; public rows one by one, by request."""

    def __init__(self, public: Path | None, held_out: bool) -> None:
        self.held_out = held_out
        self.kinds: dict[str, list[ToolSet]] = defaultdict(list)  # By the first word of their files' names.
        for kind, toolset in _toolsets():
            if toolset.dialogues and _held_out(toolset.title, 14) == held_out:
                self.kinds[kind].append(toolset)
        self.toolsets = [toolset for toolsets in self.kinds.values() for toolset in toolsets]
        self.rows: dict[str, list[Example]] = {}
        for source in WEIGHTS if public else ():
            rows = read_examples(Path(str(public), f"{source}.jsonl.gz"))
            if kept := [row for row in rows if _held_out(str(row.conversation.request), 40) == held_out]:
                self.rows[source] = kept
        self.rows_by_tool: dict[tuple[str, str], list[Example]] = defaultdict(list)
        for source, rows in self.rows.items():
            for row in rows:
                for name in {call.name for call in row.calls}:
                    self.rows_by_tool[source, name].append(row)
        self.values = self._values_by_argument()
        written = [tool for toolset in self.toolsets for tool in toolset.tools.values()]
        sources = ("seal_tools", "seal_tools_single", "toolrl")
        self.apis = list({t["name"]: t for s in sources for row in self.rows.get(s, ()) for t in row.tools}.values())
        self.tools = written + self.apis
        self._index: dict[str, list[int]] = defaultdict(list)
        self._words = [_words(tool["name"], tool.get("description", "")) for tool in self.tools]
        for position, words in enumerate(self._words):
            for word in words:
                self._index[word].append(position)
        self._neighbours: dict[tuple[str, str], list[Schema]] = {}

    def side(self, items: Sequence[_Item]) -> list[_Item]:
        """Return this side's part of a list that a generator draws from. One item in eight is held out."""
        return [item for index, item in enumerate(items) if (index % 8 == 5) == self.held_out]

    def _values_by_argument(self) -> dict[str, list[str]]:
        """Collect copied texts under `argument` and `tool.argument`."""
        rng, seen = Random(0), defaultdict[str, dict[str, None]](dict)
        turns = [Turn(row.conversation.request, row.calls) for rows in self.rows.values() for row in rows]
        turns += [Expansion(s, rng, date(2026, 1, 1)).turns(d)[0] for s in self.toolsets for d in s.dialogues]
        for turn in turns:
            for call in turn.calls:
                for key, value in call.arguments.items():
                    if isinstance(value, str) and value.strip() and value in str(turn.query):
                        seen[key][value] = seen[f"{call.name}.{key}"][value] = None
        return {key: list(values) for key, values in seen.items()}

    def neighbours(self, tool: Schema) -> list[Schema]:
        """Return tools from other sets that are near in topic, but not so near that they may do the same job."""
        key = tool["name"], tool.get("description", "")
        if key not in self._neighbours:
            shared = Counter(position for word in _words(*key) for position in self._index.get(word, ())[:150])
            ranked = sorted(
                shared, key=lambda position: (-self._similarity(_words(*key), self._words[position]), position)
            )
            self._neighbours[key] = [self.tools[p] for p in ranked[:40] if self.differ(tool, self.tools[p])][:15]
        return self._neighbours[key]

    def differ(self, one: Schema, other: Schema) -> bool:
        names = [_words(tool["name"], "") - _GENERIC for tool in (one, other)]
        words = [_words(tool["name"], tool.get("description", "")) for tool in (one, other)]
        return names[0] - words[1] != set() != names[1] - words[0] and self._similarity(*words) < 0.33

    def _similarity(self, one: frozenset[str], other: frozenset[str]) -> float:
        def weight(words: frozenset[str]) -> float:
            return math.fsum(math.log(len(self.tools) / (1 + len(self._index.get(word, ())))) ** 2 for word in words)

        return weight(one & other) / (math.sqrt(weight(one) * weight(other)) or 1)


@cache
def _toolsets() -> list[tuple[str, ToolSet]]:
    paths = sorted(FOLDER.glob("*.txt"))
    return [(path.stem.split("_")[0], toolset) for path in paths for toolset in read_toolsets(path, draws=1)[0]]


@cache
def _words(name: str, description: str) -> frozenset[str]:
    return frozenset(keywords(f"{name} {description:.200}"))


def _held_out(text: str, one_in: int) -> bool:
    return zlib.crc32(text.encode()) % one_in == 0
