"""Each framework's classes, in a process where the other framework cannot be imported."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
sys.modules.update(dict.fromkeys({hidden!r}))
from needle_adapters import MissingExtraError
try:
    import needle_adapters.{missing}
except MissingExtraError as error:
    print(error)

def get_weather(city: str) -> str:
    "Get the current weather in a city."
    return "Sunny in " + city
{usage}
assert "torch" not in sys.modules
"""
LANGCHAIN = """
from langchain.agents import create_agent
from needle_adapters.langchain import ChatNeedle
agent = create_agent(ChatNeedle(model="smollm2-tools"), [get_weather])
print(agent.invoke({"messages": "What is the weather in Paris?"})["messages"][-1].text)
"""
LLAMAINDEX = """
from llama_index.core.tools import FunctionTool
from needle_adapters.llamaindex import NeedleLLM
llm = NeedleLLM(model="smollm2-tools")
print(llm.predict_and_call([FunctionTool.from_defaults(get_weather)], "What is the weather in Paris?"))
"""


@pytest.mark.parametrize(
    ("missing", "hidden", "usage"),
    [
        ("llamaindex", ["llama_index", "workflows", "transformers"], LANGCHAIN),
        ("langchain", ["langchain", "langchain_core", "langgraph", "transformers"], LLAMAINDEX),
    ],
    ids=["langchain", "llamaindex"],
)
def test_one_framework_works_and_the_other_names_its_extra(missing, hidden, usage):
    program = PROGRAM.format(missing=missing, hidden=hidden, usage=usage)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert f"[{missing}]" in done.stdout and "pip install" in done.stdout and "Sunny in Paris" in done.stdout
