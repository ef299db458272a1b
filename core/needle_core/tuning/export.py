"""A stored model as floats to adapt, and the way back into its own format without losing what it learned."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from needle_core.engine.formats.cact import read_archive, write_archive
from needle_core.engine.formats.checkpoint import read_quantized, write_quantized
from needle_core.engine.formats.ladder import at_depth
from needle_core.engine.networks.llama import Llama
from needle_core.engine.pytorch.runtime import to_torch
from needle_core.engine.runtime import Floats
from needle_core.engine.tensors import GROUPS, QuantizedMatrix, as_floats, hadamard, quantize_to_levels
from needle_core.tuning.lora import Lora

ADAPTED_BITS = 4


class NeedleTuning(Lora):
    """Adapts the attention matrices. The network sees them rounded as they will be stored, so the export is exact."""

    def __init__(self, path: Path, depth: int | None, rank: int, seed: int, device: torch.device) -> None:
        self._archive = at_depth(read_archive(path), depth)
        self.network, self._levels = self._archive.network, self._archive.levels(ADAPTED_BITS)
        names = [name for name in self._archive.weights if name.startswith("layers.") and name.endswith("_proj")]
        super().__init__(to_torch(self._archive.weights, device), names, rank, seed)

    def weights(self) -> Mapping[str, Tensor]:
        with torch.autocast("cuda", enabled=False):
            merged = self.merged()
            return merged | {name: rounded(merged[name], self._levels) for name in self.names}

    def export(self, path: Path) -> None:
        adapted = {name: quantize_to_levels(matrix, self._levels) for name, matrix in _adapted(self).items()}
        write_archive(path, replace(self._archive, weights=self._archive.weights | adapted))


class LlamaTuning(Lora):
    """Adapts every matrix of every layer."""

    def __init__(self, path: Path, rank: int, seed: int, device: torch.device) -> None:
        self._checkpoint, self._seed = read_quantized(path), seed
        self.network = cast(Llama, self._checkpoint.network)
        names = [name for name in self._checkpoint.weights if name.endswith("_proj.weight")]
        super().__init__(to_torch(self._checkpoint.weights, device), names, rank, seed)

    def export(self, path: Path) -> None:
        stored, random = self._checkpoint.weights, np.random.default_rng(self._seed)
        adapted = {name: matrix + _dither(stored[name], random) for name, matrix in _adapted(self).items()}
        write_quantized(path, replace(self._checkpoint, weights={**stored, **adapted}))


def rounded(matrix: Tensor, levels: Floats) -> Tensor:
    """Return what `quantize_to_levels` would store. The gradient passes straight through."""
    with torch.no_grad():
        group, columns = GROUPS[ADAPTED_BITS], matrix.shape[1]
        rotation, book = (torch.tensor(array, device=matrix.device) for array in (hadamard(group), levels))
        groups = functional.pad(matrix, (0, -columns % group)).view(-1, group) @ rotation
        norms = groups.norm(dim=1, keepdim=True)
        indices = torch.bucketize(groups / norms.clamp_min(1e-12), (book[1:] + book[:-1]) / 2)
        error = ((book[indices] * norms.half()) @ rotation).view(len(matrix), -1)[:, :columns] - matrix
    return matrix + error


@torch.no_grad()
def _adapted(lora: Lora) -> dict[str, Floats]:
    merged = lora.merged()
    return {name: merged[name].cpu().numpy() for name in lora.names}


def _dither(stored: Floats | QuantizedMatrix, random: np.random.Generator) -> Floats:
    """Noise of one rounding step. The weights sit on the levels, so without it a small change would round away."""
    assert isinstance(stored, QuantizedMatrix)
    codes = random.integers(0, 256, stored.codes.shape, np.uint8)
    return as_floats(replace(stored, codes=codes, levels=np.linspace(-0.5, 0.5, 256, dtype=np.float32)))
