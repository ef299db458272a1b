"""LlamaIndex's tools as the core's."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from llama_index.core.async_utils import asyncio_run
from llama_index.core.tools import BaseTool, QueryEngineTool, RetrieverTool, ToolMetadata

from needle_core.agent.options import model_parameters
from needle_core.agent.waits import Steps, Wait
from needle_core.tools.declarations import with_declarations
from needle_core.tools.definitions import as_tools
from needle_core.tools.signatures import describe
from needle_core.types.errors import SchemaError
from needle_core.types.tool import Schema, Tool
from needle_llamaindex.upstream import function_of, has_derived_schema, is_mcp_resource, is_output, mcp_source

_DECLARED: WeakKeyDictionary[type, Schema] = WeakKeyDictionary()
_MCP_HINTS: WeakKeyDictionary[Callable[..., Any], Schema] = WeakKeyDictionary()  # By the tool's function.


def fetch_mcp_hints(tools: Sequence[BaseTool]) -> Steps[None]:
    """LlamaIndex drops what a server declares of its tools' effects, so each server is asked for its list once more."""
    listings: dict[int, list[Any]] = {}
    for tool in tools:
        if source := mcp_source(tool):
            spec, name = source
            if function_of(tool) in _MCP_HINTS:
                continue
            if id(spec) not in listings:
                listings[id(spec)] = yield Wait(lambda spec=spec: asyncio_run(spec.fetch_tools()), spec.fetch_tools)  # type: ignore[misc]
            stated = next((each.annotations for each in listings[id(spec)] if each.name == name), None)
            _MCP_HINTS[function_of(tool)] = stated.model_dump(by_alias=True, exclude_none=True) if stated else {}


def read_tools(tools: Sequence[BaseTool]) -> tuple[Tool, ...]:
    return as_tools([with_declarations(_schema(tool), function_of(tool)) for tool in tools])


def _schema(tool: BaseTool) -> Schema:
    metadata = tool.metadata
    description = metadata.fn_schema.__doc__ if is_output(tool) else metadata.description
    schema = {"name": metadata.name, "description": description, "parameters": _parameters(tool)}
    if isinstance(tool, RetrieverTool | QueryEngineTool) or is_mcp_resource(tool):
        return schema | {"annotations": {"readOnlyHint": True}}
    return schema | ({"annotations": _MCP_HINTS[function_of(tool)]} if mcp_source(tool) else {})


def _parameters(tool: BaseTool) -> Schema:
    schema = tool.metadata.fn_schema
    if schema is None or type(tool.metadata).get_parameters_dict is not ToolMetadata.get_parameters_dict:
        return tool.metadata.get_parameters_dict()
    if has_derived_schema(tool):
        if schema not in _DECLARED:
            _DECLARED[schema] = _as_declared(function_of(tool), model_parameters(schema))
        return _DECLARED[schema]
    return model_parameters(schema)


def _as_declared(function: Callable[..., Any], derived: Schema) -> Schema:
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
