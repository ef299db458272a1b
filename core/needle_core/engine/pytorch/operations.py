"""The operations in torch: gradients, GPU and the float oracle. Values are [batch, tokens, width]."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from needle_core.engine.ngrams import finish_hash, mix_token
from needle_core.engine.operations import Heads


class TorchOps:
    """Operations on a batch of whole sequences, padded on the right.

    `pinned` and `lengths` hold one number a sequence. Only encoders need `lengths`.
    """

    def __init__(self, tokens: Tensor, pinned: Tensor | None = None, lengths: Tensor | None = None) -> None:
        self.tokens, self.lengths = tokens, lengths
        self.positions = torch.arange(tokens.shape[1], device=tokens.device)
        self.is_pinned = None if pinned is None else self.positions < pinned[:, None, None, None]

    def constant(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.tokens.device)

    def embed(self, table: Tensor) -> Tensor:
        return functional.embedding(self.tokens, table)

    def embed_position(self, table: Tensor) -> Tensor:
        return table[self.positions]

    def embed_ngrams(self, tables: Tensor, orders: Sequence[int], seeds: Sequence[int]) -> Tensor:
        slots = len(tables) // len(orders)
        rows = []
        for table, (order, seed) in enumerate(zip(orders, seeds, strict=True)):
            state = torch.full_like(self.tokens, seed)
            for lag in range(order):
                state = mix_token(state, self._delay(self.tokens, lag))
            row = functional.embedding(table * slots + finish_hash(state, slots), tables)
            rows.append(row * (self.positions >= order - 1)[:, None])
        return self.concat(rows)

    def linear(self, x: Tensor, *matrices: Tensor | Callable[[Tensor], Tensor]) -> list[Tensor]:
        # A callable stands for a matrix with an adapter beside it.
        return [matrix(x) if callable(matrix) else functional.linear(x, matrix) for matrix in matrices]

    def project(self, x: Tensor, matrix: Tensor) -> Tensor:
        return x @ matrix

    def kronecker(self, x: Tensor, left: Tensor, right: Tensor) -> Tensor:
        return (left.T @ x.unflatten(-1, (len(left), len(right))) @ right).flatten(-2)

    def mix(self, weights: Tensor, lanes: Tensor, width: int) -> Tensor:
        lanes = lanes.unflatten(-1, (-1, width))
        return (weights.unflatten(-1, (-1, lanes.shape[-2])) @ lanes).flatten(-2)

    def rms_norm(self, x: Tensor, gain: Tensor | None = None, epsilon: float = 1e-6) -> Tensor:
        width = x.shape[-1] if gain is None else len(gain)
        return functional.rms_norm(x.float().unflatten(-1, (-1, width)), (width,), gain, epsilon).flatten(-2)

    def layer_norm(self, x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        return functional.layer_norm(x, gain.shape, gain, bias, epsilon)

    def convolve(self, x: Tensor, taps: Tensor, dilation: int = 1) -> Tensor:
        return torch.stack([tap * self._delay(x, index * dilation) for index, tap in enumerate(taps)]).sum(0)

    def rope(self, x: Tensor, head_width: int, theta: float) -> Tensor:
        rates = theta ** (-torch.arange(0, head_width, 2, device=x.device) / head_width)
        angles = self.positions[:, None, None] * rates
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        first, second = x.unflatten(-1, (-1, head_width)).chunk(2, -1)
        return self.concat([first * cos - second * sin, second * cos + first * sin]).flatten(-2)

    def attention(self, q: Tensor, k: Tensor, v: Tensor, heads: Heads) -> Tensor:
        q, k, v = (
            x.unflatten(-1, (count, -1)).transpose(1, 2)
            for x, count in ((q, heads.queries), (k, heads.groups), (v, heads.groups))
        )
        return self._attend(q, k, v, heads).transpose(1, 2).flatten(-2)

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, heads: Heads) -> Tensor:
        mask = self._visible(heads)
        return functional.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None, enable_gqa=True)

    def _visible(self, heads: Heads) -> Tensor | None:
        """Return which keys each query sees, or None where that is simply every earlier one."""
        if not heads.causal:
            assert self.lengths is not None
            return self.positions < self.lengths[:, None, None, None]
        if not heads.window and not heads.band:
            return None
        distance = self.positions[:, None] - self.positions
        visible = distance >= 0
        if heads.band:
            visible = visible & (distance < heads.band)
        if heads.window and self.is_pinned is not None:
            visible = visible & ((distance < heads.window) | self.is_pinned)
        return visible

    sigmoid = staticmethod(torch.sigmoid)
    silu = staticmethod(functional.silu)
    gelu = staticmethod(functional.gelu)

    def softmax(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def sinkhorn(self, x: Tensor, iterations: int) -> Tensor:
        logits = x.unflatten(-1, (math.isqrt(x.shape[-1]), -1))
        for _ in range(iterations):
            logits = logits.log_softmax(-1).log_softmax(-2)
        return logits.exp().flatten(-2)

    def dot(self, x: Tensor, y: Tensor) -> Tensor:
        return (x * y).sum(-1, keepdim=True)

    def take(self, x: Tensor, indices: Tensor) -> Tensor:
        return x[..., indices.long()]

    def resize(self, x: Tensor, width: int) -> Tensor:
        return functional.pad(x, (0, width - x.shape[-1]))

    def concat(self, values: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(values), -1)

    def _delay(self, x: Tensor, lag: int) -> Tensor:
        """Shift `x` later in time, with zeros before the first token."""
        return torch.cat([torch.zeros_like(x[:, :lag]), x[:, : max(x.shape[1] - lag, 0)]], 1)
