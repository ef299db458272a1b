"""A loaded tool-calling model."""

from dataclasses import dataclass
from pathlib import Path

from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.engine.runtime import Runtime
from needle_core.models.families import Family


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
