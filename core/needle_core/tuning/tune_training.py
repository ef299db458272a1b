"""Fitting an adapter to one user's samples."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import torch
from tqdm import tqdm

from needle_core.tuning.export import LlamaTuning, NeedleTuning
from needle_core.tuning.training import Checkpoint, Progress, Schedule, train
from needle_core.tuning.training_batches import Sample, merge

BATCH_SAMPLES = 8
BATCH_TOKENS = 1024  # Beyond those of the first sample's tools, which the others mostly share.
MIN_STEPS = 30
WARMUP = 0.1


def plan(samples: Sequence[Sample], epochs: int, rng: Random) -> list[list[Sample]]:
    """Return every step's samples. Those with the same tools go together, so that the tools are computed once."""
    size = min(max(len(samples) * epochs // MIN_STEPS, 1), BATCH_SAMPLES)
    steps = []
    for _ in range(epochs):
        batches: list[list[Sample]] = []
        for sample in sorted(rng.sample(samples, len(samples)), key=_tools):
            if not batches or len(batches[-1]) == size or _cost([*batches[-1], sample]) > BATCH_TOKENS:
                batches.append([])
            batches[-1].append(sample)
        steps += rng.sample(batches, len(batches))
    return steps


def _tools(sample: Sample) -> tuple[int, ...]:
    return tuple(sample.prompt[: sample.pinned])


def _cost(batch: list[Sample]) -> int:
    prefixes = sum(map(len, set(map(_tools, batch))))
    return prefixes - batch[0].pinned + sum(sample.length - sample.pinned for sample in batch)


def fit(
    tuning: NeedleTuning | LlamaTuning, steps: list[list[Sample]], rate: float, checkpoint: Checkpoint, progress: bool
) -> None:
    with tqdm(total=len(steps), desc="Tuning", unit="step", disable=not progress) as bar:

        def report(state: Progress) -> None:
            bar.set_postfix(loss=f"{state.loss:.3f}", refresh=False)
            bar.update(state.step - bar.n)

        schedule = Schedule(len(steps), rate=rate, warmup=WARMUP)
        train(tuning.network, tuning, map(merge, steps), schedule, checkpoint, report)


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
