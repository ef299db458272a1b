import re
import runpy
from pathlib import Path

import pytest

from tests.integrations.support import REAL

EXAMPLES = Path(__file__).parents[2] / "examples"
EXPECTED = {
    "local_agent": ["It is sunny in Paris.", "A 15-minute timer is running.", "pizza\nSorry"],
    "llamaindex_retrieval": ["28 days of paid holiday", "choose Forgot password"],
    "cloud_escalation": [f"It is sunny in Paris.\n[local: {REAL}]", "A haiku.\n[fallback: gpt-4.1-mini]"],
    "confirmation": ["Sent 50 to Alice."],
    "invoice_extraction": ["vendor='Acme Corp', total=1200.0, due_date=datetime.date(2027, 10, 30)", "not be filled"],
    "mcp_tools": ["Order 4172 is out for delivery."],
}


@pytest.fixture
def run(monkeypatch, capfd, cloud):
    cloud.replies.append("A haiku.")
    for name, value in {"NEEDLE_MODEL": REAL, "OPENAI_BASE_URL": cloud.url, "OPENAI_API_KEY": "unused"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("OPENAI_API_BASE", raising=False)
    monkeypatch.setattr("builtins.input", lambda prompt: "y")

    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capfd.readouterr().out

    return run


@pytest.mark.parametrize("name", EXPECTED)
def test_example(run, name):
    output = run(name)
    assert all(text in output for text in EXPECTED[name]), output


def test_demo(run):
    output = run("demo")
    assert re.findall(r"^  (\w+\(.*\))$", output, re.MULTILINE) == [
        "set_lights(room='kitchen', state='on')",
        "set_thermostat(degrees=21)",
        "get_weather(city='Lisbon')",
        "set_lights(room='bedroom', state='off')",
        "set_timer(minutes=10)",
    ], output
    assert len(re.findall(rf"\[{REAL}, \w+, confidence \d\.\d\d, \d+ ms", output)) == output.count("\n> ")
