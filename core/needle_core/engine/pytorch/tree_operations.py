"""The torch operations on a tree of tokens, so that what many sequences start with is computed once."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from needle_core.engine.operations import Heads
from needle_core.engine.pytorch.operations import TorchOps

_BLOCK = 192  # Queries that attend together, over only the keys that one of them sees.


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
        self._blocks: dict[Heads, list[tuple[Tensor, Tensor]]] = {}

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, heads: Heads) -> Tensor:
        if heads not in self._blocks:
            reach = self._visible(heads)
            masks = (self.lineage if reach is None else self.lineage & reach).split(_BLOCK)
            self._blocks[heads] = [(keys := mask.any(0).nonzero()[:, 0], mask[:, keys]) for mask in masks]
        attend = functional.scaled_dot_product_attention
        blocks = [
            attend(queries, k.index_select(2, keys), v.index_select(2, keys), mask, enable_gqa=True)
            for queries, (keys, mask) in zip(q.split(_BLOCK, 2), self._blocks[heads], strict=True)
        ]
        return torch.cat(blocks, 2)

    def _delay(self, x: Tensor, lag: int) -> Tensor:
        if not lag:
            return x
        earlier = self._parents
        for _ in range(lag - 1):
            earlier = torch.where(earlier < 0, earlier, self._parents[earlier])
        return torch.cat([torch.zeros_like(x[:, :1]), x], 1).index_select(1, earlier + 1)
