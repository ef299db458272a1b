"""llguidance's matcher over our vocabularies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate

import numpy as np
from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper

from needle_core.decoding.grammar import call_list_grammar
from needle_core.decoding.sampling import Tokens
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.types.tool import Tool

# Up to this many tokens, asking about each is quicker than computing a whole mask.
FEW_TOKENS = 12
# A matcher's automaton only grows, so it is retired long before it meets llguidance's limits.
MAX_USES = 200
# Tokenizers merge within a run of letters or of punctuation, so a run's tokens depend on how it goes on.
_LAST_RUN = re.compile(rb"(?:[A-Za-z\x80-\xff]+|[0-9]+|[^A-Za-z0-9\x80-\xff]+)\Z")


class _Pieces:
    """A vocabulary in the shape that `TokenizerWrapper` reads."""

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        pieces = (vocabulary.token_bytes + [b""] * size)[:size]
        empty = [token for token, piece in enumerate(pieces) if not piece]
        self.special_token_ids = sorted({*vocabulary.markers.values(), vocabulary.eos, *empty})
        self.tokens = [piece or b"<[%d]>" % token for token, piece in enumerate(pieces)]
        self.first_bytes = np.array([piece[0] for piece in self.tokens], np.uint8)
        self.eos_token_id, self.bos_token_id = vocabulary.eos, vocabulary.bos
        self._encode = lru_cache(maxsize=4096)(vocabulary.encode)

    def __call__(self, text: bytes) -> list[int]:
        return self._encode(text.decode())


class Matcher:
    """One answer's position in a grammar."""

    def __init__(self, state: LLMatcher, pieces: _Pieces) -> None:
        self._state, self._pieces, self._first_bytes = state, pieces.tokens, pieces.first_bytes
        self.consume, self.valid_length, self.is_stopped = state.consume_token, state.validate_tokens, state.is_stopped

    @property
    def error(self) -> str:
        return self._state.get_error().strip().partition("\n")[0][:200]

    def forced_tokens(self) -> list[int]:
        """Return the tokens that must come next, as far as they are the same however the answer goes on."""
        last_run = _LAST_RUN.search(self._state.compute_ff_bytes())
        if not last_run or not last_run.start():
            return []
        tokens = self._state.compute_ff_tokens()
        ends = accumulate(len(self._pieces[token]) for token in tokens)
        return tokens[: sum(end <= last_run.start() for end in ends)]

    def allowed_among(self, tokens: Tokens) -> Tokens:
        """Return those of the tokens that may come next."""
        if len(tokens) > FEW_TOKENS:
            if not self._state.compute_ff_tokens():
                bits = np.frombuffer(self._state.compute_bitmask(), np.uint8)
                return tokens[np.unpackbits(bits, bitorder="little").view(np.bool_)[tokens]]
            # Here the mask would allow only llguidance's own tokenisation of the forced bytes.
            tokens = tokens[self._first_bytes[tokens] == self._state.compute_ff_bytes()[0]]
        return tokens[[bool(self.valid_length([token])) for token in tokens.tolist()]]


class Grammar:
    """Lends matchers. They are reused, since each builds its automaton as it goes and a warm one is far quicker."""

    def __init__(self, tokenizer: LLTokenizer, pieces: _Pieces, lark: str) -> None:
        self._fresh, self._pieces = LLMatcher(tokenizer, lark, log_level=0), pieces
        self._idle: list[tuple[LLMatcher, int]] = []

    @contextmanager
    def matcher(self) -> Iterator[Matcher]:
        try:
            state, uses = self._idle.pop()
        except IndexError:
            state, uses = self._fresh.deep_copy(), 0
        yield Matcher(state, self._pieces)
        if uses < MAX_USES and state.reset() and not state.is_error():
            self._idle.append((state, uses + 1))


@lru_cache(maxsize=32)
def grammar_for(
    vocabulary: Vocabulary, size: int, tools: tuple[Tool, ...], *, may_be_empty: bool, parallel: bool, nullable: bool
) -> Grammar:
    """Compile a tool set for a network with `size` logits."""
    lark = call_list_grammar(tools, may_be_empty=may_be_empty, parallel=parallel, nullable=nullable)
    return Grammar(*_tokenizer(vocabulary, size), lark)


@lru_cache(maxsize=8)
def _tokenizer(vocabulary: Vocabulary, size: int) -> tuple[LLTokenizer, _Pieces]:
    pieces = _Pieces(vocabulary, size)
    return LLTokenizer(TokenizerWrapper(pieces), slices=LLTokenizer.json_slices()), pieces
