"""A loaded tool-calling model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from needle_core.runtime import Runtime
from needle_core.weights.vocabulary import Vocabulary

Family = Literal["needle3", "needle2", "llama"]


@dataclass(frozen=True, eq=False)
class Model:
    """Shared by every caller in the process that asks for the same file, depth and device."""

    name: str
    digest: str  # Of the weights and the depth; calibrations are bound to it.
    family: Family
    runtime: Runtime
    vocabulary: Vocabulary
    path: Path | None = None  # The `.cact` file or quantised folder.
    calibration_path: Path | None = None  # The calibration that came with the weights.
