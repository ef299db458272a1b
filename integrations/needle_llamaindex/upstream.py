"""All that we rely on in LlamaIndex and that it does not promise: private names, and the prompts and text it writes.

Nothing here may fail at import. tests/integrations/test_upstream.py says which assumption a release has broken.
"""

import ast
import inspect
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from llama_index.core.tools import BaseTool
from llama_index.core.workflow import Context
from llama_index.core.workflow.errors import WorkflowRuntimeError

from needle_core.agent.task import HANDOFF
from needle_core.types.errors import SchemaError

# The templates in which agents wrap the user's words, for `initial_state` and for `output_cls`.
_STATE = re.compile(r"Current state:\n(?P<state>.*?)\n\nCurrent message:\n(?P<request>.*)\n", re.DOTALL)
_TRANSCRIPT = "<current_conversation>\n"
_SELECTION = re.compile(
    r"Some choices are given below\.[^\n]*\n-+\n(?P<choices>.*?)\n-+\nUsing only the choices above"
    r"(?:[^\n]*?no more than (?P<most>\d+))?[^\n]*? question: '(?P<query>.*)'\n?\Z",
    re.DOTALL,
)
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_MCP_RESULT = re.compile(r"meta=(?:None|\{.*?\}) (?:\w+=\S+ )*contents?=\[")
# Every string is matched whole, so that nothing inside one is taken for a field.
_MCP_FIELD = re.compile(
    rf"\btext=(?P<text>{_STRING})|\b(?P<media>Image|Audio)Content\(|(?P<failed>\bis_?[eE]rror=True)|{_STRING}"
)
_MCP_STRUCTURE = re.compile(r" content=\[\] structured_?[cC]ontent=(\{.*\}) is_?[eE]rror=")


class Selection(NamedTuple):
    query: str
    descriptions: list[str]
    most: int | None  # None when exactly one is wanted.


def without_state(text: str) -> tuple[str, str]:
    """Return a user's own words, and the agent's state if it was wrapped around them."""
    return (wrapped["request"], wrapped["state"]) if (wrapped := _STATE.match(text)) else (text, "")


def without_transcript(texts: Sequence[str]) -> str:
    """Join a message's texts. Of an agent's XML transcript, keep the last request and what followed, without markup."""
    if list(texts[:1]) != [_TRANSCRIPT]:
        return "\n".join(texts)
    start = max((index for index, text in enumerate(texts) if text == "\t<user>\n"), default=0)
    said = (re.fullmatch(r"\t\t<message>(.*)</message>\n", text, re.DOTALL) for text in texts[start:])
    return "\n".join(dict.fromkeys(read_mcp_result(match[1])[0] for match in said if match and match[1]))


def read_selection(prompt: str) -> Selection | None:
    """Read the prompt of the selectors that `RouterQueryEngine.from_defaults` and `RouterRetriever`'s make."""
    if not (found := _SELECTION.match(prompt)):
        return None
    descriptions = [line.partition(") ")[2] for line in found["choices"].split("\n\n")]
    return Selection(found["query"], descriptions, int(found["most"]) if found["most"] else None)


def read_mcp_result(text: str) -> tuple[str, bool]:
    """Return a result's text, and whether it says that the call failed. An MCP tool's comes as its Python repr."""
    if not _MCP_RESULT.match(text):
        return text, False
    fields = list(_MCP_FIELD.finditer(text))
    parts = [
        ast.literal_eval(field["text"]) if field["text"] else f"[{field['media'].lower()}]"
        for field in fields
        if field["text"] or field["media"]
    ]
    return "\n".join(parts or _MCP_STRUCTURE.findall(text)), any(field["failed"] for field in fields)


def mcp_source(tool: BaseTool) -> tuple[Any, str] | None:
    """Return the `McpToolSpec` that made a tool, and the server's name for it. Only its function remembers them."""
    if not _module(tool).startswith("llama_index.tools.mcp") or is_mcp_resource(tool):
        return None
    held = inspect.getclosurevars(function_of(tool)).nonlocals
    if "tool_name" not in held or not hasattr(held.get("self"), "fetch_tools"):
        raise SchemaError(f"Cannot tell whether {tool.metadata.name} is destructive with this llama-index-tools-mcp.")
    return held["self"], held["tool_name"]


def is_mcp_resource(tool: BaseTool) -> bool:
    return _module(tool).startswith("llama_index.tools.mcp") and function_of(tool).__name__ == "async_resource_fn"


def is_output(tool: BaseTool) -> bool:
    """Structured prediction passes its class as a tool, whose function comes from this module."""
    return _module(tool) == "llama_index.core.program.function_program"


def has_derived_schema(tool: BaseTool) -> bool:
    """Whether LlamaIndex made the tool's schema from its function's signature."""
    schema = tool.metadata.fn_schema
    return bool(function_of(tool) and schema and schema.__module__ == "llama_index.core.tools.utils")


def reachable_agents(tools: Sequence[BaseTool]) -> dict[str, str]:
    """`AgentWorkflow` lists the agents and their descriptions as a dict inside its handoff tool's description."""
    for tool in tools:
        if tool.metadata.name == HANDOFF and _module(tool).startswith("llama_index.core.agent"):
            listing = re.search(r"""\{['"].*['"]\}""", tool.metadata.description)
            return ast.literal_eval(listing[0]) if listing else {}
    return {}


def running_workflow() -> Context | None:
    try:
        return Context.get_step_context()
    except WorkflowRuntimeError:
        return None


async def failed_calls(context: Context) -> list[str]:
    """Return the ids of the calls that failed in an agent's run. Its messages lose that flag, but its store has it."""
    results = await context.store.get("current_tool_calls", default=[])
    return [result.tool_id for result in results if result.tool_output.is_error]


def function_of(tool: BaseTool) -> Any:
    return getattr(tool, "real_fn", None)


def _module(tool: BaseTool) -> str:
    return getattr(function_of(tool), "__module__", None) or ""
