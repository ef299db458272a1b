"""Running a network on the torch operations. Every feed recomputes its whole context, in float32."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from needle_core.engine.context import TokenContext, check_feeds, check_tokens
from needle_core.engine.heads import ProbeHead
from needle_core.engine.operations import Decoder, Network
from needle_core.engine.pytorch.operations import TorchOps
from needle_core.engine.runtime import Feed, Floats, check_cancelled
from needle_core.engine.tensors import Tensor, as_floats
from needle_core.types.errors import InputError

_BATCH = 64


def torch_device(device: str) -> torch.device:
    """Here "cpu" means the native kernels, so torch's own CPU device goes by "torch"."""
    try:
        return torch.empty(0, device="cpu" if device == "torch" else device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Device {device!r} cannot be used: {str(error).splitlines()[0]}") from error


def to_torch(weights: Mapping[str, Tensor], device: torch.device) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(as_floats(weight), device=device) for name, weight in weights.items()}


def _padded(texts: Sequence[Sequence[int]], device: torch.device) -> torch.Tensor:
    return pad_sequence([torch.tensor(tokens, dtype=torch.long) for tokens in texts], batch_first=True).to(device)


class TorchRuntime:
    threads = 1  # How many callers may run it side by side. Torch has threads of its own.

    def __init__(self, network: Decoder, weights: Mapping[str, Tensor], head: ProbeHead | None, device: str) -> None:
        self.vocab_size, self.max_tokens = network.output_vocab_size, network.max_tokens
        self.window = network.window or None
        self._network, self._head, self._device = network, head, torch_device(device)
        self._weights = to_torch(weights, self._device)

    def start(self, pinned: int | None = None, head: ProbeHead | None = None) -> TokenContext:
        return TokenContext(self.max_tokens if pinned is None else pinned, head or self._head)

    def extend(self, feeds: Sequence[Feed]) -> list[Floats]:
        check_cancelled()
        check_feeds(feeds, self._network.vocab_size, self.max_tokens)
        return [logits for start in range(0, len(feeds), _BATCH) for logits in self._run(feeds[start : start + _BATCH])]

    @torch.inference_mode()
    def _run(self, feeds: Sequence[Feed]) -> list[Floats]:
        contexts = [cast(TokenContext, feed.context) for feed in feeds]
        tokens = _padded([[*feed.context.tokens, *feed.tokens] for feed in feeds], self._device)
        pinned = torch.tensor([context.pinned for context in contexts], device=self._device)
        states, cells = self._network.forward(TorchOps(tokens, pinned), self._weights)
        output = self._weights[self._network.output_weight][: self.vocab_size]
        logits = []
        for row, (context, feed) in enumerate(zip(contexts, feeds, strict=True)):
            start, stop = len(context.tokens), len(context.tokens) + len(feed.tokens)
            own = (
                torch.cat([cell[row, start:stop] for cell in cells], -1).cpu().numpy()
                if cells
                else np.empty(0, np.float32)
            )
            context.append(feed.tokens, own)
            logits.append((states[row, stop - feed.outputs : stop] @ output.T).cpu().numpy())
        return logits


class TorchEncoder:
    def __init__(self, network: Network, weights: Mapping[str, Tensor], device: str) -> None:
        self._network, self._device = network, torch_device(device)
        self._weights = to_torch(weights, self._device)

    @torch.inference_mode()
    def mean_states(self, texts: Sequence[Sequence[int]]) -> list[Floats]:
        check_cancelled()
        for tokens in texts:
            check_tokens(tokens, 0, self._network.vocab_size, self._network.max_tokens)
        means: dict[int, Floats] = {}
        # Texts of similar length share a batch, so that little of it is padding.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            lengths = torch.tensor([len(texts[index]) for index in batch], device=self._device)
            ops = TorchOps(_padded([texts[index] for index in batch], self._device), lengths=lengths)
            states, _ = self._network.forward(ops, self._weights)
            sums = (states * (ops.positions < lengths[:, None])[..., None]).sum(1)
            means |= dict(zip(batch, (sums / lengths[:, None]).cpu().numpy(), strict=True))
        return [means[index] for index in range(len(texts))]
