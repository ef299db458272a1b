"""Choosing a token from logits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from needle_core.engine.runtime import Floats
from needle_core.types.errors import InputError

# Tokens this far below the best logit add next to nothing to a probability, and a full softmax is slow.
NEGLIGIBLE = 12.0

Tokens = NDArray[np.intp]


@dataclass(frozen=True)
class Sampling:
    """Greedy at temperature 0, where top-k and top-p always keep the chosen token."""

    temperature: float = 0
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.temperature, Real) or not 0 <= self.temperature < math.inf:
            raise InputError(f"temperature must be a number from 0, not {self.temperature!r}")
        if self.top_k is not None and (not isinstance(self.top_k, Integral) or self.top_k < 1):
            raise InputError(f"top_k must be a whole number from 1, not {self.top_k!r}")
        if self.top_p is not None and (not isinstance(self.top_p, Real) or not 0 < self.top_p <= 1):
            raise InputError(f"top_p must be above 0 and at most 1, not {self.top_p!r}")
        if self.seed is not None and (not isinstance(self.seed, Integral) or self.seed < 0):
            raise InputError(f"seed must be a whole number from 0, not {self.seed!r}")


class Sampler:
    """One answer's random stream. It draws once per choice, so drafts and batches cannot shift it."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        self._random = np.random.default_rng(sampling.seed) if sampling.temperature else None

    def choose(self, logits: Floats, allowed: Callable[[Tokens], Tokens] | None = None) -> tuple[int, float] | None:
        """Return a token and its probability among the allowed ones, or None if none is allowed."""
        best = int(logits.argmax())
        candidates = np.arange(len(logits)) if self._random else (logits > logits[best] - NEGLIGIBLE).nonzero()[0]
        if allowed:
            candidates = allowed(candidates)
            if not self._random and best not in candidates.tolist():
                candidates = allowed(np.arange(len(logits)))
        if len(candidates) <= 1:
            return (int(candidates[0]), 1.0) if len(candidates) else None
        scores = logits[candidates]
        index = int(scores.argmax())
        scores -= scores[index]
        if self._random:
            index = self._draw(self._random, scores)
        return int(candidates[index]), math.exp(scores[index]) / float(np.exp(scores).sum())

    def _draw(self, random: np.random.Generator, scores: Floats) -> int:
        top_k, top_p = self._sampling.top_k, self._sampling.top_p
        order = np.argsort(-scores, kind="stable")[:top_k] if top_k or top_p else np.arange(len(scores))
        mass = np.exp(scores[order].astype(np.float64) / self._sampling.temperature).cumsum()
        if top_p:
            mass = mass[: mass.searchsorted(top_p * mass[-1]) + 1]
        return int(order[mass.searchsorted(random.random() * mass[-1], side="right")])
