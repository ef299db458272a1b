"""What the prompt formats share: fitting a history, and shortening results."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.tools.schemas import compact_json
from needle_core.types.answer import Answer
from needle_core.types.conversation import MAX_REQUEST_CHARACTERS, Call, Conversation, Turn
from needle_core.types.errors import ModelError
from needle_core.types.tool import Tool

HISTORY_TOKENS = 512
# What is shown of each result: the first of these with which the request's steps fit the context.
RESULT_CHARACTERS = (1_500, 300, 50)


@dataclass(frozen=True)
class Prompt:
    """The tokens before an answer."""

    tokens: list[int]
    pinned: int  # How many lead up to the end of the tools.
    shared: int  # How many are the same for other requests to these tools.
    request_start: int  # Where the words of the request being served begin.
    dropped_turns: int
    continues: bool  # Whether it holds an earlier answer.


class Format(ABC):
    """Markers are added by id and all else is encoded as plain text, so no text can forge a turn."""

    markers: tuple[str, ...]  # Those that the vocabulary must have.
    writes_null: bool  # Whether the model writes null for a required argument that was not given.

    def __init__(self, vocabulary: Vocabulary) -> None:
        if missing := [marker for marker in self.markers if marker not in vocabulary.markers]:
            raise ModelError(f"This model cannot call tools: its tokenizer lacks {', '.join(missing)}")
        self.vocabulary = vocabulary

    def prompt(self, tools: Sequence[Tool], conversation: Conversation, limit: float = math.inf) -> Prompt:
        """Lay out a conversation, dropping old turns to stay within `limit`. Tool order makes no difference."""
        tools = tuple(sorted(tools, key=lambda tool: tool.name))
        turns = [*conversation.history, Turn(conversation.request)]
        starts = sorted({0, *(index for index, turn in enumerate(turns) if turn.query is not None)})

        def exchange(start: int, end: int, characters: int) -> list[int]:
            tokens = []
            for index in range(start, end):
                query = turns[index].query
                # A longer request is refused if it is the current one, and dropped below if it is not.
                tokens += [] if query is None else self.request(query[:MAX_REQUEST_CHARACTERS])
                tokens += [] if index == len(turns) - 1 else self.past_answer(tools, turns[index], characters)
            return tokens

        first = starts.pop()
        prefix, pinned, shared = self.prefix(tools, conversation.system, turns[first].query or "")
        for characters in RESULT_CHARACTERS:
            current = exchange(first, len(turns), characters)
            if len(prefix) + len(current) <= limit:
                break
        earlier: list[int] = []
        while starts:
            older = exchange(starts[-1], first, characters)
            # The latest exchange is what a follow-up refers to, so it gets more room.
            budget = min(HISTORY_TOKENS * (1 if earlier else 4), limit - len(prefix) - len(current))
            if len(older) + len(earlier) > budget:
                break
            first, earlier = starts.pop(), older + earlier
        tokens = self.join(prefix, earlier + current)
        request_start = len(tokens) - len(current) + len(self.request_opening)
        return Prompt(tokens, pinned, shared, request_start, first, first < len(turns) - 1)

    def join(self, prefix: list[int], turns: list[int]) -> list[int]:
        """Put the turns after the prefix."""
        return prefix + turns

    def wire_tools(self, tools: Sequence[Tool]) -> tuple[Tool, ...]:
        """Return the tools, in order, under the names that the model reads and writes."""
        return tuple(tools)

    def under_callers_names(self, tools: Sequence[Tool], answer: Answer) -> Answer:
        """Undo `wire_tools` in an answer."""
        return answer

    @property
    @abstractmethod
    def request_opening(self) -> list[int]:
        """The tokens before a request's words."""

    @property
    @abstractmethod
    def answer_opening(self) -> list[int]:
        """The tokens that end every prompt."""

    @abstractmethod
    def prefix(self, tools: tuple[Tool, ...], system: str, request: str) -> tuple[list[int], int, int]:
        """Return the tools and system text, with `Prompt.pinned` and `Prompt.shared`."""

    @abstractmethod
    def request(self, text: str) -> list[int]:
        """Return a user's turn, up to where the answer starts."""

    @abstractmethod
    def past_answer(self, tools: Sequence[Tool], turn: Turn, result_characters: int) -> list[int]:
        """Return an earlier answer and its results."""

    @abstractmethod
    def answer(self, tools: Sequence[Tool], calls: Sequence[Call], reasoning: str = "", reply: str = "") -> list[int]:
        """Return an answer as the model should write it."""


def calls_json(calls: Sequence[Call]) -> str:
    """Write calls as both families do."""
    return compact_json([{"name": call.name, "arguments": call.arguments} for call in calls])


def results_json(results: Sequence[Any], characters: int) -> str:
    """Write one step's results as an array. A long one loses its long strings' ends first, then its own."""
    texts = []
    for result in results:
        text = compact_json(result)
        if len(text) > characters:
            text = compact_json(_shorten_strings(result, characters // 5))
        texts.append(text if len(text) <= characters else f"{text[:characters]}...")
    return f"[{','.join(texts)}]"


def _shorten_strings(value: Any, characters: int) -> Any:
    if isinstance(value, dict):
        return {key: _shorten_strings(item, characters) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_shorten_strings(item, characters) for item in value]
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}..."
    return value
