"""Text to token ids and back."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from needle_core.types.errors import InputError, ModelError


class Vocabulary:
    """A tokenizer that knows no markers, so that only `encode_markup` or an explicit id can produce one."""

    def __init__(
        self,
        plain: Tokenizer,
        markers: dict[str, int],
        piece_bytes: Callable[[str], bytes],
        *,
        bos: int | None,
        eos: int,
        dummy_prefix: str = "",
    ) -> None:
        self.markers, self.bos, self.eos, self.dummy_prefix = markers, bos, eos, dummy_prefix
        self._plain, self._piece_bytes = plain, piece_bytes
        self._marker_pattern = re.compile(f"({'|'.join(map(re.escape, sorted(markers, key=len, reverse=True)))})")
        self.size = max(plain.get_vocab_size(), max(markers.values(), default=0) + 1)

    @cached_property
    def token_bytes(self) -> list[bytes]:
        """What each id stands for. A marker is its own spelling, and other control tokens are empty."""
        spellings = {token: marker.encode() for marker, token in self.markers.items()}
        pieces = (self._plain.id_to_token(token) or "" for token in range(self.size))
        return [spellings.get(token) or self._piece_bytes(piece) for token, piece in enumerate(pieces)]

    def encode(self, text: str) -> list[int]:
        """Tokenise plain text: a marker's string stays text."""
        try:
            return self._plain.encode(text, add_special_tokens=False).ids
        except (TypeError, UnicodeEncodeError) as error:
            raise InputError(f"Text must be a string without lone surrogates, not {text!r:.60}.") from error

    def encode_markup(self, text: str) -> list[int]:
        """Tokenise the start of a prompt, with markers parsed."""
        tokens = []
        for part in self._marker_pattern.split(text and self.dummy_prefix + text):
            tokens += [self.markers[part]] if part in self.markers else self.encode(part)
        return tokens

    def decode(self, tokens: Iterable[int]) -> str:
        return b"".join(self.token_bytes[token] for token in tokens).decode(errors="replace")


def read_tokenizer_json(path: Path, *, bos: int | None, eos: int) -> Vocabulary:
    """Read a Hugging Face `tokenizer.json` of the byte-level or WordPiece kind."""
    try:
        spec: dict[str, Any] = json.loads(path.read_bytes())
        markers = {token["content"]: token["id"] for token in spec["added_tokens"]}
        kind = spec["decoder"]["type"]
        plain = Tokenizer.from_str(json.dumps(spec | {"added_tokens": [], "padding": None, "truncation": None}))
    except Exception as error:  # The tokenizers library raises plain Exception.
        raise ModelError(f"{path} is not a usable tokenizer: {error}") from error
    if kind not in ("ByteLevel", "WordPiece"):
        raise ModelError(f"{path} has a {kind} decoder; only ByteLevel and WordPiece are supported.")
    return Vocabulary(plain, markers, _byte_level_bytes if kind == "ByteLevel" else str.encode, bos=bos, eos=eos)


# Byte-level pieces spell each unprintable byte as a character from U+0100 on, in order.
_UNPRINTABLE = {256 + index: byte for index, byte in enumerate((*range(33), *range(127, 161), 173))}


def _byte_level_bytes(piece: str) -> bytes:
    return piece.translate(_UNPRINTABLE).encode("latin-1")
