"""Kernels that read and write one token's values."""

import math
from typing import Any

from numpy import float32

from needle_core.engine.native.kernels.base import Doubles, Floats, Ints, Words, floats_at, helper, kernel
from needle_core.engine.native.kernels.vectors import (
    LOG2_E,
    exp2,
    fma,
    greatest,
    hide,
    inner_product,
    load,
    minimum,
    peaks_of,
    scale_into,
    splat,
    store,
    total,
)
from needle_core.engine.native.layout import AFTER, BEFORE, LANES, POSITION, TAILS


@kernel
def copy(out: Floats, x: Floats, count: int, width: int) -> None:
    """Copy `count` floats, and fill the rest of `width` with zeros."""
    for i in range(0, count, LANES):
        store(out + i, load(x + i))
    for i in range(count, width, LANES):
        store(out + i, splat(0.0))


@kernel
def add(out: Floats, x: Floats, y: Floats, width: int) -> None:
    for i in range(0, width, LANES):
        store(out + i, load(x + i) + load(y + i))


@kernel
def subtract(out: Floats, x: Floats, y: Floats, width: int) -> None:
    for i in range(0, width, LANES):
        store(out + i, load(x + i) - load(y + i))


@kernel
def times(out: Floats, x: Floats, y: Floats, width: int) -> None:
    for i in range(0, width, LANES):
        store(out + i, load(x + i) * load(y + i))


@kernel
def scale(out: Floats, x: Floats, factor: Floats, width: int) -> None:
    scale_into(out, x, factor[0], width)


@kernel
def take(out: Floats, x: Floats, indices: Words, width: int) -> None:
    for i in range(width):
        out[i] = x[indices[i]]


@helper
def _times_sigmoid(x: Any, gate: Any) -> Any:
    return x / (splat(1.0) + exp2(minimum(gate * splat(-LOG2_E), splat(64.0))))


@kernel
def sigmoid(out: Floats, x: Floats, width: int) -> None:
    for i in range(0, width, LANES):
        store(out + i, _times_sigmoid(splat(1.0), load(x + i)))


@kernel
def silu(out: Floats, x: Floats, width: int) -> None:
    for i in range(0, width, LANES):
        store(out + i, _times_sigmoid(load(x + i), load(x + i)))


@kernel
def gelu(out: Floats, x: Floats, width: int) -> None:
    """The gate is a fit to the logit of the normal distribution, which keeps the error under 1e-4."""
    for i in range(0, width, LANES):
        value = load(x + i)
        square = minimum(value * value, splat(25.0))
        slope = fma(fma(splat(-0.000703), square, splat(0.074011)), square, splat(1.595015))
        store(out + i, _times_sigmoid(value, value * slope))


@kernel
def softmax(out: Floats, x: Floats, width: int) -> None:
    for i in range(0, width, LANES):
        store(out + i, load(x + i) * splat(LOG2_E))
    hide(out, width, width + -width % LANES)
    peak, sums = splat(greatest(peaks_of(out, 0, width, load(out)))), splat(0.0)
    for i in range(0, width, LANES):
        store(out + i, exp2(load(out + i) - peak))
        sums = sums + load(out + i)
    scale_into(out, out, 1 / total(sums), width)


@kernel
def rms_norm(out: Floats, x: Floats, gain: Floats, epsilon: Floats, stretch: int, width: int) -> None:
    share = float32(1 / stretch)
    for index in range(width // stretch):
        start = index * stretch
        factor = splat(float32(1) / math.sqrt(inner_product(x + start, x + start, stretch) * share + epsilon[0]))
        for i in range(0, stretch, LANES):
            store(out + start + i, load(x + start + i) * factor * load(gain + i))


@kernel
def layer_norm(out: Floats, x: Floats, gain: Floats, bias: Floats, epsilon: Floats, width: int) -> None:
    sums = splat(0.0)
    for i in range(0, width, LANES):
        sums = sums + load(x + i)
    mean = splat(total(sums) / width)
    for i in range(0, width, LANES):
        store(out + i, load(x + i) - mean)
    factor = splat(1 / math.sqrt(inner_product(out, out, width) / width + epsilon[0]))
    for i in range(0, width, LANES):
        store(out + i, fma(load(out + i) * factor, load(gain + i), load(bias + i)))


@kernel
def sinkhorn(out: Floats, x: Floats, size: int, iterations: int, scratch: Doubles) -> None:
    """Works on the exponentials in double precision, where the reference works on their logarithms."""
    matrix, row_scales, column_scales = scratch, scratch + size * size, scratch + size * (size + 1)
    for row in range(size):
        peak = x[row * size]
        for column in range(size):
            peak = max(peak, x[row * size + column])
        for column in range(size):
            matrix[row * size + column] = math.exp(max(float(x[row * size + column] - peak), -600.0))
        column_scales[row] = 1.0
    for _ in range(iterations):
        # A constant size lets the compiler unroll the usual case.
        if size == 4:
            _balance(matrix, row_scales, column_scales, 4)
        else:
            _balance(matrix, row_scales, column_scales, size)
    for row in range(size):
        for column in range(size):
            out[row * size + column] = row_scales[row] * matrix[row * size + column] * column_scales[column]


@helper
def _balance(matrix: Any, row_scales: Any, column_scales: Any, size: int) -> None:
    for row in range(size):
        mass = 0.0
        for column in range(size):
            mass += matrix[row * size + column] * column_scales[column]
        row_scales[row] = 1 / mass
    for column in range(size):
        mass = 0.0
        for row in range(size):
            mass += matrix[row * size + column] * row_scales[row]
        column_scales[column] = 1 / mass


@kernel
def rope(out: Floats, x: Floats, record: Ints, table: Floats, head_width: int, width: int) -> None:
    """Each row of the table holds a position's cosines, then its sines.

    Half a head may end inside a vector. What spills over is overwritten by the next half, or lands in spare room.
    """
    half = head_width // 2
    cosines = table + record[POSITION] * head_width
    sines = cosines + half
    for index in range(width // head_width):
        first, target = x + index * head_width, out + index * head_width
        second = first + half
        for i in range(0, half, LANES):
            store(target + i, load(first + i) * load(cosines + i) - load(second + i) * load(sines + i))
        for i in range(0, half, LANES):
            store(target + half + i, load(second + i) * load(cosines + i) + load(first + i) * load(sines + i))


@kernel
def convolve(
    out: Floats,
    x: Floats,
    record: Ints,
    tail: int,
    ring: int,
    width: int,
    stride: int,
    taps: Floats,
    count: int,
    dilation: int,
) -> None:
    """Earlier tokens come from the rows above, or else from the context's ring of recent inputs."""
    for i in range(0, width, LANES):
        store(out + i, load(x + i) * load(taps + i))
    for tap in range(1, min(count, record[POSITION] // dilation + 1)):
        lag = tap * dilation
        if lag <= record[BEFORE]:
            earlier = x + -lag * stride
        else:
            earlier = floats_at(record[TAILS]) + tail + (record[POSITION] - lag) % ring * width
        for i in range(0, width, LANES):
            store(out + i, fma(load(earlier + i), load(taps + tap * width + i), load(out + i)))


@kernel
def remember(x: Floats, record: Ints, tail: int, ring: int, width: int) -> None:
    if record[AFTER] < ring:
        slot = floats_at(record[TAILS]) + tail + record[POSITION] % ring * width
        for i in range(0, width, LANES):
            store(slot + i, load(x + i))
