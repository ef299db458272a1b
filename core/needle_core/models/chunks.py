"""Cutting texts into what an encoder can read at once."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from needle_core.engine.formats.vocabulary import Vocabulary

# A tokenizer takes hundreds of bytes for each character, so it is given a stretch at a time. No token reaches from a
# word into the space after it, so a stretch ends there if it can.
_STRETCH = re.compile(r".{1,10000}(?:\Z|(?<=\S)(?= ))|.{1,10000}", re.DOTALL)


class Chunk(NamedTuple):
    tokens: list[int]
    is_first: bool  # Of its text.


@dataclass(frozen=True)
class Chunker:
    vocabulary: Vocabulary
    opening: list[int]
    closing: list[int]
    chunk_tokens: int
    batch_tokens: int

    def batches(self, texts: Iterable[str]) -> Iterator[list[Chunk]]:
        """Yield the texts' chunks in order: as many at a time as fit in `batch_tokens`, and at least one."""
        batch: list[Chunk] = []
        used = 0
        for chunk in (chunk for text in texts for chunk in self.chunks(text)):
            if batch and used + len(chunk.tokens) > self.batch_tokens:
                yield batch
                batch, used = [], 0
            batch.append(chunk)
            used += len(chunk.tokens)
        yield batch

    def chunks(self, text: str) -> Iterator[Chunk]:
        """Cut a text into the fewest even chunks."""
        tokens = array("i")
        for stretch in _STRETCH.finditer(text and self.vocabulary.dummy_prefix + text):
            tokens.extend(self.vocabulary.encode(stretch[0]))
        room = self.chunk_tokens - len(self.opening) - len(self.closing)
        count = max(1, -(-len(tokens) // room))
        for index in range(count):
            piece = tokens[len(tokens) * index // count : len(tokens) * (index + 1) // count]
            yield Chunk([*self.opening, *piece, *self.closing], index == 0)
