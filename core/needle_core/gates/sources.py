"""The texts of a conversation that a value may come from."""

import json
import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property, lru_cache

from needle_core.text.passage import Passage
from needle_core.text.records import listings_of
from needle_core.text.system_text import split_date
from needle_core.types.conversation import Conversation, current_request, current_turns, earlier_turns
from needle_core.types.records import Listing
from needle_core.types.results import Source
from needle_core.types.values import leaves

_cached_passage = lru_cache(maxsize=64)(Passage)  # System text and history come back on every step of an agent.


class Sources:
    """A conversation's passages. Iterating gives them in the order in which they are believed."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        today, self._system = split_date(conversation.system)
        locale = re.search(r"\blocale: *[a-z]{2}[-_]([A-Z]{2})", self._system)
        self._reading = (today or date.today(), locale[1] != "US" if locale else None)
        self.request = Passage(current_request(conversation), "request", *self._reading)
        self.finished = current_turns(conversation)  # The steps already taken for this request.
        earlier = earlier_turns(conversation)
        self.said = [self.passage(turn.query, "history") for turn in reversed(earlier) if turn.query]
        self.last_called = {call.name for turn in current_turns(Conversation(None, earlier)) for call in turn.calls}
        # The request before this one, if nothing ran for it: this one may supply what was missing.
        self.held_back = self.said[0] if self.said and not self.last_called else None

    def __iter__(self) -> Iterator[Passage]:
        yield self.request
        yield from self._others

    @cached_property
    def listings(self) -> list[Listing]:
        return list(listings_of(self.conversation))

    def was_passed(self, argument: str, value: object) -> bool:
        """Whether an earlier call gave this argument the same value, which therefore needs no mending."""
        earlier = (call.arguments for turn in self.conversation.history for call in turn.calls)
        return any(isinstance(each, dict) and each.get(argument) == value for each in earlier)

    def passage(self, text: str, source: Source) -> Passage:
        return (_cached_passage if 100 < len(text) < 20_000 else Passage)(text, source, *self._reading)

    @cached_property
    def _others(self) -> list[Passage]:
        # Earlier calls are not among them: a value from a result's prose gains no trust from having been used.
        turns = self.conversation.history[::-1]
        fields = list(dict.fromkeys(_text(value) for turn in turns for _, value in leaves(turn.results)))
        prose = [text for text in (*fields, *(turn.reply for turn in turns)) if " " in text]
        return [
            *self.said[:1],
            self.passage(self._system, "system"),
            *self.said[1:],
            *(self.passage(text, "result") for text in fields),
            *(self.passage(text, "result_prose") for text in prose),
        ]


def _text(value: object) -> str:
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
