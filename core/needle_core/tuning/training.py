"""The training loop, for any causal network on the torch operations."""

import json
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional

from needle_core.engine.files import write_atomically
from needle_core.tuning.training_batches import Batch, Sample, Tree, buckets, pad
from needle_core.types.errors import InputError, ModelError

CHECKPOINT_FORMAT = "1"


class Network(Protocol):
    @property
    def output_weight(self) -> str: ...

    def forward(self, ops: Any, weights: Mapping[str, Any]) -> tuple[Tensor, Any]: ...


class Learner(Protocol):
    """The tensors to train, and the network's weights as a function of them. `Lora` is one."""

    parameters: dict[str, Tensor]

    def weights(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Schedule:
    """The rate warms up, then falls linearly to zero at `steps` or `seconds`, whichever comes first."""

    steps: float = math.inf
    seconds: float = math.inf
    rate: float = 8e-4
    warmup: float = 0.03
    weight_decay: float = 0.01

    def __post_init__(self) -> None:
        if not 0 < min(self.steps, self.seconds) < math.inf or not self.rate > 0:
            raise InputError("Training needs a positive learning rate, and a positive number of steps or seconds.")

    def done(self, steps: float, seconds: float) -> float:
        return max(steps / self.steps, seconds / self.seconds)

    def rate_at(self, done: float) -> float:
        return self.rate * max(0, min(done / max(self.warmup, 1e-9), (1 - done) / (1 - self.warmup)))


class Checkpoint(NamedTuple):
    """Where a run keeps its state. Only a run with the same `key`, a digest of its inputs, may resume from it."""

    path: Path
    key: str = ""
    every_seconds: float = 60


class Progress(NamedTuple):
    step: int
    done: float  # From 0 to 1.
    seconds: float
    loss: float  # The mean since the last report.


class Validation(NamedTuple):
    loss: float  # For each answer token.
    predictions: list[list[int]]  # The likeliest token at each place of each answer, given the right ones before it.
    exact: float  # The share of answers that unconstrained greedy decoding would write.


def train(
    network: Network,
    learner: Learner,
    batches: Iterable[Batch | Tree],
    schedule: Schedule,
    checkpoint: Checkpoint | None = None,
    report: Callable[[Progress], None] | None = None,
) -> int:
    """Train `learner` in place, on its device, and return the number of steps taken.

    A resumed run skips the batches that it has seen, so `batches` must come in the same order every time.
    """
    parameters = list(learner.parameters.values())
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True)
    step, seconds = _resume(checkpoint, learner, optimizer) if checkpoint and checkpoint.path.exists() else (0, 0.0)
    started, saved, losses = time.monotonic() - seconds, seconds, []
    # Reading a loss waits for the GPU, which would otherwise run a step behind.
    report_every = 25 if parameters[0].is_cuda else 1
    for batch in islice(batches, step, None):
        if schedule.done(step, seconds) >= 1:
            break
        optimizer.param_groups[0]["lr"] = schedule.rate_at(schedule.done(step + 0.5, seconds))
        loss = _loss(network, learner, batch)[0]
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
        step, seconds = step + 1, time.monotonic() - started
        done = min(schedule.done(step, seconds), 1)
        if len(losses) < report_every and done < 1:
            continue
        mean, losses = torch.stack(losses).mean().item(), []
        if not math.isfinite(mean):
            raise ModelError(f"Training diverged by step {step}. Use a learning rate below {schedule.rate:g}.")
        if checkpoint and (seconds - saved >= checkpoint.every_seconds or done == 1):
            _save(checkpoint, learner, optimizer, step, saved := seconds)
        if report:
            report(Progress(step, done, seconds, mean))
    return step


@torch.no_grad()
def validate(network: Network, learner: Learner, samples: Sequence[Sample], batch_tokens: int = 2048) -> Validation:
    predictions: list[list[int]] = [[] for _ in samples]
    total = 0.0
    for group in buckets(samples, batch_tokens):
        loss, logits = _loss(network, learner, pad([samples[index] for index in group]))
        total += loss.item() * len(logits)
        best = iter(logits.argmax(-1).tolist())
        for index in group:
            predictions[index] = list(islice(best, len(samples[index].answer)))
    exact = sum(predicted == list(sample.answer) for predicted, sample in zip(predictions, samples, strict=True))
    return Validation(total / sum(map(len, predictions)), predictions, exact / len(samples))


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 itself, which is several times as fast. Emulating it is slower."""
    return device.type == "cuda" or (device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


def _loss(network: Network, learner: Learner, batch: Batch | Tree) -> tuple[Tensor, Tensor]:
    device = next(iter(learner.parameters.values())).device
    batch = batch.to(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
        weights = learner.weights()
        ops = batch.ops()
        states = network.forward(ops, weights)[0].flatten(0, 1).index_select(0, batch.positions)
        logits = ops.linear(states, weights[network.output_weight])[0]
        return functional.cross_entropy(logits, batch.targets), logits


def _save(checkpoint: Checkpoint, learner: Learner, optimizer: torch.optim.AdamW, step: int, seconds: float) -> None:
    tensors = {
        f"{part}/{name}": tensor.detach().cpu().contiguous()
        for name, parameter in learner.parameters.items()
        for part, tensor in {"value": parameter, **optimizer.state[parameter]}.items()
    }
    metadata = {"format": CHECKPOINT_FORMAT, "key": checkpoint.key, "position": json.dumps([step, seconds])}
    write_atomically(checkpoint.path, save(tensors, metadata))


def _resume(checkpoint: Checkpoint, learner: Learner, optimizer: torch.optim.AdamW) -> tuple[int, float]:
    try:
        with safe_open(checkpoint.path, "pt") as file:
            metadata = file.metadata() or {}
            if (metadata.get("format"), metadata.get("key")) != (CHECKPOINT_FORMAT, checkpoint.key):
                raise InputError(f"{checkpoint.path} belongs to another run. Delete it to start again.")
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, _, name = key.partition("/")
                parameter = learner.parameters[name]
                if part == "value":
                    parameter.data.copy_(file.get_tensor(key))
                else:
                    optimizer.state[parameter][part] = file.get_tensor(key).to(parameter.device, copy=True)
            step, seconds = json.loads(metadata["position"])
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise ModelError(f"Cannot resume from {checkpoint.path}: {error}. Delete it to start again.") from error
    return step, seconds
