"""What users have stored must keep its meaning. Never regenerate these fixtures: add new ones."""

from pathlib import Path

import numpy as np
import pytest

from needle_adapters import ModelError
from needle_core.engine.formats.checkpoint import read_quantized, write_quantized
from needle_core.engine.hub.store import locate
from needle_core.engine.runtime import Feed
from needle_core.models.embedder import Embedder
from needle_core.models.loading import load_model

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"


def test_a_quantised_folder_opens():
    model = load_model(FORMAT_1 / "llama")
    logits = model.runtime.extend([Feed(model.runtime.start(), model.vocabulary.encode("cabbage"))])[0]
    assert model.digest == "d99ec01c44140b947c6b1bd061082d30d62bbdfa5a0814e3f7a02f6db68ca1db"
    assert logits[0, :6] == pytest.approx([0.8, 1.38, 1.36, 0.37, 2.86, -0.62], abs=0.1)


@pytest.mark.parametrize("file", ["quantized.safetensors", "tokenizer.json", "config.json"])
def test_a_changed_folder_is_refused_but_its_line_ends_may_change(tmp_path, file):
    write_quantized(tmp_path, read_quantized(FORMAT_1 / "llama"))
    (tmp_path / "config.json").write_bytes((tmp_path / "config.json").read_bytes().replace(b"\n", b"\r\n"))
    assert locate(tmp_path).path == tmp_path
    data = (tmp_path / file).read_bytes()
    (tmp_path / file).write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    with pytest.raises(ModelError, match="damaged"):
        load_model(tmp_path)


def test_minilm_keeps_its_vector_space():
    (vector,) = Embedder().embed(["The quick brown fox jumps over the lazy dog."])
    assert vector @ np.loadtxt(FORMAT_1 / "minilm_vector.txt") > 0.999
