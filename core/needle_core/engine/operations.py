"""The operations. A value holds one vector for each token of a block, and supports `+`, `-` and `*`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

# Each backend has its own types for these.
Value = Any
Weight = Any


@dataclass(frozen=True)
class Heads:
    """The shape of an attention step and what each token may see."""

    queries: int
    groups: int
    causal: bool = True
    window: int = 0  # See only this many latest tokens, and the pinned ones.
    band: int = 0  # See only this many latest tokens, pinned or not.


class Ops(Protocol):
    def constant(self, array: NDArray[Any]) -> Weight: ...

    def embed(self, table: Weight) -> Value:
        """The table's row for each token."""

    def embed_position(self, table: Weight) -> Value:
        """The table's row for each position."""

    def embed_ngrams(self, tables: Weight, orders: Sequence[int], seeds: Sequence[int]) -> Value:
        """One row from each of the stacked tables, picked by hashing the latest `order` tokens."""

    def linear(self, x: Value, *matrices: Weight) -> Sequence[Value]:
        """`x` times each [out, in] matrix."""

    def project(self, x: Value, matrix: Weight) -> Value:
        """`x` times a small, unquantised [in, out] matrix."""

    def kronecker(self, x: Value, left: Weight, right: Weight) -> Value:
        """`x` times the Kronecker product of two square matrices."""

    def mix(self, weights: Value, lanes: Value, width: int) -> Value:
        """Read `lanes` as [n, width] and `weights` as [m, n], and multiply them."""

    def rms_norm(self, x: Value, gain: Weight | None = None, epsilon: float = 1e-6) -> Value:
        """Normalise each stretch of `x` as long as `gain`, or all of it."""

    def layer_norm(self, x: Value, gain: Weight, bias: Weight, epsilon: float) -> Value: ...

    def convolve(self, x: Value, taps: Weight, dilation: int = 1) -> Value:
        """A causal convolution of each channel; the first tap is the current token's."""

    def rope(self, x: Value, head_width: int, theta: float) -> Value: ...

    def attention(self, q: Value, k: Value, v: Value, heads: Heads) -> Value: ...

    def sigmoid(self, x: Value) -> Value: ...

    def silu(self, x: Value) -> Value: ...

    def gelu(self, x: Value) -> Value: ...

    def softmax(self, x: Value) -> Value: ...

    def sinkhorn(self, x: Value, iterations: int) -> Value:
        """Read `x` as a square of logits and make its rows and columns sum to one."""

    def dot(self, x: Value, y: Value) -> Value: ...

    def take(self, x: Value, indices: Weight) -> Value: ...

    def resize(self, x: Value, width: int) -> Value:
        """Cut `x`, or pad it with zeros."""

    def concat(self, values: Sequence[Value]) -> Value: ...


class Network(Protocol):
    @property
    def vocab_size(self) -> int: ...

    @property
    def max_tokens(self) -> int: ...

    def shapes(self) -> dict[str, tuple[int, ...]]: ...

    def forward(self, ops: Ops, weights: Mapping[str, Weight]) -> tuple[Value, list[Value]]:
        """Return each token's last state, and the cells that probe heads pool."""


class Decoder(Network, Protocol):
    @property
    def output_weight(self) -> str: ...

    @property
    def output_vocab_size(self) -> int: ...

    @property
    def window(self) -> int: ...
