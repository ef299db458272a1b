"""What a framework asks for in one model call, and where its request stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from needle_core.agent.exchanges import Exchange, read_exchanges, remembered
from needle_core.agent.messages import Message
from needle_core.agent.progress import results_text
from needle_core.gates.guards import Origins
from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.errors import InputError
from needle_core.types.tool import Tool

HANDOFF = "handoff"


@dataclass(frozen=True)
class Task:
    messages: Sequence[Message]
    tools: tuple[Tool, ...] = ()
    tool_choice: str = "auto"
    parallel: bool = True
    sampling: Mapping[str, Any] = field(default_factory=dict)
    outputs: frozenset[str] = frozenset()  # The tools that are only schemas for the final answer.
    transfers: frozenset[str] = frozenset()  # The tools, bound or not, whose calls only pass the request on.
    agents: Mapping[str, str] = field(default_factory=dict)  # Whom the `handoff` tool can reach, with descriptions.
    origins: Origins = field(default_factory=dict)  # The functions behind the tools, which guards go by.

    @cached_property
    def exchanges(self) -> list[Exchange]:
        """The last is the one being served."""
        exchanges = read_exchanges(self.messages)
        if not exchanges or exchanges[-1].request.role != "user":
            raise InputError("The messages hold no user message, so there is no request to serve.")
        return exchanges

    @property
    def request(self) -> Message:
        return self.exchanges[-1].request

    @property
    def previous(self) -> Exchange | None:
        """The exchange that the request may be answering, until a call is made for it."""
        return self.exchanges[-2] if len(self.exchanges) > 1 and not self.rounds else None

    @cached_property
    def rounds(self) -> list[Message]:
        """The messages that have made calls for the request."""
        return self.exchanges[-1].rounds

    @property
    def last_round(self) -> Message:
        return self.rounds[-1] if self.rounds else Message("assistant")

    @property
    def made(self) -> list[Call]:
        """Every call for the request so far, whether it ran, failed or was rejected."""
        return [call for message in self.rounds for call in message.calls.values()]

    @property
    def latest_results(self) -> list[Message]:
        return list(takewhile(lambda message: message.role == "tool", reversed(self.messages)))

    @cached_property
    def turns(self) -> tuple[Turn, ...]:
        """The calls that have been answered for the request, with their results."""
        return tuple(self.exchanges[-1].turns(self.outputs | self.transfers, is_over=False))

    @cached_property
    def conversation(self) -> Conversation:
        history = (*remembered(self.exchanges[:-1], self.outputs | self.transfers), *self.turns)
        system = "\n".join(message.text for message in self.messages if message.role == "system")
        return Conversation(None if self.turns else self.request.text, history, system)

    @property
    def shareable(self) -> list[Message]:
        """The messages that another model may see: all but the exchanges that the policy denied."""
        denied = {id(message) for each in self.exchanges[:-1] if each.was_denied for message in each.messages}
        return [message for message in self.messages if id(message) not in denied]

    @cached_property
    def results(self) -> str:
        return results_text(self.turns)

    @cached_property
    def actions(self) -> tuple[Tool, ...]:
        """The tools that do the work, unless `tool_choice` rules them all out."""
        tools = tuple(tool for tool in self.tools if tool.name not in self.outputs and tool.name not in self.transfers)
        return tools if any(self.allows(tool.name) for tool in tools) else ()

    @cached_property
    def schemas(self) -> tuple[Tool, ...]:
        return tuple(tool for tool in self.tools if tool.name in self.outputs and self.allows(tool.name))

    @property
    def only_extracts(self) -> bool:
        return bool(self.outputs) and len(self.outputs) == len(self.tools)

    @property
    def document(self) -> str:
        """The text that a schema is filled from. A document and the instruction to read it may be two messages."""
        unanswered = takewhile(lambda each: each.messages[-1].role == "user", reversed(self.exchanges[:-1]))
        written = [each.request.text for each in unanswered]
        return "\n".join([*reversed(written), self.request.text, *filter(None, [self.results])])

    @property
    def untried_agents(self) -> list[tuple[str, str]]:
        """Each agent is handed a request once, and only before any work, so that handing off ends."""
        if self.turns or not self.allows(HANDOFF):
            return []
        tried = [call.arguments.get("to_agent") for call in self.made if call.name == HANDOFF]
        return [(name, description) for name, description in self.agents.items() if name not in tried]

    def allows(self, name: str) -> bool:
        return self.tool_choice in ("auto", "any", name)
