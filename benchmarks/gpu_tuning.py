"""Check that tuning Needle on a GPU learns, and that the export holds it: python -m benchmarks.gpu_tuning [DEVICE]."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from random import Random

import torch

from needle_core.engine.formats.cact import read_archive, write_archive
from needle_core.engine.pytorch.runtime import to_torch
from needle_core.tuning.export import NeedleTuning
from needle_core.tuning.lora import Lora
from needle_core.tuning.training import Schedule, train, validate
from needle_core.tuning.training_batches import Sample, merge
from recipes.random_needle import NEEDLE3, random_archive


def main(path: Path, device: torch.device) -> None:
    network = replace(NEEDLE3, width=128, layers=2, heads=2, global_layers=(1,), engram_layers=(1,), engram_slots=64)
    write_archive(path, random_archive(network, b"unused"))
    rng = Random(0)
    tools = rng.choices(range(1000), k=200)
    samples = [Sample(tools + rng.choices(range(1000), k=12), rng.choices(range(1000), k=4), 200) for _ in range(8)]
    tuning = NeedleTuning(path, None, 16, 0, device)
    before = validate(network, tuning, samples).loss
    train(network, tuning, [merge(samples)] * 20, Schedule(20, rate=5e-3))
    tuning.export(path)
    stored = Lora(to_torch(read_archive(path).weights, torch.device("cpu")), tuning.names, rank=1)
    trained, exported = (validate(network, each, samples).loss for each in (tuning, stored))
    print(f"Loss before {before:.3f}, trained on {device} {trained:.3f}, exported and on the CPU {exported:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "random.cact"), torch.device(sys.argv[1] if sys.argv[1:] else "cuda"))
