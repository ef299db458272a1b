"""The embedding model."""

from pathlib import Path

from langchain_core.embeddings import Embeddings

from needle_core.agent.options import prefixed
from needle_core.agent.waits import compute
from needle_core.models.embedder import Embedder


class NeedleEmbeddings(Embeddings):
    """Local embeddings, of unit length. The async methods run in a thread.

    Args:
        model: "minilm", another BERT sentence encoder, or a Needle model for its own vector.
        query_instruction: What to put before each query, for a model that was trained so: "query: " for E5.
        embed_instruction: The same for each document: "passage: " for E5.
        progress: Whether to show a progress bar. The default shows one on long jobs.
    """

    query_instruction = embed_instruction = ""

    def __init__(
        self,
        model: str | Path = "minilm",
        *,
        query_instruction: str = "",
        embed_instruction: str = "",
        threads: int | None = None,
        device: str = "cpu",
        progress: bool | None = None,
    ) -> None:
        self.model, self.progress = model, progress
        self.query_instruction, self.embed_instruction = query_instruction, embed_instruction
        self._embedder = Embedder(model, threads=threads, device=device)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embedder.embed(prefixed(self.embed_instruction, texts), progress=self.progress).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self._embedder.embed(prefixed(self.query_instruction, [text]), progress=False)[0].tolist()

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return await compute(self.embed_documents, texts)

    async def aembed_query(self, text: str) -> list[float]:
        return await compute(self.embed_query, text)
