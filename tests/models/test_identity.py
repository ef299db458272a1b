from pathlib import Path

import pytest

from needle_adapters import InputError
from needle_core.engine.hub import downloads
from needle_core.models.families import NEEDLE3
from needle_core.models.loading import identify, load_model

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format1"


@pytest.mark.parametrize(
    ("model", "depth"),
    [("smollm2-tools", None), (FORMAT_1 / "llama", None), *((FORMAT_1 / "tiny_needle.cact", n) for n in (None, 2, 3))],
)
def test_a_model_is_identified_as_it_loads(model, depth):
    assert vars(identify(model, depth)).items() <= vars(load_model(model, depth=depth, threads=1)).items()


def test_the_published_needle_is_identified_without_its_file(monkeypatch):
    monkeypatch.delattr(downloads, "fetch_archive")
    full, shallow = identify("needle3", 20), identify("needle3", 8)
    assert (full.name, full.digest, full.family) == ("needle3", downloads.PINS["needle3"].sha256, NEEDLE3)
    assert shallow.name == "needle3@8" and shallow.digest != full.digest
    with pytest.raises(InputError, match="full depth"):
        identify("needle2", 8)
