"""The embedding model."""

from pathlib import Path

from langchain_core.embeddings import Embeddings

from needle_core.models.embedder import Embedder


class NeedleEmbeddings(Embeddings):
    """Local embeddings, of unit length. The async methods run in a thread.

    Args:
        model: "minilm", or a Needle model for its own vector.
        progress: Whether to show a progress bar. The default shows one on long jobs.
    """

    def __init__(
        self,
        model: str | Path = "minilm",
        *,
        threads: int | None = None,
        device: str = "cpu",
        progress: bool | None = None,
    ) -> None:
        self.model, self.progress = model, progress
        self._embedder = Embedder(model, threads=threads, device=device)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embedder.embed(texts, progress=self.progress).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self._embedder.embed([text], progress=False)[0].tolist()
