"""All that differs between the families of models."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Family:
    name: str
    is_archive: bool  # Whether it is stored as a `.cact` file, and not as a quantised folder.
    prompt: Literal["needle", "compact"]
    reasons: Literal["always", "at will", "never"]  # Before its calls.
    context_tokens: int
    whole_catalogue: int  # The most tools that it is shown without a shortlist.
    shortlist: int
    ranks_with_own_head: bool  # Whether its own vectors shortlist tools, and not minilm's.
    consults_encoder: bool  # Whether the encoder's opinion counts even when every tool is shown.
    declines_to_guess: bool  # Whether it was trained to leave out an option that the request does not imply.
    execute_from: float  # Without a calibration. A token probability runs much higher than a trained head's score.
    learning_rate: float
    prompt_version: int = 1  # The revision of its prompt that these weights were trained on.


NEEDLE3 = Family(
    name="needle3",
    is_archive=True,
    prompt="needle",
    reasons="always",
    context_tokens=8192,
    whole_catalogue=20,
    shortlist=8,
    ranks_with_own_head=False,
    consults_encoder=False,
    declines_to_guess=False,
    execute_from=0.3,
    learning_rate=1e-3,
)
NEEDLE2 = replace(
    NEEDLE3,
    name="needle2",
    reasons="at will",
    context_tokens=2048,
    whole_catalogue=5,
    shortlist=5,
    ranks_with_own_head=True,
)
LLAMA = Family(
    name="llama",
    is_archive=False,
    prompt="compact",
    reasons="never",
    context_tokens=8192,
    whole_catalogue=8,
    shortlist=5,
    ranks_with_own_head=False,
    consults_encoder=True,
    declines_to_guess=True,
    execute_from=0.7,
    learning_rate=2e-3,
)
NAMED = {"needle3": NEEDLE3, "needle2": NEEDLE2, "smollm2-tools": LLAMA}
