"""The torch operations on a tree of tokens, so that what many sequences start with is computed once."""

import numpy as np
import torch
from torch import Tensor

from needle_core.engine.operations import Heads
from needle_core.engine.pytorch.operations import TorchOps

_BLOCK = 96  # Queries that attend together, over only the keys that one of them sees.
_KEYS_STEP = 32  # Unseen keys round their number up, since torch builds and keeps a kernel for each shape.


class TreeOps(TorchOps):
    """Values are [1, nodes, width]. Each node follows its parent, which is an earlier node or -1."""

    def __init__(self, tokens: Tensor, parents: Tensor, is_pinned: Tensor) -> None:
        super().__init__(tokens[None])
        lineage = np.eye(len(tokens), dtype=bool)
        for node, parent in enumerate(parents.tolist()):
            if parent >= 0:
                lineage[node] |= lineage[parent]
        self.lineage = torch.as_tensor(lineage, device=tokens.device)
        self._parents, self.is_pinned, self.positions = parents, is_pinned, self.lineage.sum(1) - 1
        self._known_blocks: dict[Heads, list[tuple[Tensor, Tensor]]] = {}

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, heads: Heads) -> Tensor:
        """Plain products, since on a CPU they and their gradients take half the time of torch's fused attention."""
        sharing = heads.queries // heads.groups
        # [groups, nodes * sharing, width]: the heads that share their keys are rows of one matrix.
        rows = (q[0] * q.shape[-1] ** -0.5).unflatten(0, (-1, sharing)).transpose(1, 2).flatten(1, 2)
        k, v = k[0].contiguous(), v[0].contiguous()
        blocks = [
            torch.baddbmm(bias, queries, k.index_select(1, keys).mT).softmax(-1) @ v.index_select(1, keys)
            for queries, (keys, bias) in zip(rows.split(_BLOCK * sharing, 1), self._blocks(heads, q.dtype), strict=True)
        ]
        return torch.cat(blocks, 1).unflatten(1, (-1, sharing)).transpose(1, 2).flatten(0, 1)[None]

    def _blocks(self, heads: Heads, dtype: torch.dtype) -> list[tuple[Tensor, Tensor]]:
        """Return, for each block of queries, the keys that it sees and what to add to their scores."""
        if heads not in self._known_blocks:
            reach = self._visible(heads)
            blocks = self._known_blocks[heads] = []
            for mask in (self.lineage if reach is None else self.lineage & reach).split(_BLOCK):
                seen = mask.any(0)
                count = -(-int(seen.sum()) // _KEYS_STEP) * _KEYS_STEP
                keys = (~seen).argsort(stable=True)[:count]
                bias = torch.where(mask[:, keys], 0, -torch.inf).to(dtype)
                blocks.append((keys, bias.repeat_interleave(heads.queries // heads.groups, 0)))
        return self._known_blocks[heads]

    def _delay(self, x: Tensor, lag: int) -> Tensor:
        if not lag:
            return x
        earlier = self._parents
        for _ in range(lag - 1):
            earlier = torch.where(earlier < 0, earlier, self._parents[earlier])
        return torch.cat([torch.zeros_like(x[:, :1]), x], 1).index_select(1, earlier + 1)
