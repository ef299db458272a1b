"""From a proposal's signals to the chance that it is right."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from needle_core.errors import InputError
from needle_core.weights.files import write_atomically

if TYPE_CHECKING:  # Importing it would make `Router` wait for NumPy.
    from needle_core.model import Model

FORMAT = 1


@dataclass(frozen=True)
class Calibration:
    """A logistic model over the signals, and the thresholds that go with it.

    The defaults are Needle's: no weights, so its own confidence stands, and calls execute from 0.3.
    """

    model: str = ""
    digest: str = ""
    execute_from: float = 0.3
    floor: float = 0.1
    call_weights: dict[str, float] = field(default_factory=dict)
    refusal_weights: dict[str, float] = field(default_factory=dict)  # For answers without a call.
    method: dict[str, Any] = field(default_factory=dict)  # How the threshold was chosen, and its bound.

    def confidence(self, signals: Mapping[str, float]) -> float | None:
        weights = self.call_weights if signals.get("calls") else self.refusal_weights
        if not weights:
            return signals.get("own")
        score = weights["bias"] + sum(weights.get(name, 0.0) * value for name, value in signals.items())
        return 0.5 + 0.5 * math.tanh(score / 2)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), (json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n").encode())

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        try:
            fields = json.loads(Path(path).read_text(encoding="utf-8-sig"))
            if fields.pop("format") != FORMAT:
                raise ValueError(f"this version reads format {FORMAT} only")
            calibration = cls(**fields)
            calibration._check()
        except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a usable calibration file: {error}") from error
        return calibration

    def _check(self) -> None:
        if not self.digest:
            raise ValueError("it names no model digest")
        if not 0 <= self.floor <= self.execute_from <= 1:
            raise ValueError("its thresholds must satisfy 0 <= floor <= execute_from <= 1")
        for weights in (self.call_weights, self.refusal_weights):
            if weights and not ("bias" in weights and all(map(math.isfinite, weights.values()))):
                raise ValueError("its weights must be finite and include a bias")


@cache
def _shipped(path: Path, digest: str) -> Calibration | None:
    calibration = Calibration.load(path)
    return calibration if calibration.digest == digest else None


def calibration_of(model: "Model") -> Calibration:
    """The calibration that came with these very weights, or else the defaults for their family."""
    if model.calibration_path and (shipped := _shipped(model.calibration_path, model.digest)):
        return shipped
    # Without a trained head the score is a token probability, which runs much higher.
    return Calibration(model.name, model.digest, execute_from=0.7 if model.family == "llama" else 0.3)
