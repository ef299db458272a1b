"""Needle as a LlamaIndex LLM, embedding model and selector."""

from needle_llamaindex.embedding import NeedleEmbedding
from needle_llamaindex.llm import NeedleLLM
from needle_llamaindex.selector import NeedleSelector

__all__ = ["NeedleEmbedding", "NeedleLLM", "NeedleSelector"]
