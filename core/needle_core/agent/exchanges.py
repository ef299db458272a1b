"""A chat history as exchanges, each a request and what followed it, and as the conversation that a model reads."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from needle_core.agent.messages import Message, read_result
from needle_core.agent.speech import ASKS_FOR_A_VALUE, NOT_ALLOWED, plain_answer
from needle_core.types.conversation import Turn


@dataclass(frozen=True)
class Exchange:
    messages: tuple[Message, ...]

    @property
    def request(self) -> Message:
        """The user's message, except in the exchange that holds whatever came before the first one."""
        return self.messages[0]

    @property
    def rounds(self) -> list[Message]:
        """The messages that made calls."""
        return [message for message in self.messages if message.calls]

    @property
    def ending(self) -> Message:
        """The last words, which are empty if there were none."""
        last = self.messages[-1]
        return last if last.role == "assistant" and not last.calls else Message("assistant")

    @property
    def was_denied(self) -> bool:
        """An application may keep only the text of its messages, so that counts too."""
        return self._decided("cause") == "denied" or self.ending.text.endswith(NOT_ALLOWED)

    @property
    def was_left_undone(self) -> bool:
        return not self.rounds or self._decided("action") not in (None, "execute")

    @property
    def ends_in_a_question(self) -> bool:
        return "offer" in self.ending.record or self._decided("cause") in ASKS_FOR_A_VALUE

    @property
    def was_withheld(self) -> bool:
        """Whether it asked for calls and none was made. A remark that fits no tool asked for none."""
        is_remark = self._decided("cause") in (None, "no_tool", "unsure") and not self.ending.record.get("proposal")
        return not self.rounds and not is_remark

    @property
    def ends_in_the_fallbacks_words(self) -> bool:
        is_its_own = self._decided("action") in (None, "escalate")  # Otherwise they say why its calls were withheld.
        return self.ending.record.get("answered_by") == "fallback" and is_its_own

    def turns(self, unseen: Collection[str], is_over: bool) -> list[Turn]:
        """Pair calls with their results. A call with no result, or to a tool in `unseen`, is left out."""
        turns, query = [], self.request.text if self.request.role == "user" else None
        for index, message in enumerate(self.messages):
            # Some models reuse ids from turn to turn, so only the results that follow a message are its own.
            following = takewhile(lambda later: not later.calls, self.messages[index + 1 :] if message.calls else ())
            results = {later.answers: later for later in following if later.role == "tool"}
            made = {
                id_: call
                for id_, call in message.calls.items()
                if id_ in results and call.name not in unseen and isinstance(call.arguments, dict)
            }
            if made:
                answers = tuple(read_result(results[id_]) for id_ in made)
                turns.append(Turn(query, tuple(made.values()), answers, message.record.get("reasoning", "")))
                query = None
            # Our own text echoes tool results, and must not come back as if someone had said it.
            elif is_over and message.role == "assistant" and message.text and not (message.record or message.calls):
                turns.append(Turn(query, reply=message.text))
                query = None
        return [*turns, Turn(query)] if is_over and query is not None else turns

    def _decided(self, key: str) -> str | None:
        return (self.ending.record.get("decision") or {}).get(key)


def read_exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Split at each request. A yes that ran an offered call is no request: it carries on the one that was asked."""
    groups: list[list[Message]] = []
    for message in (message for message in messages if message.role != "system"):
        if message.role == "user" or not groups:
            groups.append([])
        groups[-1].append(message)
    exchanges: list[Exchange] = []
    for each in (Exchange(tuple(group)) for group in groups):
        if exchanges and "offer" in exchanges[-1].ending.record and each.rounds and plain_answer(each.request.text):
            each = Exchange(exchanges.pop().messages + each.messages)
        exchanges.append(each)
    return exchanges


def remembered(earlier: Sequence[Exchange], unseen: Collection[str]) -> Iterator[Turn]:
    """Yield the turns that a model may see. It would take up a withheld request again, so only open questions stay."""
    open_questions = len(list(takewhile(lambda exchange: exchange.ends_in_a_question, reversed(earlier))))
    for index, exchange in enumerate(earlier):
        if not exchange.was_withheld or index >= len(earlier) - open_questions:
            yield from exchange.turns(unseen, is_over=True)
