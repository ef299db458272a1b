"""Choosing which tools of a catalogue the model gets to see."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import zip_longest
from weakref import WeakKeyDictionary

import numpy as np

from needle_core.engine.runtime import Floats
from needle_core.models.embedder import Embedder
from needle_core.text.words import clauses, in_words, keywords, name_words
from needle_core.tools.schemas import branches, properties
from needle_core.types.answer import ClauseMatch
from needle_core.types.conversation import Conversation, current_request, current_turns, earlier_turns
from needle_core.types.tool import Tool

MAX_CLAUSES = 12
QUERY_CHARACTERS = 600
TOOL_CHARACTERS = 600
LEXICAL_WEIGHT = 0.15  # Of the best BM25 match, added to cosines.
# A tool that scores this much below the best is hardly ever the right one. It would cost time, and distract.
HOPELESS_GAP = 0.3
UNLIKELY_GAP = 0.15  # The same, once the schemas before it are long.
CROWDED_CHARACTERS = 3_000

# What a value is says more about the tool than its spelling does.
_VALUE_KINDS = {
    "email address": re.compile(r"(?<!\S)[^\s@]+@\S+"),
    "url": re.compile(r"\b\w+://\S+"),
    "file": re.compile(r"(?<!\S)\S+\.[a-z]{2,4}\b"),
    "directory": re.compile(r"(?<!\S)(?:~?/|[A-Z]:\\)\S+"),
    "text": re.compile(r'"[^"]+"'),
}


@dataclass(frozen=True)
class Ranking:
    """The tools to show, best first, and the encoder's opinion of them."""

    tools: tuple[Tool, ...]
    scores: dict[str, float]
    clause_matches: tuple[ClauseMatch, ...]
    gaps: dict[str, float] = field(default_factory=dict)  # How far each tool is behind the best for any clause.
    is_cut: bool = False  # Whether it is a shortlist, which differs from one request to the next.

    def without_hopeless(self) -> "Ranking":
        kept: list[Tool] = []
        for tool in self.tools:
            is_crowded = sum(len(each.key) for each in (*kept, tool)) > CROWDED_CHARACTERS
            if self.gaps[tool.name] <= (UNLIKELY_GAP if is_crowded else HOPELESS_GAP):
                kept.append(tool)
        return replace(self, tools=tuple(kept))


class Catalogue:
    """Tools, indexed by an encoder's vectors and by BM25."""

    def __init__(self, tools: tuple[Tool, ...], encoder: str, threads: int | None, device: str) -> None:
        self.tools = tuple(sorted(tools, key=lambda tool: tool.name))
        self._embedder, known = _encoder(encoder, threads, device)
        vectors = {tool: vector for tool in self.tools if (vector := known.get(tool)) is not None}
        new = [tool for tool in self.tools if tool not in vectors]
        vectors.update(zip(new, self._embedder.embed([search_text(tool) for tool in new]), strict=True))
        known.update(vectors)
        self._vectors = np.array([vectors[tool] for tool in self.tools])

    def rank(self, conversations: Sequence[Conversation], count: int) -> list[Ranking]:
        """Shortlist `count` tools for each conversation, or more if it has more clauses."""
        queries = [_queries(conversation) for conversation in conversations]
        asked = [text for current, earlier in queries for text in current + earlier]
        texts = list(dict.fromkeys([*asked, *(map(_by_kind, asked) if len(self.tools) > count else ())]))
        cosines = {
            text: self._vectors @ vector for text, vector in zip(texts, self._embedder.embed(texts), strict=True)
        }
        return [
            self._ranking(conversation, *query, cosines, count)
            for conversation, query in zip(conversations, queries, strict=True)
        ]

    def _ranking(
        self, conversation: Conversation, current: list[str], earlier: list[str], cosines: dict[str, Floats], count: int
    ) -> Ranking:
        # Where every tool is shown, the order only guides drafts and is not worth an index.
        fits = [self._fit(text, cosines) if len(self.tools) > count else cosines[text] for text in current + earlier]
        orders = [np.argsort(-fit, kind="stable")[:count].tolist() for fit in fits]
        # Each clause gets its best tool before any gets its second, and a follow-up keeps the tools just used.
        best, *others = zip_longest(*orders)
        used = {call.name for turn in current_turns(conversation) or conversation.history[-2:] for call in turn.calls}
        kept = dict.fromkeys([*best, *(index for index, tool in enumerate(self.tools) if tool.name in used)])
        shown = list(kept | dict.fromkeys(index for row in others for index in row))[: max(count, len(kept))]
        opinion = np.max([cosines[text] for text in current], axis=0)
        matches = tuple(
            ClauseMatch(text, self.tools[cosines[text].argmax()].name, float(cosines[text].max()))
            for text in current[1:] or current
        )
        scores = {self.tools[index].name: float(opinion[index]) for index in shown}
        behind = np.min([fit.max() - fit for fit in fits], axis=0)
        gaps = {self.tools[index].name: 0.0 if index in kept else float(behind[index]) for index in shown}
        return Ranking(tuple(self.tools[index] for index in shown), scores, matches, gaps, len(self.tools) > count)

    def _fit(self, text: str, cosines: dict[str, Floats]) -> Floats:
        general = _by_kind(text)
        return (cosines[text] + cosines[general]) / 2 + LEXICAL_WEIGHT * word_overlap(self.tools, general)


catalogue_for = lru_cache(maxsize=16)(Catalogue)


def word_overlap(tools: tuple[Tool, ...], text: str) -> Floats:
    """Return each tool's BM25 score for a text, counting synonyms, scaled so that none is above 1."""
    index, scores = _index(tools), np.zeros(len(tools), np.float32)
    for weights in (index[term] for term in _terms(text) if term in index):
        scores[list(weights)] += list(weights.values())
    return scores / max(float(scores.max()), 1.0)


def earlier_request(conversation: Conversation) -> str:
    """Return the request before the current one, which a follow-up may lean on."""
    return next((turn.query for turn in reversed(earlier_turns(conversation)[-4:]) if turn.query), "")


def search_text(tool: Tool) -> str:
    """Describe a tool in plain words, with its arguments' names and options."""
    root = tool.parameters
    details = []
    for name, schema in properties(root, root).items():
        options = [str(value) for branch in branches(schema, root) for value in branch.get("enum", ())[:8]]
        details.append(" ".join([in_words(name), *map(in_words, options)]))
    return f"{in_words(tool.name)}: {tool.description} ({', '.join(details)})".removesuffix(" ()")[:TOOL_CHARACTERS]


@lru_cache(maxsize=16)
def _index(tools: tuple[Tool, ...]) -> dict[str, dict[int, float]]:
    """Each term's BM25 weight in each tool, as Lucene defines it. `bm25s` would import Numba to do the same."""
    counts = [Counter(_terms(search_text(tool))) for tool in tools]
    mean = sum(each.total() for each in counts) / len(tools)
    spread, weights = Counter(term for each in counts for term in each), defaultdict[str, dict[int, float]](dict)
    for at, each in enumerate(counts):
        saturation = 1.5 * (0.25 + 0.75 * each.total() / mean)
        for term, count in each.items():
            rarity = math.log1p((len(tools) - spread[term] + 0.5) / (spread[term] + 0.5))
            weights[term][at] = rarity * count / (count + saturation)
    return dict(weights)


def _terms(text: str) -> list[str]:
    """The empty term is in every text, so that none is empty."""
    return ["", *(sense for word in name_words(text) if word.is_content for sense in sorted(word.senses))]


def _by_kind(text: str) -> str:
    for kind, pattern in _VALUE_KINDS.items():
        text = pattern.sub(kind, text)
    return text


@lru_cache(maxsize=4)
def _encoder(model: str, threads: int | None, device: str) -> tuple[Embedder, WeakKeyDictionary[Tool, Floats]]:
    """Return an encoder, and the vectors that it has given to tools that are still in use."""
    return Embedder(model, threads=threads, device=device), WeakKeyDictionary()


def _queries(conversation: Conversation) -> tuple[list[str], list[str]]:
    """Return the request and its clauses, and the request before it."""
    request = current_request(conversation)
    parts = [clause.text for clause in clauses(request) if keywords(clause.text)]
    if len(parts) > MAX_CLAUSES:
        parts = parts[: MAX_CLAUSES // 2] + parts[-MAX_CLAUSES // 2 :]
    current = [request, *parts] if len(parts) > 1 else [request]
    earlier = earlier_request(conversation)[:QUERY_CHARACTERS]
    return [text[:QUERY_CHARACTERS] for text in current], [earlier] if earlier else []
