"""What a model answered, before any gate has looked at it."""

from dataclasses import dataclass, field
from typing import Literal

from needle_core.types.conversation import Call
from needle_core.types.results import Repair
from needle_core.types.values import Path

# "empty" is the model's own `[]`; "reply" is Needle answering in prose.
Ending = Literal["calls", "empty", "reply", "truncated", "grammar_error"]

# After the first: asked again with fewer tools, handed to a search tool, or preceded by a look-up for a missing value.
Attempt = Literal["first", "second", "search", "look_up"]

# What a token continues: the call list's punctuation, a tool's name, an argument's key, or its value.
Place = Literal["list", "name", "key", "value"]


@dataclass(frozen=True)
class Choice:
    """One token of the call list that the model's logits were consulted for."""

    text: str
    probability: float  # Among the tokens that the grammar allowed.
    place: Place
    call: int | None = None  # Index into `Answer.calls`; None between calls.
    path: Path = ()  # From the call's arguments down to the value, or to the object that gets the key.
    wanted: str | None = None  # The model's own first choice, when the grammar forbade it.


@dataclass(frozen=True)
class ClauseMatch:
    """The tool that the encoder finds closest to one clause of the request."""

    clause: str
    tool: str
    score: float


@dataclass(frozen=True)
class Answer:
    """Calls are as decoded, under the caller's names. A required argument may be None: the user did not give it."""

    calls: tuple[Call, ...] = ()
    ended: Ending = "calls"
    reasoning: str = ""
    error: str = ""  # What was wrong with the grammar, or which limit cut the answer.
    confidence: float | None = None  # The smaller of the head's and the least likely choice's probability.
    choices: tuple[Choice, ...] = ()
    lost_tokens: int = 0  # Of the current request, outside the attention window when the answer began.
    dropped_turns: int = 0  # The oldest turns of the history, left out of the prompt.
    input_tokens: int = 0
    output_tokens: int = 0
    shortlist: tuple[str, ...] | None = None  # The tools that the model saw, best first; None if it saw them all.
    # The encoder's opinion: each tool's best cosine with a clause of the request. Empty without an encoder.
    tool_scores: dict[str, float] = field(default_factory=dict)
    clause_matches: tuple[ClauseMatch, ...] = ()
    attempt: Attempt = "first"
    restored: tuple[Repair, ...] = ()  # Copies of the request's text whose escapes decoding put right.

    @property
    def overrides(self) -> tuple[Choice, ...]:
        """The choices inside a value where the grammar overrode the model, so that the value may be bent."""
        return tuple(choice for choice in self.choices if choice.wanted is not None and choice.place == "value")
