"""Text to unit vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from needle_core.engine.formats.cact import Archive, read_archive
from needle_core.engine.formats.checkpoint import read_quantized
from needle_core.engine.heads import ProbeHead
from needle_core.engine.hub.store import ModelName, locate
from needle_core.engine.native.team import shared_team
from needle_core.engine.native_encoder import BLOCK_TOKENS, NativeEncoder
from needle_core.engine.native_runtime import NativeRuntime
from needle_core.engine.networks.bert import Bert
from needle_core.engine.once import once
from needle_core.engine.runtime import Feed, Floats
from needle_core.engine.sharing import share
from needle_core.models.chunks import Chunk, Chunker
from needle_core.models.loading import file_stamp, load_model, team_size, torch_backend
from needle_core.types.errors import InputError, ModelError

MAX_CHARACTERS = 2_000_000
_NEEDLE_CHUNK_TOKENS = 1024
_TORCH_BATCH_TOKENS = 16_384
_BATCHES_EACH = 3  # From this many for each thread, threads take whole batches.
_BRIEF_CHARACTERS = 20_000
_QUIET_SECONDS = 3


class _Encoder(NamedTuple):
    chunker: Chunker
    encode: Callable[[Sequence[Sequence[int]]], list[Floats]]
    threads: int


class Embedder:
    """Embeds text. A text's vector never depends on the texts beside it, and the model never falls back."""

    def __init__(self, model: ModelName = "minilm", threads: int | None = None, device: str = "cpu") -> None:
        team_size(threads, device)
        self.model, self.threads, self.device = model, threads, device

    @property
    def name(self) -> str:
        return str(self.model)

    @cached_property
    def dimension(self) -> int:
        return int(self.embed([""]).shape[1])

    @cached_property
    def _encoder(self) -> _Encoder:
        return _load(self.model, file_stamp(self.model), self.threads, self.device)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.threads, self.device)

    def embed(self, texts: Iterable[str], progress: bool | None = None) -> Floats:
        """Return one unit row for each text. By default, a job that lasts shows progress on a terminal."""
        if isinstance(texts, str):
            raise InputError("embed takes a list of texts; put a single text in a list.")
        texts = list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"Text {index} is {type(text).__name__}, not a string.")
            if len(text) > MAX_CHARACTERS:
                raise InputError(f"Text {index} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
        if not texts:
            return np.empty((0, self.dimension), np.float32)
        if sum(map(len, texts)) + len(texts) < _BRIEF_CHARACTERS and not progress:
            return self._embed(texts, lambda _: None)

        from tqdm import tqdm

        hidden = None if progress is None else not progress
        with tqdm(total=len(texts), unit="text", disable=hidden, delay=0 if progress else _QUIET_SECONDS) as bar:
            return self._embed(texts, bar.update)

    def _embed(self, texts: list[str], count_texts: Callable[[int], object]) -> Floats:
        """A text's vector is the mean direction of its chunks' vectors."""
        encoder = self._encoder
        done: dict[int, tuple[Floats, list[bool]]] = {}

        def work(batches: Iterator[tuple[int, list[Chunk]]]) -> None:
            for index, batch in batches:
                firsts = [chunk.is_first for chunk in batch]
                done[index] = _unit(np.array(encoder.encode([chunk.tokens for chunk in batch]))), firsts
                count_texts(sum(firsts))

        share(work, enumerate(encoder.chunker.batches(texts)), encoder.threads, _BATCHES_EACH)
        vectors, firsts = map(np.concatenate, zip(*map(done.pop, sorted(done)), strict=True))
        return _unit(np.add.reduceat(vectors, np.flatnonzero(firsts)))


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.sqrt((rows * rows).sum(1, keepdims=True)), np.float32(1e-30))


@once
def _load(model: ModelName, _: object, threads: int | None, device: str) -> _Encoder:
    path = locate(model).path
    if path.is_file():
        return _needle_encoder(model, read_archive(path), threads, device)
    checkpoint = read_quantized(path)
    network, vocabulary = checkpoint.network, checkpoint.vocabulary()
    if not isinstance(network, Bert) or not {"[CLS]", "[SEP]"} <= vocabulary.markers.keys():
        raise ModelError(f"{model} cannot embed text. Use minilm, another BERT sentence encoder, or a Needle archive.")
    limit = checkpoint.config.get("max_seq_length") or network.max_tokens
    opening, closing = ([vocabulary.markers[marker]] for marker in ("[CLS]", "[SEP]"))
    chunker = Chunker(vocabulary, opening, closing, limit, BLOCK_TOKENS if device == "cpu" else _TORCH_BATCH_TOKENS)
    if device != "cpu":
        return _Encoder(chunker, torch_backend().TorchEncoder(network, checkpoint.weights, device).mean_states, 1)
    team = shared_team(team_size(threads, device))
    return _Encoder(chunker, NativeEncoder(network, checkpoint.weights, team).mean_states, team.size)


def _needle_encoder(model: ModelName, archive: Archive, threads: int | None, device: str) -> _Encoder:
    """Use the embedding head, or else what the confidence head pools, as the makers' engine does."""
    kind = next((kind for kind in ("embedding", "confidence") if kind in archive.heads), None)
    if kind is None:
        raise ModelError(f"{model} has no probe head, so it cannot embed text.")
    head, loaded = ProbeHead(archive.network, archive.heads[kind]), load_model(model, threads=threads, device=device)
    runtime, vocabulary = cast(NativeRuntime, loaded.runtime), loaded.vocabulary
    read_out = head.project if kind == "embedding" else head.pooled

    def encode(chunks: Sequence[Sequence[int]]) -> list[Floats]:
        vectors = []
        for tokens in chunks:
            context = runtime.start(head=head)
            runtime.extend([Feed(context, tokens, outputs=0)])
            vectors.append(read_out(context.pool()))
        return vectors

    assert vocabulary.bos is not None
    chunker = Chunker(vocabulary, [vocabulary.bos], [], min(runtime.max_tokens, _NEEDLE_CHUNK_TOKENS), BLOCK_TOKENS)
    return _Encoder(chunker, encode, runtime.threads)
