"""Token sequences in batches: padded to one length, or merged into a tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from needle_core.engine.pytorch.operations import TorchOps
from needle_core.engine.pytorch.tree_operations import TreeOps


class Sample(NamedTuple):
    """The loss is on `answer` alone. The prompt's first `pinned` tokens never leave an attention window."""

    prompt: Sequence[int]
    answer: Sequence[int]
    pinned: int = 0

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.answer)


class Batch(NamedTuple):
    tokens: Tensor  # [samples, length], padded on the right
    pinned: Tensor  # [samples]
    positions: Tensor  # [targets], into the flattened tokens: the states that predict the answers
    targets: Tensor  # [targets]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def ops(self) -> TorchOps:
        return TorchOps(self.tokens, self.pinned)


class Tree(NamedTuple):
    """A batch in which samples that start alike, as those of one tool set do, share those tokens."""

    tokens: Tensor  # [nodes]
    parents: Tensor  # [nodes]: the token before each, or -1
    is_pinned: Tensor  # [nodes]
    positions: Tensor
    targets: Tensor

    def to(self, device: torch.device) -> "Tree":
        return Tree(*(tensor.to(device, non_blocking=True) for tensor in self))

    def ops(self) -> TorchOps:
        return TreeOps(self.tokens, self.parents, self.is_pinned)


def merge(samples: Sequence[Sample]) -> Tree:
    nodes: dict[tuple[int, int, bool], int] = {}
    positions = []
    for sample in samples:
        node = -1
        for index, token in enumerate([*sample.prompt, *sample.answer][:-1]):
            node = nodes.setdefault((token, node, index < sample.pinned), len(nodes))
            if index >= len(sample.prompt) - 1:
                positions.append(node)
    targets = [token for sample in samples for token in sample.answer]
    return Tree(*map(torch.tensor, (*zip(*nodes, strict=True), positions, targets)))


def pad(samples: Sequence[Sample]) -> Batch:
    length = -(-max(sample.length for sample in samples) // 8) * 8
    tokens = np.zeros((len(samples), length), np.int64)
    spans = []
    for row, sample in enumerate(samples):
        tokens[row, : sample.length] = [*sample.prompt, *sample.answer]
        spans.append(row * length + np.arange(len(sample.prompt), sample.length))
    answers = np.concatenate(spans)
    pinned = np.array([sample.pinned for sample in samples])
    return Batch(*map(torch.from_numpy, (tokens, pinned, answers - 1, tokens.ravel()[answers])))


def buckets(samples: Sequence[Sample], batch_tokens: int) -> list[list[int]]:
    """Group the samples' indices by length, up to `batch_tokens` a group."""
    groups: list[list[int]] = []
    for index in sorted(range(len(samples)), key=lambda index: samples[index].length):
        if not groups or samples[index].length * (len(groups[-1]) + 1) > batch_tokens:
            groups.append([])
        groups[-1].append(index)
    return groups
