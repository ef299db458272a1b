"""Choosing which tools of a catalogue the model gets to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from needle_core.engine.runtime import Floats
from needle_core.models.embedder import Embedder
from needle_core.text.words import clauses, keywords, split_identifier
from needle_core.tools.schemas import branches, properties
from needle_core.types.answer import ClauseMatch
from needle_core.types.conversation import Conversation, current_request, current_turns
from needle_core.types.tool import Tool

MAX_CLAUSES = 12
QUERY_CHARACTERS = 600
TOOL_CHARACTERS = 600
LEXICAL_WEIGHT = 0.15  # Of the best BM25 match, added to cosines.


@dataclass(frozen=True)
class Ranking:
    """The tools to show, best first, and the encoder's opinion of them."""

    tools: tuple[Tool, ...]
    scores: dict[str, float]
    clause_matches: tuple[ClauseMatch, ...]


class Catalogue:
    """Tools, indexed by an encoder's vectors and by BM25."""

    def __init__(self, tools: tuple[Tool, ...], encoder: str, threads: int | None, device: str) -> None:
        self.tools = tuple(sorted(tools, key=lambda tool: tool.name))
        self._embedder, known = _encoder(encoder, threads, device)
        vectors = {tool: known.get(tool) for tool in self.tools}
        new = [tool for tool, vector in vectors.items() if vector is None]
        vectors.update(zip(new, self._embedder.embed([search_text(tool) for tool in new]), strict=True))
        known.update(vectors)
        self._vectors = np.array(list(vectors.values()))

    def rank(self, conversations: Sequence[Conversation], count: int) -> list[Ranking]:
        """Shortlist `count` tools for each conversation, or more if it has more clauses."""
        queries = [_queries(conversation) for conversation in conversations]
        texts = list(dict.fromkeys(text for current, earlier in queries for text in current + earlier))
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
        orders = []
        for text in current + earlier:
            # Where every tool is shown, the order only guides drafts and is not worth an index.
            score = cosines[text] + LEXICAL_WEIGHT * self._lexical(text) if len(self.tools) > count else cosines[text]
            orders.append(np.argsort(-score, kind="stable")[:count].tolist())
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
        return Ranking(tuple(self.tools[index] for index in shown), scores, matches)

    def _lexical(self, text: str) -> Floats:
        scores: Floats = self._bm25.get_scores(["", *keywords(text)])
        return scores / max(float(scores.max()), 1.0)

    @cached_property
    def _bm25(self) -> Any:
        import bm25s

        index = bm25s.BM25()
        index.index([["", *keywords(search_text(tool))] for tool in self.tools], show_progress=False)
        return index


catalogue_for = lru_cache(maxsize=16)(Catalogue)


def search_text(tool: Tool) -> str:
    """Describe a tool in plain words, with its arguments' names and options."""
    root = tool.parameters
    details = []
    for name, field in properties(root, root).items():
        options = [str(value) for branch in branches(field, root) for value in branch.get("enum", ())[:8]]
        details.append(" ".join([_words(name), *map(_words, options)]))
    return f"{_words(tool.name)}: {tool.description} ({', '.join(details)})".removesuffix(" ()")[:TOOL_CHARACTERS]


@lru_cache(maxsize=4)
def _encoder(model: str, threads: int | None, device: str) -> tuple[Embedder, WeakKeyDictionary[Tool, Any]]:
    """Return an encoder, and the vectors that it has given to tools that are still in use."""
    return Embedder(model, threads=threads, device=device), WeakKeyDictionary()


def _queries(conversation: Conversation) -> tuple[list[str], list[str]]:
    """Return the request and its clauses, and the request before it, which a follow-up may lean on."""
    request = current_request(conversation)
    parts = [clause.text for clause in clauses(request) if keywords(clause.text)]
    if len(parts) > MAX_CLAUSES:
        parts = parts[: MAX_CLAUSES // 2] + parts[-MAX_CLAUSES // 2 :]
    current = [request, *parts] if len(parts) > 1 else [request]
    before = conversation.history[: len(conversation.history) - len(current_turns(conversation))]
    earlier = [turn.query for turn in before[-4:] if turn.query][-1:]
    return [text[:QUERY_CHARACTERS] for text in current], [text[:QUERY_CHARACTERS] for text in earlier]


def _words(identifier: str) -> str:
    return " ".join(split_identifier(identifier)).lower()
