"""Fine-tuning on a user's examples, from the file to a scored and calibrated model."""

import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from needle_core.agent.needle import Needle
from needle_core.engine.hub.store import ModelName
from needle_core.evaluation.report import Report, evaluate
from needle_core.gates.confidence import calibration_of
from needle_core.models.loading import load_model, torch_backend
from needle_core.tuning.destination import check_place, staged
from needle_core.tuning.tune_calibration import calibrate
from needle_core.types.calibration import Calibration
from needle_core.types.errors import InputError

FilePath = str | os.PathLike[str]

MAX_RANK = 256
CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Tuned:
    """A tuned model, and how it and its base did on examples that it was not trained on."""

    path: Path
    before: Report
    after: Report
    calibration: Calibration

    def __str__(self) -> str:
        verdict = [] if self.after.accuracy > self.before.accuracy else ["The tuned model is no better than its base."]
        scores = [f"Right before tuning: {self.before.accuracy}", f"Right after tuning:  {self.after.accuracy}"]
        routing = (
            f"From a confidence of {self.calibration.execute_from:.2f}, {self.after.right_executions} of the wanted "
            f"calls run; before, {self.before.right_executions} did."
        )
        return "\n".join([f"Wrote {self.path}", *scores, routing, *verdict])


def tune(
    examples: FilePath,
    output: FilePath,
    *,
    model: ModelName | None = None,
    tools: Iterable[Any] = (),
    system: str | None = None,
    validation: float | FilePath = 0.2,
    epochs: int = 4,
    rank: int = 16,
    learning_rate: float | None = None,
    depth: int | None = None,
    device: str = "cpu",
    threads: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
) -> Tuned:
    """Tune a model with LoRA, and write it quantised. An interrupted run resumes when it is called again.

    Args:
        examples: A file in the makers' or OpenAI's chat format, or a journal.
        output: A `.cact` file for Needle, and a folder for a Llama-architecture model.
        model: The model to start from.
        tools: The tools of the rows that list none.
        system: The system text of the rows that have none.
        validation: The share of the examples to hold out, or a file of others.
        depth: How many of Needle 3's layers to keep.
        device: Where to train. Scores always come from the CPU runtime.
        overwrite: Whether an earlier model at `output` may be replaced.
    """
    _check_settings(validation, epochs, rank, learning_rate, seed)
    training_device = torch_backend().torch_device(device)
    from needle_core.tuning.export import LlamaTuning, NeedleTuning
    from needle_core.tuning.training import Checkpoint
    from needle_core.tuning.tune_examples import as_samples, training_and_validation
    from needle_core.tuning.tune_training import fit, plan, torch_threads

    rng, output = Random(seed), Path(output).expanduser().resolve()
    trained, held = training_and_validation(examples, validation, tools, system, rng)
    base = load_model(model, depth=depth, threads=threads)
    assert base.path
    is_archive, rate = base.family.is_archive, learning_rate or base.family.learning_rate
    check_place(output, is_archive, overwrite)
    steps = plan(as_samples(base, trained, threads), epochs, rng)
    key = hashlib.sha256(repr((base.digest, trained, epochs, rank, rate, seed)).encode()).hexdigest()
    checkpoint = Checkpoint(output.with_name(f"{output.name}.checkpoint"), key, CHECKPOINT_SECONDS)

    with staged(output, is_archive, overwrite) as draft, torch_threads(threads):
        before = evaluate(Needle(model=base, threads=threads), held, progress=progress)
        if is_archive:
            tuning: NeedleTuning | LlamaTuning = NeedleTuning(base.path, depth, rank, seed, training_device)
        else:
            tuning = LlamaTuning(base.path, rank, seed, training_device)
        fit(tuning, steps, rate, checkpoint, progress)
        tuning.export(draft)
        after, calibration = calibrate(draft, calibration_of(base), trained, held, threads, progress)
    checkpoint.path.unlink(missing_ok=True)
    return Tuned(output, before, after, calibration)


def _check_settings(validation: object, epochs: object, rank: object, rate: object, seed: object) -> None:
    rules = {
        f"validation must be a share between 0 and 1, or a file, not {validation!r}.": (
            isinstance(validation, str | os.PathLike) or (isinstance(validation, float) and 0 < validation < 1)
        ),
        f"epochs must be a whole number from 1, not {epochs!r}.": isinstance(epochs, int) and epochs >= 1,
        f"rank must be a whole number from 1 to {MAX_RANK}, not {rank!r}.": (
            isinstance(rank, int) and 1 <= rank <= MAX_RANK
        ),
        f"learning_rate must be a positive number, not {rate!r}.": (
            rate is None or (isinstance(rate, int | float) and 0 < rate < math.inf)
        ),
        f"seed must be a whole number from 0, not {seed!r}.": isinstance(seed, int) and 0 <= seed < 2**63,
    }
    for message, met in rules.items():
        if not met:
            raise InputError(message)
