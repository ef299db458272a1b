"""The parser behind `with_structured_output`."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.utils.pydantic import is_basemodel_subclass

from needle_core.agent.filling import extraction_error
from needle_core.types.errors import ExtractionError
from needle_langchain.conversion import ToolLike


def parse(message: AIMessage, schema: ToolLike) -> object:
    """Return the message's value of the schema, or raise with the reason that it holds none."""
    if not message.tool_calls:
        raise extraction_error(message.text, message.response_metadata)
    arguments = message.tool_calls[0]["args"]
    if not (isinstance(schema, type) and is_basemodel_subclass(schema)):
        return arguments
    try:
        return schema.model_validate(arguments) if hasattr(schema, "model_validate") else schema(**arguments)
    except ValueError as error:
        raise ExtractionError(f"{schema.__name__} refused the values that were read: {error}", arguments) from error


def parse_beside_raw(message: AIMessage, schema: ToolLike) -> dict[str, Any]:
    try:
        return {"raw": message, "parsed": parse(message, schema), "parsing_error": None}
    except ExtractionError as error:
        return {"raw": message, "parsed": None, "parsing_error": error}
