"""The LlamaIndex classes."""

from needle_core.types.errors import MissingExtraError

try:
    from needle_llamaindex import NeedleEmbedding, NeedleLLM, NeedleSelector
except ModuleNotFoundError as error:
    if not str(error.name).startswith("llama_index"):
        raise
    raise MissingExtraError("llamaindex") from error

__all__ = ["NeedleEmbedding", "NeedleLLM", "NeedleSelector"]
