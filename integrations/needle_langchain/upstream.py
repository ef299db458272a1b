"""All that we rely on in LangChain and that it does not promise: private names, and the shapes of things it builds.

Nothing here may fail at import. tests/integrations/test_upstream.py says which assumption a release has broken.
"""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tracers import context as tracing

_HINTS = {"readOnlyHint": "read_only_hint", "destructiveHint": "destructive_hint"}


class ChatModelThatCachesItself(BaseChatModel):
    """LangChain would cache whole messages, approvals and call ids included.

    It is told that there is no cache, and the real setting reaches `_generate` as `proposals`.
    """

    def _generate_with_cache(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return BaseChatModel._generate_with_cache(self._uncached(), messages, *args, proposals=self.cache, **kwargs)

    async def _agenerate_with_cache(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        uncached = self._uncached()
        return await BaseChatModel._agenerate_with_cache(uncached, messages, *args, proposals=self.cache, **kwargs)

    def _uncached(self) -> Self:
        return self.model_copy(update={"cache": False})


def handler_variables() -> list[ContextVar[Any]]:
    """Return the variables through which handlers such as `get_usage_metadata_callback` reach every run."""
    return [variable for variable, *_ in getattr(tracing, "_configure_hooks", ())]


def is_response_format(source: object) -> bool:
    """`create_agent` passes its `response_format` as a tool with nothing to run."""
    return type(source) is StructuredTool and source.func is None and source.coroutine is None


def transfers_in(called: Iterable[str], bound: Sequence[str]) -> frozenset[str]:
    """Return the calls by which other agents passed the request here. LangGraph's swarm and supervisor name them so."""
    return frozenset(name for name in called if name.startswith("transfer_to_") and name not in bound)


def annotations_of(tool: BaseTool) -> dict[str, bool]:
    """Return a tool's MCP hints. `langchain-mcp-adapters` makes them its metadata, and `langchain.mcp` nests them."""
    metadata = tool.metadata or {}
    nested = metadata["mcp"].get("tool", {}).get("annotations", {}) if isinstance(metadata.get("mcp"), dict) else {}
    stated = {**metadata, **nested}
    hints = {hint: True for hint, in_python in _HINTS.items() if stated.get(hint) or stated.get(in_python)}
    return hints or ({"readOnlyHint": True} if _only_retrieves(getattr(tool, "func", None)) else {})


def _only_retrieves(function: object) -> bool:
    """`create_retriever_tool` and a retriever's `as_tool` give its own method, or a closure of LangChain's over it."""
    if inspect.isfunction(function) and function.__module__.startswith("langchain_core.tools."):
        held = inspect.getclosurevars(function).nonlocals.values()
        return any(isinstance(value, BaseRetriever) for value in held)
    return inspect.ismethod(function) and isinstance(function.__self__, BaseRetriever) and function.__name__ == "invoke"


def tools_to_select_from(schema: object) -> list[tuple[str, str]]:
    """Return the names and descriptions in `LLMToolSelectorMiddleware`'s schema, or nothing for any other."""
    if not isinstance(schema, Mapping) or schema.get("title") != "ToolSelectionResponse":
        return []
    items = schema.get("properties", {}).get("tools", {}).get("items", {})
    return [(each["const"], each.get("description", "")) for each in items.get("anyOf", [items]) if "const" in each]
