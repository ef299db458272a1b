"""One request through each class that users call, routing included."""

from collections.abc import Callable
from typing import Any

from llama_index.core.tools import FunctionTool, ToolMetadata

from benchmarks.workloads import TOOLS
from needle_adapters import Needle, Router
from needle_adapters.langchain import ChatNeedle
from needle_adapters.llamaindex import NeedleLLM


class _Described(ToolMetadata):
    def get_parameters_dict(self) -> dict[str, Any]:
        return next(tool["parameters"] for tool in TOOLS if tool["name"] == self.name)


def interfaces(model: Any, threads: int) -> dict[str, Callable[[str], object]]:
    needle, router = Needle(TOOLS, model, threads=threads), Router()
    chat, llm = ChatNeedle(model=model, threads=threads).bind_tools(TOOLS), NeedleLLM(model=model, threads=threads)
    tools = [FunctionTool(print, _Described(tool["description"], tool["name"], None)) for tool in TOOLS]
    return {
        "Needle": lambda request: router.decide(needle(request)),
        "ChatNeedle": chat.invoke,
        "NeedleLLM": lambda request: llm.chat_with_tools(tools, request, allow_parallel_tool_calls=True),
    }
