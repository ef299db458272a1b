"""Text to unit vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any, NamedTuple, cast

import numpy as np

from needle_core.engine.formats.cact import Archive, read_archive
from needle_core.engine.formats.checkpoint import read_quantized
from needle_core.engine.heads import ProbeHead
from needle_core.engine.hub.store import ModelName, locate
from needle_core.engine.native.team import shared_team
from needle_core.engine.native_runtime import NativeEncoder, NativeRuntime
from needle_core.engine.networks.bert import Bert
from needle_core.engine.once import once
from needle_core.engine.runtime import Feed, Floats
from needle_core.models.loading import file_stamp, load_model, team_size, torch_backend
from needle_core.types.errors import InputError, ModelError

MAX_CHARACTERS = 2_000_000
_NEEDLE_CHUNK_TOKENS = 1024
_STEP_CHARACTERS = 20_000
_QUIET_SECONDS = 3


class _Encoder(NamedTuple):
    tokenize: Callable[[str], list[int]]
    opening: list[int]
    closing: list[int]
    chunk_tokens: int
    encode: Callable[[Sequence[list[int]]], list[Floats]]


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
        steps = list(_steps(texts))
        if len(steps) == 1 and not progress:
            return self._embed(texts)

        from tqdm import tqdm

        hidden, rows = None if progress is None else not progress, []
        with tqdm(total=len(texts), unit="text", disable=hidden, delay=0 if progress else _QUIET_SECONDS) as bar:
            for step in steps:
                rows.append(self._embed(step))
                bar.update(len(step))
        return np.concatenate(rows)

    def _embed(self, texts: list[str]) -> Floats:
        """A long text is cut into even chunks, and its vector is the mean direction of theirs."""
        encoder = self._encoder
        room = encoder.chunk_tokens - len(encoder.opening) - len(encoder.closing)
        chunks: list[list[int]] = []
        starts = []
        for tokens in map(encoder.tokenize, texts):
            starts.append(len(chunks))
            count = max(1, -(-len(tokens) // room))
            for index in range(count):
                piece = tokens[len(tokens) * index // count : len(tokens) * (index + 1) // count]
                chunks.append(encoder.opening + piece + encoder.closing)
        return _unit(np.add.reduceat(_unit(np.array(encoder.encode(chunks))), starts))


def _steps(texts: list[str]) -> Iterator[list[str]]:
    """Cut the texts into steps of about equal work."""
    ends = accumulate(len(text) + 1 for text in texts)
    for _, pairs in groupby(zip(ends, texts, strict=True), key=lambda pair: pair[0] // _STEP_CHARACTERS):
        yield [text for _, text in pairs]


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
    if device == "cpu":
        encoder = NativeEncoder(network, checkpoint.weights, shared_team(team_size(threads, device)))
    else:
        encoder = torch_backend().TorchEncoder(network, checkpoint.weights, device)
    limit = checkpoint.config.get("max_seq_length") or network.max_tokens
    opening, closing = ([vocabulary.markers[marker]] for marker in ("[CLS]", "[SEP]"))
    return _Encoder(vocabulary.encode, opening, closing, limit, encoder.mean_states)


def _needle_encoder(model: ModelName, archive: Archive, threads: int | None, device: str) -> _Encoder:
    """Use the embedding head, or else what the confidence head pools, as the makers' engine does."""
    kind = next((kind for kind in ("embedding", "confidence") if kind in archive.heads), None)
    if kind is None:
        raise ModelError(f"{model} has no probe head, so it cannot embed text.")
    head, loaded = ProbeHead(archive.network, archive.heads[kind]), load_model(model, threads=threads, device=device)
    runtime, vocabulary = cast(NativeRuntime, loaded.runtime), loaded.vocabulary
    read_out = head.project if kind == "embedding" else head.pooled

    def encode(chunks: Sequence[list[int]]) -> list[Floats]:
        vectors = []
        for tokens in chunks:
            context = runtime.start(head=head)
            runtime.extend([Feed(context, tokens, outputs=0)])
            vectors.append(read_out(context.pool()))
        return vectors

    def tokenize(text: str) -> list[int]:
        return vocabulary.encode(text and vocabulary.dummy_prefix + text)

    assert vocabulary.bos is not None
    return _Encoder(tokenize, [vocabulary.bos], [], min(runtime.max_tokens, _NEEDLE_CHUNK_TOKENS), encode)
