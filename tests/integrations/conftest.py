from functools import partial

import pytest

from needle_core.models.loading import load_model
from tests.integrations.support import INVENTED, PAY, WEATHER, Bank, Cloud, scripted


@pytest.fixture
def script(needle3_path):
    return partial(scripted, load_model(needle3_path, threads=1))


@pytest.fixture
def local(script):
    """Right about the weather and about Alice, and inventive about "the usual"."""
    return script({"and pay": [WEATHER, PAY], "Alice": [PAY], "Paris": [WEATHER], "the usual": [INVENTED]})


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def cloud():
    with Cloud() as server:
        yield server
        server.shutdown()
