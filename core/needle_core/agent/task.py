"""What a framework asks for in one model call, and where its request stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from needle_core.agent.messages import Message, read_conversation
from needle_core.agent.progress import results_text
from needle_core.types.conversation import Conversation, Turn, current_turns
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

    @cached_property
    def earlier(self) -> Sequence[Message]:
        """The messages before the request."""
        for index in reversed(range(len(self.messages))):
            if self.messages[index].role == "user":
                return self.messages[:index]
        raise InputError("The messages hold no user message, so there is no request to serve.")

    @property
    def request(self) -> Message:
        return self.messages[len(self.earlier)]

    @cached_property
    def rounds(self) -> list[Message]:
        """The messages that have made calls for the request."""
        return [message for message in self.messages[len(self.earlier) :] if message.calls]

    @property
    def latest_results(self) -> list[Message]:
        return list(takewhile(lambda message: message.role == "tool", reversed(self.messages)))

    @cached_property
    def conversation(self) -> Conversation:
        return read_conversation(self.messages, unseen=self.outputs | self.transfers)

    @property
    def turns(self) -> tuple[Turn, ...]:
        return current_turns(self.conversation)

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
        written = [each.text for each in takewhile(lambda message: message.role == "user", reversed(self.earlier))]
        return "\n".join([*reversed(written), self.request.text, self.results]).strip()

    @property
    def untried_agents(self) -> list[tuple[str, str]]:
        """Each agent is handed a request once, and only before any work, so that handing off ends."""
        if self.turns or not self.allows(HANDOFF):
            return []
        calls = (call for message in self.rounds for call in message.calls.values() if call.name == HANDOFF)
        tried = [call.arguments.get("to_agent") for call in calls]
        return [(name, description) for name, description in self.agents.items() if name not in tried]

    def allows(self, name: str) -> bool:
        return self.tool_choice in ("auto", "any", name)
