"""From a proposal's signals to the chance that it is right."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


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
    read_from: float | None = None  # For tools declared read-only. None means `execute_from`.
    extract_from: float | None = None  # For extraction. None means the family's.

    def confidence(self, signals: Mapping[str, float]) -> float | None:
        weights = self.call_weights if signals.get("calls") else self.refusal_weights
        if not weights:
            return signals.get("own")
        score = weights["bias"] + sum(weights.get(name, 0.0) * value for name, value in signals.items())
        return 0.5 + 0.5 * math.tanh(score / 2)
