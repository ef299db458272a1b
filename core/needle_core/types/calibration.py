"""From a proposal's signals to the chance that it is right."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

SIGNALS = 2  # Raise it when a signal changes its meaning, and migrate the calibrations of the one before.


@dataclass(frozen=True)
class Taught:
    """What a tuned model's examples established."""

    words: dict[str, list[str]] = field(default_factory=dict)  # The stems that requests for each tool use.
    cues: dict[str, list[str]] = field(default_factory=dict)  # Those that imply each convention, such as `size=6`.

    def __or__(self, newer: "Taught") -> "Taught":
        words = {name: sorted({*self.words.get(name, ()), *said}) for name, said in newer.words.items()}
        return Taught(self.words | words, self.cues | newer.cues)


@dataclass(frozen=True)
class Calibration:
    """A logistic model over the signals, and the thresholds that go with it.

    With no weights, the model's own confidence stands.
    """

    model: str = ""
    digest: str = ""
    execute_from: float = 0.3
    floor: float = 0.1
    call_weights: dict[str, float] = field(default_factory=dict)
    refusal_weights: dict[str, float] = field(default_factory=dict)  # For answers without a call.
    method: dict[str, Any] = field(default_factory=dict)  # How the threshold was chosen, and its bound.
    read_from: float | None = None  # For tools declared read-only. None means `execute_from`.
    extract_from: float | None = None  # For extraction. None means the default.
    signals: int = SIGNALS  # The version of the signals that it was fitted to.
    taught: Taught = field(default_factory=Taught, repr=False)

    def confidence(self, signals: Mapping[str, float]) -> float | None:
        weights = self.call_weights if signals.get("calls") else self.refusal_weights
        if not weights or "own" not in signals:
            return signals.get("own")
        score = weights["bias"] + sum(weights.get(name, 0.0) * value for name, value in signals.items())
        return 0.5 + 0.5 * math.tanh(score / 2)
