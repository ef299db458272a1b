"""Check and time `device="cuda"` against the native kernels: python -m benchmarks.gpu [ARCHIVE]."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import median_of
from needle_core.engine.formats.cact import write_archive
from needle_core.engine.runtime import Feed, Runtime
from needle_core.models.loading import load_model
from recipes.random_needle import NEEDLE3, piece_table, random_archive, toolset_lines, train_sentencepiece

TOKENS = np.random.default_rng(0).integers(300, 1000, 600).tolist()


def measure(runtime: Runtime) -> tuple[np.ndarray, str]:
    def prefill(copies: int) -> float:
        return median_of(lambda: runtime.extend([Feed(runtime.start(300), TOKENS) for _ in range(copies)]), 2)

    context = runtime.start(300)
    logits = runtime.extend([Feed(context, TOKENS, len(TOKENS))])[0]
    step = median_of(lambda: runtime.extend([Feed(context, [400])]), 5)
    return logits, f"600 tokens {prefill(1):.0f} ms, 8 x 600 {prefill(8):.0f} ms, the next token {step:.1f} ms"


def main(model: str | Path) -> None:
    native, native_times = measure(load_model(model).runtime)
    cuda, cuda_times = measure(load_model(model, device="cuda").runtime)
    print(f"native: {native_times}\n{torch.cuda.get_device_name()}: {cuda_times}")
    print(f"The same next token at {np.mean(native.argmax(1) == cuda.argmax(1)):.1%} of positions.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "random.cact")
        write_archive(path, random_archive(NEEDLE3, piece_table(train_sentencepiece(toolset_lines(), 1024))))
        main(sys.argv[1] if sys.argv[1:] else path)
