import pytest

from needle_core.loading import load_model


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
