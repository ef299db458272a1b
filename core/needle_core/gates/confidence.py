"""Calibration files, and the calibration that goes with a model."""

import json
import math
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from needle_core.engine.files import write_atomically
from needle_core.models.model import Identity
from needle_core.types.calibration import SIGNALS, Calibration, Taught
from needle_core.types.errors import InputError

FORMAT = 2
NEEDLE3_CALIBRATION = Path(__file__).with_name("needle3.calibration.json")

# The first signals counted loosely what are now findings. These three have successors that mean about the same.
_RENAMED = {"unused": "left_name", "unexplained": "left_word", "unfilled": "room"}


def calibration_of(model: Identity) -> Calibration:
    """The calibration that was fitted to these very weights, or else the defaults for their family."""
    paths = (path for path in (model.calibration_path, NEEDLE3_CALIBRATION) if path and path.exists())
    candidates = (_loaded(path, path.stat().st_mtime_ns) for path in paths)
    fitted = next((each for each in candidates if each.digest == model.digest), None)
    return fitted or Calibration(model.name, model.digest, execute_from=model.family.execute_from)


def save_calibration(calibration: Calibration, path: str | Path) -> None:
    write_atomically(Path(path), (json.dumps({"format": FORMAT, **asdict(calibration)}, indent=2) + "\n").encode())


def load_calibration(path: str | Path) -> Calibration:
    try:
        fields = json.loads(Path(path).read_bytes())
        if not isinstance(fields, dict) or not {"format", "digest"} <= fields.keys():
            raise ValueError(
                'expected a JSON object with "format" and "digest", as `needle-adapters eval --save` writes'
            )
        calibration = _migrated(fields)
        _check(calibration)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not a usable calibration file: expected JSON ({error})") from error
    except (OSError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a usable calibration file: {error}") from error
    return calibration


def _migrated(fields: dict[str, Any]) -> Calibration:
    if (version := fields.pop("format")) not in (1, FORMAT) or fields.get("signals", 1) > SIGNALS:
        raise ValueError(f"this version reads formats up to {FORMAT}, with signals up to {SIGNALS}")
    if version == 1:
        fields["signals"] = 1
        for key in fields.keys() & {"call_weights", "refusal_weights"}:
            fields[key] = {_RENAMED.get(name, name): weight for name, weight in fields[key].items()}
    return Calibration(taught=Taught(**fields.pop("taught", {})), **fields)


def _check(calibration: Calibration) -> None:
    if not calibration.digest:
        raise ValueError("it names no model digest")
    others = (each for each in (calibration.read_from, calibration.extract_from) if each is not None)
    if not (0 <= calibration.floor <= calibration.execute_from <= 1 and all(0 <= each <= 1 for each in others)):
        raise ValueError("its thresholds must satisfy 0 <= floor <= execute_from <= 1")
    for weights in (calibration.call_weights, calibration.refusal_weights):
        if weights and not ("bias" in weights and all(map(math.isfinite, weights.values()))):
            raise ValueError("its weights must be finite and include a bias")


@lru_cache(maxsize=16)
def _loaded(path: Path, _modified: int) -> Calibration:
    return load_calibration(path)
