"""Low-rank adapters: a weight's change is `up @ down`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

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
        # A GPU is short of bandwidth, so it takes the gradient of each whole matrix. A CPU is short of arithmetic.
        if self.base[self.names[0]].is_cuda:
            return self.merged()
        with torch.no_grad():
            merged = self.merged()
        return merged | {name: _Adapted(merged[name], *self._factors(name)) for name in self.names}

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


class _Adapted(NamedTuple):
    """A matrix with its adapter merged in, which `ops.linear` calls."""

    merged: Tensor
    up: Tensor
    down: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        product: Tensor = _Product.apply(*(part.to(self.merged.dtype) for part in (x, *self)))
        return product


class _Product(torch.autograd.Function):
    """Multiplies by the merged matrix, and finds the factors' gradients without that of the whole matrix."""

    @staticmethod
    def forward(context: Any, x: Tensor, merged: Tensor, up: Tensor, down: Tensor) -> Tensor:
        context.save_for_backward(x, merged, up, down)
        return functional.linear(x, merged)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, Tensor]:
        x, merged, up, down = context.saved_tensors
        inputs, outputs = x.flatten(0, -2), gradient.flatten(0, -2)
        return gradient @ merged, None, outputs.T @ (_GAIN * (inputs @ down.T)), (_GAIN * (outputs @ up)).T @ inputs
