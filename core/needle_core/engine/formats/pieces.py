"""The SentencePiece table inside a `.cact` archive."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from tokenizers import Tokenizer, models, normalizers

from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.types.errors import ModelError

_HEADER = struct.Struct("<5I2BH")
_RECORD = struct.Struct("<fBH")
_SPACE = "▁"
_MAX_PIECE_BYTES = 256


class Kind(IntEnum):
    NORMAL = 0
    UNKNOWN = 1
    CONTROL = 2
    MARKER = 3
    BYTE = 4


class Piece(NamedTuple):
    text: str
    score: float
    kind: int


def write_pieces(pieces: Sequence[Piece]) -> bytes:
    """Serialise a table whose first four pieces are padding, EOS, BOS and unknown, as Needle's are."""
    records = (_RECORD.pack(score, kind, len(text.encode())) + text.encode() for text, score, kind in pieces)
    return _HEADER.pack(len(pieces), 0, 1, 2, 3, False, True, 0) + b"".join(records)


def read_vocabulary(table: bytes) -> Vocabulary:
    try:
        count, _, eos, bos, unknown, dummy_prefix, byte_fallback, _ = _HEADER.unpack_from(table)
        pieces = _read_pieces(table, count)
    except (struct.error, UnicodeDecodeError) as error:
        raise ModelError(f"the tokenizer table is damaged: {error}") from error
    ids = {piece.text: token for token, piece in enumerate(pieces)}
    if len(ids) != count or max(eos, bos, unknown) >= count:
        raise ModelError("the tokenizer table repeats a piece or names one that it lacks")

    # SentencePiece joins the neighbours that make the best-scoring piece, so every split of a piece is a merge.
    normal = {piece.text: piece.score for piece in pieces if piece.kind == Kind.NORMAL}
    merges = [
        (text[:cut], text[cut:])
        for text in sorted(normal, key=lambda text: -normal[text])
        for cut in range(1, len(text))
        if text[:cut] in normal and text[cut:] in normal
    ]
    plain = Tokenizer(models.BPE(ids, merges, unk_token=pieces[unknown].text, byte_fallback=bool(byte_fallback)))
    plain.normalizer = normalizers.Replace(" ", _SPACE)

    spellings = {text: text.replace(_SPACE, " ").encode() for text in normal}
    spellings |= {f"<0x{byte:02X}>": bytes([byte]) for byte in range(256)}
    markers = {piece.text: ids[piece.text] for piece in pieces if piece.kind == Kind.MARKER}
    return Vocabulary(
        plain, markers, lambda text: spellings.get(text, b""), bos=bos, eos=eos, dummy_prefix=" " * bool(dummy_prefix)
    )


def _read_pieces(table: bytes, count: int) -> list[Piece]:
    pieces, offset = [], _HEADER.size
    for _ in range(count):
        score, kind, length = _RECORD.unpack_from(table, offset)
        offset += _RECORD.size + length
        if offset > len(table) or not 0 < length <= _MAX_PIECE_BYTES:
            raise ModelError(f"the tokenizer table holds a piece of {length} bytes")
        pieces.append(Piece(table[offset - length : offset].decode(), score, kind))
    return pieces
