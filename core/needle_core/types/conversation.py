"""What a model is asked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from needle_core.types.errors import InputError, TooLongError

# Both are past what any model's context holds, and spare tokenising a text only to refuse it.
MAX_REQUEST_CHARACTERS = 50_000
MAX_SYSTEM_CHARACTERS = 200_000


@dataclass(frozen=True)
class Call:
    """A tool's name and its arguments, both as the caller spells them."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """One earlier answer. `query` is None when it followed the previous turn's results."""

    query: str | None
    calls: tuple[Call, ...] = ()
    results: tuple[Any, ...] = ()
    reasoning: str = ""
    reply: str = ""
    # The record of the message that ended a run, which tells the next run what was withheld, asked or offered.
    ending: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class Conversation:
    """All that an answer depends on, besides the tools. `request` is None after the last turn's results."""

    request: str | None
    history: tuple[Turn, ...] = ()
    system: str = ""


def current_turns(conversation: Conversation) -> tuple[Turn, ...]:
    """Return the turns already spent on the request being served: none if it is new."""
    if conversation.request is not None:
        return ()
    starts = [index for index, turn in enumerate(conversation.history) if turn.query is not None]
    return conversation.history[max(starts, default=0) :]


def earlier_turns(conversation: Conversation) -> tuple[Turn, ...]:
    """Return the turns from before the request being served."""
    return conversation.history[: len(conversation.history) - len(current_turns(conversation))]


def current_request(conversation: Conversation) -> str:
    """Return the text of the request being served."""
    turns = current_turns(conversation)
    return (turns[0].query if turns else conversation.request) or ""


def as_history(turns: Iterable[Turn | Mapping[str, Any]]) -> tuple[Turn, ...]:
    """Accept turns, or dicts with `query`, `answers` and `results`, or what `dataclasses.asdict` makes of turns."""
    if isinstance(turns, str | Mapping) or not isinstance(turns, Iterable):
        raise InputError(f"history must be a list of turns, not a {type(turns).__name__}")
    return tuple(_as_turn(turn, index) for index, turn in enumerate(turns))


def check_text(what: str, text: object, limit: int) -> None:
    """Refuse anything but Unicode text of at most `limit` characters."""
    if not isinstance(text, str):
        raise InputError(f"The {what} must be text, not a {type(text).__name__}")
    if len(text) > limit:
        raise TooLongError(f"The {what} has {len(text):,} characters; the limit is {limit:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The {what} has a lone surrogate at character {error.start}") from None


def _as_turn(turn: Turn | Mapping[str, Any], index: int) -> Turn:
    try:
        if not isinstance(turn, Turn):
            fields = dict(turn)
            calls = tuple(
                call if isinstance(call, Call) else Call(call["name"], dict(call.get("arguments") or {}))
                for call in fields.pop("calls" if "calls" in fields else "answers", None) or ()
            )
            results = fields.pop("results", None)
            results = tuple(results) if isinstance(results, list | tuple) else () if results is None else (results,)
            turn = Turn(calls=calls, results=results, **fields)
        if not isinstance(turn.query, str | None) or not all(isinstance(call, Call) for call in turn.calls):
            raise TypeError("its query must be text and its calls must be Calls")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"history[{index}] is not a Turn or a dict of query, answers and results: {error}") from None
    return turn
