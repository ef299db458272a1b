"""LangChain's messages and tools to the core's, and back."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
)
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from needle_core.agent.messages import Message, Role
from needle_core.agent.options import model_parameters
from needle_core.agent.reply import Remote, Reply, new_call_id, read_call
from needle_core.tools.declarations import declared_schema, with_declarations
from needle_core.tools.definitions import as_schema, as_tool
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError, SchemaError
from needle_langchain.upstream import annotations_of

ToolLike = BaseTool | Mapping[str, Any] | type | Callable[..., object]

MEDIA = frozenset({"image", "image_url", "audio", "input_audio", "video", "file", "document"})
ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
}


def read_message(message: BaseMessage) -> Message:
    return replace(_read(message), original=message)


def _read(message: BaseMessage) -> Message:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    text = "\n".join(filter(None, map(_block_text, blocks)))
    kinds = [block["type"] for block in blocks if isinstance(block, dict) and block.get("type") in MEDIA]
    match message:
        case HumanMessage():
            return Message("user", text, has_media=bool(kinds))
        case AIMessage():
            calls = {call["id"] or "": Call(call["name"], call["args"]) for call in message.tool_calls}
            record = message.response_metadata if "answered_by" in message.response_metadata else {}
            return Message("assistant", text, calls, record=record)
        case ToolMessage():
            text = "\n".join(filter(None, [text, *(f"[{kind}]" for kind in kinds)]))
            return Message("tool", text, answers=message.tool_call_id, failed=message.status == "error")
        case SystemMessage():
            return Message("system", text)
        case ChatMessage() if message.role in ROLES:
            return Message(ROLES[message.role], text, has_media=bool(kinds))
    raise InputError(f"A message of kind {getattr(message, 'role', message.type)!r} cannot be read.")


def _block_text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    if block.get("type") in ("text", "text-plain"):
        return block.get("text", "")
    # A tool that returns a list of records gets it through as content, if they happen to look like blocks.
    return json.dumps(block, default=str) if block.get("type") in (None, "json", "search_result") else ""


def write_message(reply: Reply, stop: Sequence[str]) -> AIMessage:
    text, record = reply.text, reply.record()
    for sequence in filter(None, stop):
        text = text.partition(sequence)[0]
    if text != reply.text:
        record.pop("offer", None)  # A yes must not run what was not shown whole.
    return AIMessage(
        text,
        tool_calls=write_calls(reply.calls),
        response_metadata=record,
        usage_metadata={
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    )


def write_calls(calls: Sequence[Call]) -> list[ToolCall]:
    return [ToolCall(name=call.name, args=call.arguments, id=new_call_id(), type="tool_call") for call in calls]


def as_chunk(message: AIMessage) -> AIMessageChunk:
    return AIMessageChunk(
        content=message.content,
        tool_call_chunks=[
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": index}
            for index, call in enumerate(message.tool_calls)
        ],
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
        chunk_position="last",
    )


def read_remote(message: AIMessage, default_name: str) -> Remote:
    calls = [Call(call["name"], call["args"]) for call in message.tool_calls]
    calls += [read_call(call["name"] or "", call["args"]) for call in message.invalid_tool_calls]
    if any(message.response_metadata.get(key) in ("length", "max_tokens") for key in ("finish_reason", "stop_reason")):
        # A streaming model's cut JSON is closed by LangChain, which turns a 500 cut short into a well-formed 5.
        calls = [read_call(call.name, "cut short") for call in calls]
    refusals = [block.get("refusal") for block in message.content_blocks if block["type"] == "refusal"]
    text = str(message.text) or message.additional_kwargs.get("refusal") or " ".join(map(str, refusals))
    name = message.response_metadata.get("model_name") or message.response_metadata.get("model") or default_name
    usage: Any = message.usage_metadata or {}
    return Remote(text, calls, name, usage.get("input_tokens", 0), usage.get("output_tokens", 0))


def tool_spec(source: ToolLike) -> dict[str, Any]:
    """Return a tool in OpenAI's format. LangChain's own converter is the last resort: it empties recursive schemas."""
    if not isinstance(source, BaseTool):
        is_model = isinstance(source, type) and issubclass(source, BaseModel)
        is_ours = isinstance(source, Mapping) or is_model or declared_schema(source)
        if is_ours:
            return {"type": "function", "function": as_schema(as_tool(source))}
        return {"type": "function", "function": with_declarations(_converted(source), source)}
    # Async agents bind these on the event loop, so checking them is left to the step.
    schema = {"name": source.name, "description": source.description, "parameters": _parameters(source)}
    schema = _converted(source) if schema["parameters"] is None else schema
    schema |= {"annotations": hints} if (hints := annotations_of(source)) else {}
    function = getattr(source, "func", None) or getattr(source, "coroutine", None)
    return {"type": "function", "function": with_declarations(schema, function)}


def _converted(source: Any) -> dict[str, Any]:
    try:
        return as_schema(as_tool(convert_to_openai_tool(source)))
    except SchemaError:
        raise
    except ValueError as error:
        raise SchemaError(f"{source!r:.80} is not a tool: {str(error).splitlines()[-1]}") from error


def _parameters(tool: BaseTool) -> dict[str, Any] | None:
    schema = tool.tool_call_schema if tool.args_schema else None
    if isinstance(schema, dict):
        return {key: value for key, value in schema.items() if key not in ("title", "description")}
    return model_parameters(schema) if schema and issubclass(schema, BaseModel) else None
