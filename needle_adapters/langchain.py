"""The LangChain classes."""

from needle_core.types.errors import MissingExtraError

try:
    from needle_langchain import ChatNeedle, NeedleEmbeddings, NeedleRouterMiddleware
except ModuleNotFoundError as error:
    if not str(error.name).startswith(("langchain", "langgraph")):
        raise
    raise MissingExtraError("langchain") from error

__all__ = ["ChatNeedle", "NeedleEmbeddings", "NeedleRouterMiddleware"]
