"""Needle 3's shallower networks: each depth is a trained subset of the blocks."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from needle_core.engine.formats.cact import Archive
from needle_core.engine.tensors import Tensor
from needle_core.types.errors import InputError


def kept_layers(layers: int, depth: int) -> list[int]:
    """Keep both end blocks, then the middle of the widest gap, earliest first, until there are enough."""
    kept = [0, layers - 1]
    while len(kept) < depth:
        left, right = max(pairwise(kept), key=lambda gap: gap[1] - gap[0])
        kept = sorted([*kept, (left + right) // 2])
    return kept


def is_shallower(depth: int | None, generation: int, layers: int) -> bool:
    """Tell whether `depth` leaves layers out, and refuse one that the network cannot run at."""
    if depth in (None, layers):
        return False
    if generation != 3:
        raise InputError(f"Needle 2 runs only at its full depth of {layers}, not {depth}.")
    if not isinstance(depth, int) or not 2 <= depth <= layers:
        raise InputError(f"depth must be a whole number from 2 to {layers}, not {depth!r}.")
    return True


def at_depth(archive: Archive, depth: int | None) -> Archive:
    full = archive.network
    if depth is None or not is_shallower(depth, full.generation, full.layers):
        return archive
    kept = kept_layers(full.layers, depth)
    network = replace(
        full,
        layers=depth,
        global_layers=tuple(kept.index(layer) for layer in full.global_layers if layer in kept),
        engram_layers=tuple(kept.index(layer) for layer in full.engram_layers if layer in kept),
    )

    def weight(name: str) -> Tensor:
        if "." in name:
            group, layer, part = name.split(".")
            return archive.weights[f"{group}.{kept[int(layer)]}.{part}"]
        stacked = name.startswith(("a_", "b_", "phi_"))
        return _keep_rows(archive.weights[name], kept, full.layers) if stacked else archive.weights[name]

    cells = [0, *(layer + 1 for layer in kept)]
    heads = {
        name: head
        | {part: _keep_rows(head[part], cells, full.layers + 1) for part in ("probes", "gain")}
        | {"row_bias": head["row_bias"][:, cells]}
        for name, head in archive.heads.items()
    }
    return replace(archive, network=network, weights={name: weight(name) for name in network.shapes()}, heads=heads)


def _keep_rows(tensor: Tensor, kept: list[int], total: int) -> Tensor:
    """Treat the rows as `total` equal runs, and keep some."""
    return tensor[np.arange(tensor.shape[0]).reshape(total, -1)[kept].ravel()]
