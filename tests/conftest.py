import os
from dataclasses import replace

import pytest

from needle_core.engine.formats.cact import write_archive
from needle_core.models.loading import load_model
from recipes.random_needle import NEEDLE2, NEEDLE3, piece_table, random_archive, toolset_lines, train_sentencepiece

# The real-model tests are of the model that every machine can have.
os.environ["NEEDLE_MODEL"] = "smollm2-tools"
# Otherwise torch spins, and crawls whenever the machine has other work.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

SMALL = {"vocab_size": 1024, "output_vocab_size": 1024, "width": 256, "engram_tables": 2, "engram_slots": 512}


@pytest.fixture(scope="session")
def sentencepiece_tokenizer():
    return train_sentencepiece(toolset_lines(), 1024)


@pytest.fixture(scope="session")
def small_archive(sentencepiece_tokenizer, tmp_path_factory):
    """Write a small Needle archive with random weights, and return its path."""
    networks = {
        3: replace(NEEDLE3, **SMALL, layers=6, heads=4, global_layers=(2, 5), engram_layers=(1, 5)),
        2: replace(NEEDLE2, **SMALL, layers=4, heads=4, kv_heads=2, engram_layers=(1, 3)),
    }

    def write(generation=3, bits=2, **changes):
        path = tmp_path_factory.mktemp("archive") / f"random{generation}.cact"
        network = replace(networks[generation], **changes)
        write_archive(path, random_archive(network, piece_table(sentencepiece_tokenizer), bits))
        return path

    return write


@pytest.fixture(scope="session")
def needle3_path(small_archive):
    return small_archive(3)


@pytest.fixture(scope="session")
def needle2_path(small_archive):
    return small_archive(2)


@pytest.fixture(scope="session")
def needle3(needle3_path):
    return load_model(needle3_path, threads=1)


@pytest.fixture(scope="session")
def needle2(needle2_path):
    return load_model(needle2_path, threads=1)


@pytest.fixture(scope="session")
def smollm2():
    return load_model("smollm2-tools", threads=1)


@pytest.fixture(scope="session")
def home_tools():
    def described(name, description, required, **properties):
        parameters = {"type": "object", "properties": properties, "required": required}
        return {"name": name, "description": description, "parameters": parameters}

    text, level = {"type": "string"}, {"type": "integer", "minimum": 0, "maximum": 100}
    return [
        described("dim_lights", "Set the brightness of a room's lights", ["room", "level"], room=text, level=level),
        described("lock_door", "Lock a door", ["door"], door={"enum": ["front", "garden"]}),
        described("get_weather", "Get the weather in a city", ["city"], city=text),
    ]
