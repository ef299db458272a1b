"""A tool-calling model."""

from dataclasses import dataclass, field
from pathlib import Path

from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.engine.runtime import Runtime
from needle_core.models.families import Family


@dataclass(frozen=True, eq=False)
class Identity:
    """All that judging an answer needs to know of the model that wrote it."""

    name: str
    digest: str  # Of the weights and the depth; calibrations are bound to it.
    family: Family
    calibration_path: Path | None = field(default=None, kw_only=True)  # The one that came with the weights.


@dataclass(frozen=True, eq=False)
class Model(Identity):
    """Shared by every caller in the process that asks for the same file, depth and device."""

    runtime: Runtime
    vocabulary: Vocabulary
    path: Path | None = None  # The `.cact` file or quantised folder.
