"""LlamaIndex's messages to the core's, and back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock, ToolCallBlock
from llama_index.core.chat_engine.types import AgentChatResponse

from needle_core.agent.messages import Message, Role
from needle_core.agent.reply import Remote, new_call_id, read_call
from needle_core.types.conversation import Call
from needle_llamaindex.upstream import read_mcp_result, without_state, without_transcript

MEDIA = frozenset({"image", "audio", "video", "document"})
ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "tool": "tool", "function": "tool"}


def read_messages(messages: Sequence[ChatMessage], failed: Collection[str] = ()) -> list[Message]:
    """`failed` has the ids of the calls that failed in this run. Our own messages remember those of earlier runs."""
    records = (message.additional_kwargs.get("needle", {}) for message in messages)
    failed = {*failed, *(id_ for record in records for id_ in record.get("failed_calls", ()))}
    history: list[Message] = []
    facts: list[Message] = []
    for message in messages:
        role = ROLES.get(message.role.value, "assistant")
        texts = [text for block in message.blocks for text in _texts(block)]
        media = [block.block_type for block in message.blocks if block.block_type in MEDIA]
        if role == "tool":
            id_ = message.additional_kwargs.get("tool_call_id", "")
            text, says_failed = read_mcp_result("\n".join([*texts, *(f"[{kind}]" for kind in media)]))
            read = Message(role, text, answers=id_, failed=says_failed or id_ in failed)
        elif role == "assistant":
            record = message.additional_kwargs.get("needle", {})
            read = Message(role, "\n".join(texts), read_calls(message), record=record)
        else:
            text, state = without_state(without_transcript(texts))
            facts = [Message("system", state)] if state else facts
            read = Message(role, text, has_media=bool(media))
        history.append(replace(read, original=message))
    return facts + history


def _texts(block: Any) -> list[str]:
    if block.block_type == "citable":
        return [text for part in block.content for text in _texts(part)]
    return [block.text] if block.block_type == "text" else []


def read_calls(message: ChatMessage) -> dict[str, Call]:
    blocks = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
    return {
        block.tool_call_id or str(index): read_call(block.tool_name, block.tool_kwargs)
        for index, block in enumerate(blocks)
    }


def write_response(text: str, calls: Sequence[Call], record: Mapping[str, Any]) -> ChatResponse:
    blocks = [ToolCallBlock(tool_call_id=new_call_id(), tool_name=c.name, tool_kwargs=c.arguments) for c in calls]
    extras: dict[str, Any] = {"needle": record}
    if blocks:  # Streaming structured output looks for calls only here.
        extras["tool_calls"] = [block.model_dump() for block in blocks]
    content = [TextBlock(text=text)] if text else []
    message = ChatMessage(role="assistant", blocks=[*content, *blocks], additional_kwargs=extras)
    usage = record["usage"]
    counts = {"prompt_tokens": usage["prompt_tokens"], "completion_tokens": usage["completion_tokens"]}
    return ChatResponse(message=message, delta=text, raw=dict(record), additional_kwargs=counts)


def without_our_notes(message: ChatMessage) -> ChatMessage:
    """Other LLMs read `tool_calls` in their own formats, and some send every extra to their provider."""
    if "needle" not in message.additional_kwargs:
        return message
    return ChatMessage(role=message.role, blocks=message.blocks)


def read_remote(response: ChatResponse, llm: Any, with_tools: bool) -> Remote:
    blocks = [block for block in response.message.blocks if isinstance(block, ToolCallBlock)]
    calls = [read_call(block.tool_name, block.tool_kwargs) for block in blocks]
    if with_tools and not calls:  # An older integration keeps its calls in a format of its own.
        selections = llm.get_tool_calls_from_response(response, error_on_no_tool_call=False)
        calls = [Call(selection.tool_name, selection.tool_kwargs) for selection in selections]
    counts = (response.additional_kwargs.get(key) or 0 for key in ("prompt_tokens", "completion_tokens"))
    return Remote(response.message.content or "", calls, llm.metadata.model_name, *counts)


def with_readable_results(response: AgentChatResponse) -> AgentChatResponse:
    """Give the text of MCP results, where LlamaIndex has joined their reprs."""
    texts = [read_mcp_result(source.content)[0] for source in response.sources]
    if texts != [source.content for source in response.sources]:
        response.response = "\n\n".join(texts)
    return response
