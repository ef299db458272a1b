"""Low-rank adapters: a weight's change is `up @ down`."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# Multiplies the product, so that one learning rate suits a wide range of ranks.
_GAIN = 2.0


class Lora:
    """Frozen weights, with trainable factors for the named [out, in] matrices, which must only meet `ops.linear`."""

    def __init__(self, base: Mapping[str, Tensor], names: Iterable[str], rank: int, seed: int = 0) -> None:
        self.base, self.names = base, list(names)
        self.parameters: dict[str, Tensor] = {}
        generator = torch.Generator().manual_seed(seed)
        for name in self.names:
            (rows, columns), device = base[name].shape, base[name].device
            down = torch.randn(rank, columns, generator=generator) / columns**0.5
            self.parameters[f"{name}.down"] = down.to(device).requires_grad_()
            self.parameters[f"{name}.up"] = torch.zeros(rows, rank, device=device, requires_grad=True)

    def weights(self) -> Mapping[str, Any]:
        # A GPU is short of bandwidth, so one merged product wins. A CPU is short of arithmetic, and saves the
        # gradient of the whole matrix by keeping the factors beside it.
        if self.base[self.names[0]].is_cuda:
            return self.merged()
        return {**self.base, **{name: partial(self._beside, name) for name in self.names}}

    def merged(self) -> dict[str, Tensor]:
        changed = {name: torch.addmm(self.base[name], *self._factors(name), alpha=_GAIN) for name in self.names}
        return {**self.base, **changed}

    def quantized(self) -> dict[str, Tensor]:
        """Return the adapter file's tensors: a change is `(up * up_scale) @ (down * down_scale)`."""
        tensors = {}
        for name in self.names:
            up, down = (factor.detach().cpu() for factor in self._factors(name))
            for part, factor, axis in (("up", up * _GAIN, 0), ("down", down, 1)):
                scale = factor.abs().amax(axis, keepdim=True).clamp_min(1e-12) / 127
                tensors[f"{name}.{part}"] = (factor / scale).round().to(torch.int8)
                tensors[f"{name}.{part}_scale"] = scale
        return tensors

    def load_quantized(self, tensors: Mapping[str, Tensor]) -> None:
        """Start from an adapter file of the same rank."""
        for key, parameter in self.parameters.items():
            parameter.data.copy_(tensors[key] * tensors[f"{key}_scale"] / (_GAIN if key.endswith(".up") else 1))

    def _factors(self, name: str) -> tuple[Tensor, Tensor]:
        return self.parameters[f"{name}.up"], self.parameters[f"{name}.down"]

    def _beside(self, name: str, x: Tensor) -> Tensor:
        up, down = self._factors(name)
        return functional.linear(x, self.base[name]) + functional.linear(_GAIN * functional.linear(x, down), up)
