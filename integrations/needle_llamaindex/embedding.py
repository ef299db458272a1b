"""The embedding model."""

from pathlib import Path
from typing import Any

from llama_index.core.base.embeddings.base import BaseEmbedding, Embedding
from pydantic import BaseModel, PrivateAttr

from needle_core.agent.options import constructing, prefixed
from needle_core.agent.waits import compute
from needle_core.models.embedder import Embedder
from needle_core.types.errors import InputError


class NeedleEmbedding(BaseEmbedding):
    """Local embeddings, of unit length.

    Args:
        model: "minilm", another BERT sentence encoder, or a Needle model. `model_name` is LlamaIndex's word for it.
        query_instruction: What to put before each query, for a model that was trained so: "query: " for E5.
        text_instruction: The same for each text: "passage: " for E5.
    """

    model_name: str = "minilm"
    query_instruction: str | None = None
    text_instruction: str | None = None
    threads: int | None = None
    device: str = "cpu"
    _embedder: Embedder = PrivateAttr()

    def __init__(self, model: str | Path | None = None, **options: Any) -> None:
        if model is not None and options.setdefault("model_name", str(model)) != str(model):
            raise InputError("model and model_name are the same option; give one.")
        # LlamaIndex's batches of ten short texts would leave the kernels' blocks half empty.
        with constructing(type(self), options):
            super().__init__(**{"embed_batch_size": 256, **options})
        self._embedder = Embedder(self.model_name, threads=self.threads, device=self.device)

    def __getstate__(self) -> dict[str, Any]:
        # LlamaIndex would delete, from this very object, a field that does not pickle.
        return BaseModel.__getstate__(self)

    @classmethod
    def class_name(cls) -> str:
        return "NeedleEmbedding"

    def _get_text_embeddings(self, texts: list[str]) -> list[Embedding]:
        return self._embedder.embed(prefixed(self.text_instruction or "", texts), progress=False).tolist()

    async def _aget_text_embeddings(self, texts: list[str]) -> list[Embedding]:
        return await compute(self._get_text_embeddings, texts)

    def _get_text_embedding(self, text: str) -> Embedding:
        return self._get_text_embeddings([text])[0]

    async def _aget_text_embedding(self, text: str) -> Embedding:
        return await compute(self._get_text_embedding, text)

    def _get_query_embedding(self, query: str) -> Embedding:
        return self._embedder.embed(prefixed(self.query_instruction or "", [query]), progress=False)[0].tolist()

    async def _aget_query_embedding(self, query: str) -> Embedding:
        return await compute(self._get_query_embedding, query)
