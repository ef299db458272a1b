"""Calibration files, and the calibration that goes with a model."""

import json
import math
from dataclasses import asdict
from functools import cache
from pathlib import Path

from needle_core.engine.files import write_atomically
from needle_core.models.model import Model
from needle_core.types.calibration import Calibration
from needle_core.types.errors import InputError

FORMAT = 1


def save_calibration(calibration: Calibration, path: str | Path) -> None:
    write_atomically(Path(path), (json.dumps({"format": FORMAT, **asdict(calibration)}, indent=2) + "\n").encode())


def load_calibration(path: str | Path) -> Calibration:
    try:
        fields = json.loads(Path(path).read_text(encoding="utf-8-sig"))
        if fields.pop("format") != FORMAT:
            raise ValueError(f"this version reads format {FORMAT} only")
        calibration = Calibration(**fields)
        _check(calibration)
    except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a usable calibration file: {error}") from error
    return calibration


def _check(calibration: Calibration) -> None:
    if not calibration.digest:
        raise ValueError("it names no model digest")
    if not 0 <= calibration.floor <= calibration.execute_from <= 1:
        raise ValueError("its thresholds must satisfy 0 <= floor <= execute_from <= 1")
    for weights in (calibration.call_weights, calibration.refusal_weights):
        if weights and not ("bias" in weights and all(map(math.isfinite, weights.values()))):
            raise ValueError("its weights must be finite and include a bias")


@cache
def _shipped(path: Path, digest: str) -> Calibration | None:
    calibration = load_calibration(path)
    return calibration if calibration.digest == digest else None


def calibration_of(model: Model) -> Calibration:
    """The calibration that came with these very weights, or else the defaults for their family."""
    if model.calibration_path and (shipped := _shipped(model.calibration_path, model.digest)):
        return shipped
    return Calibration(model.name, model.digest, execute_from=model.family.execute_from)
