"""Record this machine's outputs, or compare an emulated Arm CPU's with them. See `run`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from llvmlite import binding

from needle_core.engine.formats.cact import write_archive
from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.runtime import Feed
from needle_core.models.embedder import Embedder
from needle_core.models.loading import load_model


def outputs(archive):
    runtime, tokens = load_model(archive).runtime, list(range(300, 360))
    whole = runtime.extend([Feed(runtime.start(10), tokens, len(tokens))])[0]
    context = runtime.start(10)
    assert np.array_equal(whole, np.concatenate([runtime.extend([Feed(context, [token])])[0] for token in tokens]))
    return {"logits": whole, "vectors": Embedder().embed(["Lock the front door.", "Où est la gare?"])}


def record(folder):
    from recipes.random_needle import NEEDLE3, piece_table, random_archive, toolset_lines, train_sentencepiece

    network = replace(NEEDLE3, layers=4, global_layers=(), engram_layers=(3,), engram_slots=512, window=20)
    write_archive(
        folder / "random.cact", random_archive(network, piece_table(train_sentencepiece(toolset_lines(), 1024)))
    )
    np.savez(folder / "expected", **outputs(folder / "random.cact"))


def compare(cpu, folder):
    # Under qemu-user, LLVM would read the real machine's /proc/cpuinfo.
    binding.get_host_cpu_features = lambda: binding.FeatureMap(neon=True, dotprod=cpu == "cortex-a76")
    expected = np.load(folder / "expected.npz")
    for name, found in outputs(folder / "random.cact").items():
        norms = np.linalg.norm(found, axis=1) * np.linalg.norm(expected[name], axis=1)
        cosines = (found * expected[name]).sum(1) / norms
        print(f"{cpu}, {host_cpu().path}, {name}: least cosine {cosines.min():.6f}")
        assert cosines.min() > 0.999


if __name__ == "__main__":
    mode, folder = sys.argv[1], Path(sys.argv[2])
    record(folder) if mode == "record" else compare(mode, folder)
