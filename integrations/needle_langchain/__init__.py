"""Needle as a LangChain chat model, embedding model and agent middleware."""

from needle_langchain.chat import ChatNeedle
from needle_langchain.embeddings import NeedleEmbeddings
from needle_langchain.middleware import NeedleRouterMiddleware

__all__ = ["ChatNeedle", "NeedleEmbeddings", "NeedleRouterMiddleware"]
