"""LlamaIndex's messages and tools to the core's, and back."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from llama_index.core.base.llms.types import ChatMessage, ChatResponse, TextBlock, ToolCallBlock
from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata
from llama_index.core.tools.utils import create_schema_from_function

from needle_core.agent.messages import Message, Role
from needle_core.agent.options import model_parameters, triggers_of
from needle_core.agent.reply import Remote, new_call_id, read_call
from needle_core.agent.task import HANDOFF
from needle_core.tools.definitions import as_tools
from needle_core.tools.signatures import describe
from needle_core.types.conversation import Call
from needle_core.types.errors import SchemaError
from needle_core.types.tool import Tool

MEDIA = frozenset({"image", "audio", "video", "document"})
ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "tool": "tool", "function": "tool"}
# The templates in which agents wrap the user's words, for `initial_state` and for `output_cls`.
STATE = re.compile(r"Current state:\n(?P<state>.*?)\n\nCurrent message:\n(?P<request>.*)\n", re.DOTALL)
TRANSCRIPT = "<current_conversation>\n"
_DECLARED: WeakKeyDictionary[type, dict[str, Any]] = WeakKeyDictionary()


def read_messages(messages: Sequence[ChatMessage]) -> list[Message]:
    history, state = [], []
    for message in messages:
        role = ROLES.get(message.role.value, "assistant")
        texts = [text for block in message.blocks for text in _texts(block)]
        media = [block.block_type for block in message.blocks if block.block_type in MEDIA]
        text = "\n".join(texts)
        if role == "tool":
            text = "\n".join([*texts, *(f"[{kind}]" for kind in media)])
            history.append(Message(role, text, answers=message.additional_kwargs.get("tool_call_id", "")))
        elif role == "assistant":
            history.append(Message(role, text, read_calls(message), record=message.additional_kwargs.get("needle", {})))
        else:
            if texts[:1] == [TRANSCRIPT]:
                text = _last_exchange(texts)
            if wrapped := STATE.match(text):
                text, state = wrapped["request"], [Message("system", wrapped["state"])]
            history.append(Message(role, text, has_media=bool(media)))
    return state + history


def _texts(block: Any) -> list[str]:
    if block.block_type == "citable":
        return [text for part in block.content for text in _texts(part)]
    return [block.text] if block.block_type == "text" else []


def _last_exchange(texts: Sequence[str]) -> str:
    """Return the last request of an agent's XML transcript, and what was said after it, without the markup."""
    start = max((index for index, text in enumerate(texts) if text == "\t<user>\n"), default=0)
    said = (re.fullmatch(r"\t\t<message>(.*)</message>\n", text, re.DOTALL) for text in texts[start:])
    return "\n".join(dict.fromkeys(match[1] for match in said if match and match[1]))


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


def read_tools(tools: Sequence[BaseTool]) -> tuple[Tool, ...]:
    specs = []
    for tool in tools:
        metadata = tool.metadata
        description = metadata.fn_schema.__doc__ if is_output(tool) else metadata.description
        spec = {"name": metadata.name, "description": description, "parameters": _parameters(tool)}
        specs.append(spec | triggers_of(getattr(tool, "real_fn", None)))
    return as_tools(specs)


def _parameters(tool: BaseTool) -> dict[str, Any]:
    schema = tool.metadata.fn_schema
    if schema is None or type(tool.metadata).get_parameters_dict is not ToolMetadata.get_parameters_dict:
        return tool.metadata.get_parameters_dict()
    if isinstance(tool, FunctionTool) and schema.__module__ == create_schema_from_function.__module__:
        if schema not in _DECLARED:
            _DECLARED[schema] = _as_declared(tool.real_fn, model_parameters(schema))
        return _DECLARED[schema]
    return model_parameters(schema)


def _as_declared(function: Callable[..., Any], derived: dict[str, Any]) -> dict[str, Any]:
    """Restore the `Annotated` bounds that LlamaIndex drops, without which an out-of-range value would run."""
    shown = derived.get("properties", {})
    hidden = dict.fromkeys(inspect.signature(function).parameters.keys() - shown.keys())
    try:
        declared = describe(partial(function, **hidden))["parameters"]
    except SchemaError:  # Its annotations name types that cannot be resolved from here.
        return derived
    fields = declared.get("properties", {})
    if fields.keys() != shown.keys():
        return derived
    return declared | {"properties": {name: shown[name] | fields[name] for name in shown}}


def is_output(tool: BaseTool) -> bool:
    """Structured prediction passes its class as a tool, whose function comes from this module."""
    return _origin(tool) == "llama_index.core.program.function_program"


def reachable_agents(tools: Sequence[BaseTool]) -> dict[str, str]:
    """`AgentWorkflow` lists the agents and their descriptions as a dict inside its handoff tool's description."""
    for tool in tools:
        if tool.metadata.name == HANDOFF and _origin(tool).startswith("llama_index.core.agent"):
            listing = re.search(r"""\{['"].*['"]\}""", tool.metadata.description)
            return ast.literal_eval(listing[0]) if listing else {}
    return {}


def _origin(tool: BaseTool) -> str:
    return getattr(getattr(tool, "real_fn", None), "__module__", None) or ""
