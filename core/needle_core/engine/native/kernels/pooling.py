"""The running softmax of the probe heads."""

import math

from numpy import float32

from needle_core.engine.native.kernels.base import Floats, Ints, floats_at, kernel
from needle_core.engine.native.kernels.vectors import fma, inner_product, load, splat, store
from needle_core.engine.native.layout import LANES


@kernel
def pool(
    sums: Floats, totals: Floats, probes: Floats, cells: Ints, tokens: int, levels: int, count: int, width: int
) -> None:
    """Fold tokens, in order, into each probe's running softmax. `totals` holds each one's peak score and mass."""
    for probe in range(levels * count):
        running, peak, mass = sums + probe * width, totals[2 * probe], totals[2 * probe + 1]
        for token in range(tokens):
            cell = floats_at(cells[token]) + probe // count * width
            score = inner_product(probes + probe * width, cell, width)
            kept, added = math.exp(min(peak - score, 0)), math.exp(min(score - peak, 0))
            peak, mass = max(peak, score), float32(mass * kept + added)
            for i in range(0, width, LANES):
                store(running + i, fma(load(cell + i), splat(added), load(running + i) * splat(kept)))
        totals[2 * probe], totals[2 * probe + 1] = peak, mass
