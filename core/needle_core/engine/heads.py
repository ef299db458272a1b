"""Needle's probe heads, which pool every token's cells into a confidence or an embedding."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from needle_core.engine.native import library
from needle_core.engine.native.memory import aligned_copy, aligned_zeros
from needle_core.engine.networks.needle import NeedleNetwork
from needle_core.engine.runtime import Floats
from needle_core.engine.tensors import Tensor, as_floats


class Pool(NamedTuple):
    """Each probe's softmax over the tokens so far."""

    sums: Floats  # [levels, probes, width]
    totals: Floats  # [levels, probes, (peak score, mass)]


class ProbeHead:
    """Needle 3 probes each level apart and blends the results by learned queries. Needle 2 probes all levels as one."""

    def __init__(self, network: NeedleNetwork, tensors: Mapping[str, Tensor]) -> None:
        levels, width = network.layers + 1, network.width
        self._blends = network.generation == 3
        self._weights = weights = {name: as_floats(tensor) for name, tensor in tensors.items()}
        probes = weights["probes"].reshape(levels if self._blends else 1, -1, width) / np.float32(width**0.5)
        self._probes = aligned_copy(np.broadcast_to(probes, (levels, *probes.shape[1:])))
        self._pool = library.function("pool", 8)

    def add(self, pool: Pool | None, cells: Sequence[Floats]) -> Pool:
        """Return `pool` with the cells of more tokens, each a contiguous row. How they are split changes no bit."""
        shape = self._probes.shape
        if pool is None:
            pool = Pool(aligned_zeros(shape), np.full((*shape[:2], 2), (-np.inf, 0), np.float32))
        else:
            pool = Pool(aligned_copy(pool.sums), pool.totals.copy())
        addresses = np.array([row.ctypes.data for row in cells], np.int64)
        self._pool(*(array.ctypes.data for array in (*pool, self._probes, addresses)), len(cells), *shape)
        return pool

    def pooled(self, pool: Pool) -> Floats:
        peaks, masses = pool.totals[..., :1], pool.totals[..., 1:]
        if not self._blends:
            shares = np.exp(peaks - peaks.max(0))
            return np.ravel((pool.sums * shares).sum(0) / (masses * shares).sum(0))
        width, query = pool.sums.shape[-1], self._weights["query"]
        means = (pool.sums / masses).reshape(-1, width)
        gains = self._weights["gain"].ravel() / np.sqrt(np.einsum("md,md->m", means, means) / width + 1e-6)
        scores = np.einsum("qd,md->qm", query, means) * gains / width**0.5
        scores += self._weights["row_bias"].reshape(scores.shape)
        shares = np.exp(scores - scores.max(1, keepdims=True))
        return np.ravel(np.einsum("qm,md->qd", shares * gains / shares.sum(1, keepdims=True), means))

    def project(self, pool: Pool) -> Floats:
        return np.asarray(np.einsum("od,d->o", self._weights["proj"], self.pooled(pool)) + self._weights["bias"])

    def probability(self, pool: Pool) -> float:
        return 0.5 + 0.5 * float(np.tanh(self.project(pool)[0] / 2))
