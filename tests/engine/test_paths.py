"""Every set of instructions that this processor has computes the same thing. Each runs in a process of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest

from needle_core.engine.native.cpu import available_paths, host_cpu
from needle_core.engine.runtime import Feed
from needle_core.models.embedder import Embedder
from needle_core.models.loading import load_model
from needle_core.types.errors import InputError


def outputs(archive):
    """Between them, these use each bit width, packed and unpacked, in tiles of every height."""
    runtime = load_model(archive, threads=1).runtime
    context, counts = runtime.start(10), (41, 1, 2, 3, 4, 5, 6, 17)
    logits = [runtime.extend([Feed(context, range(300, 300 + count), count)])[0] for count in counts]
    return np.concatenate(logits), Embedder().embed(["lock the door " * 14, "Où est la gare?"])


@pytest.mark.parametrize("path", [path for path in available_paths() if path != host_cpu().path])
def test_each_path_agrees(path, needle3_path, tmp_path):
    command = [sys.executable, __file__, needle3_path, tmp_path / "outputs.npz"]
    ran = subprocess.run(command, env=os.environ | {"NEEDLE_CPU": path}, stdout=subprocess.PIPE, text=True, check=True)
    assert ran.stdout.strip() == path
    for found, expected in zip(np.load(command[-1]).values(), outputs(needle3_path), strict=True):
        if "portable" in (path, host_cpu().path):  # It may round a product before adding it.
            cosines = (found * expected).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)
            assert cosines.min() > 0.998
        else:
            assert np.array_equal(found, expected)


def test_a_path_that_the_processor_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("NEEDLE_CPU", "avx2" if "neon" in available_paths() else "neon")
    with pytest.raises(InputError, match=r"NEEDLE_CPU must be auto or one of .*portable"):
        host_cpu.__wrapped__()


if __name__ == "__main__":
    np.savez(sys.argv[2], *outputs(sys.argv[1]))
    print(host_cpu().path)
