"""The LangChain classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from needle_core.types.errors import MissingExtraError

if TYPE_CHECKING:
    from needle_langchain.middleware import NeedleRouterMiddleware

__all__ = ["ChatNeedle", "NeedleEmbeddings", "NeedleRouterMiddleware"]


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not str(error.name).startswith(("langchain", "langgraph")):
            raise
        raise MissingExtraError("langchain") from error


with _needing_the_extra():
    from needle_langchain import ChatNeedle, NeedleEmbeddings


def __getattr__(name: str) -> type:
    """Only the middleware needs `langchain` itself, so it is imported on first use."""
    if name != "NeedleRouterMiddleware":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _needing_the_extra():
        from needle_langchain.middleware import NeedleRouterMiddleware
    return NeedleRouterMiddleware
