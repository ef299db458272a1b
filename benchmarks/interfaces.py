"""One request through each class that users call, routing included."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.tools import FunctionTool, ToolMetadata

from benchmarks.timing import INTERFACES
from benchmarks.workloads import TOOLS
from needle_adapters import Needle, Router, Turn
from needle_adapters.langchain import ChatNeedle
from needle_adapters.llamaindex import NeedleLLM
from needle_core.types.conversation import Conversation

Ask = Callable[[Conversation], object]


@dataclass
class _Described(ToolMetadata):
    parameters: dict[str, Any] = field(default_factory=dict)

    def get_parameters_dict(self) -> dict[str, Any]:
        return self.parameters


def interfaces(model: Any, threads: int, tools: Sequence[dict[str, Any]] = TOOLS, **options: Any) -> dict[str, Ask]:
    """The options are for the frameworks' classes."""
    needle, router = Needle(tools, model, threads=threads), Router()
    chat = ChatNeedle(model=model, threads=threads, **options).bind_tools(tools)
    llm = NeedleLLM(model=model, threads=threads, **options)
    described = (_Described(tool["description"], tool["name"], None, parameters=tool["parameters"]) for tool in tools)
    functions = [FunctionTool(print, metadata) for metadata in described]
    asks: tuple[Ask, ...] = (
        lambda conversation: router.decide(needle.propose(conversation, needle.tools)),
        lambda conversation: chat.invoke([*_langchain_messages(conversation)]),
        lambda conversation: llm.chat_with_tools(
            functions, chat_history=[*_llamaindex_messages(conversation)], allow_parallel_tool_calls=True
        ),
    )
    return dict(zip(INTERFACES, asks, strict=True))


def _turns(conversation: Conversation) -> Iterator[tuple[str, Turn]]:
    return ((f"call_{index}", turn) for index, turn in enumerate((*conversation.history, Turn(conversation.request))))


def _langchain_messages(conversation: Conversation) -> Iterator[BaseMessage]:
    if conversation.system:
        yield SystemMessage(conversation.system)
    for id_, turn in _turns(conversation):
        yield HumanMessage(turn.query)
        for call, result in zip(turn.calls, turn.results, strict=True):
            yield AIMessage("", tool_calls=[{"id": id_, "name": call.name, "args": call.arguments}])
            yield ToolMessage(json.dumps(result), tool_call_id=id_)


def _llamaindex_messages(conversation: Conversation) -> Iterator[ChatMessage]:
    if conversation.system:
        yield ChatMessage(conversation.system, role="system")
    for id_, turn in _turns(conversation):
        yield ChatMessage(turn.query)
        for call, result in zip(turn.calls, turn.results, strict=True):
            block = ToolCallBlock(tool_call_id=id_, tool_name=call.name, tool_kwargs=call.arguments)
            yield ChatMessage(role="assistant", blocks=[block])
            yield ChatMessage(json.dumps(result), role="tool", additional_kwargs={"tool_call_id": id_})
