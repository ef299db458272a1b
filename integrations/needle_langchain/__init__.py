"""Needle as a LangChain chat model and embedding model. These need only `langchain-core`; the middleware needs more."""

from needle_langchain.chat import ChatNeedle
from needle_langchain.embeddings import NeedleEmbeddings

__all__ = ["ChatNeedle", "NeedleEmbeddings"]
