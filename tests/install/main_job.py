"""The main job, through the base package and each extra named on the command line. See `run`."""

import subprocess
import sys
from pathlib import Path

from needle_adapters import Embedder, MissingExtraError, Needle

REQUEST, ANSWER = "What is the weather in Paris?", "Sunny in Paris"


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"Sunny in {city}"


def langchain_core():
    from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings

    assert len(NeedleEmbeddings().embed_query(REQUEST)) == 384
    return get_weather(**ChatNeedle().bind_tools([get_weather]).invoke(REQUEST).tool_calls[0]["args"])


def langchain():
    from needle_adapters.langchain import ChatNeedle, NeedleRouterMiddleware  # noqa: I001
    from langchain.agents import create_agent

    agent = create_agent(ChatNeedle(), [get_weather], middleware=[NeedleRouterMiddleware()])
    return agent.invoke({"messages": REQUEST})["messages"][-1].text


def llamaindex():
    from needle_adapters.llamaindex import NeedleLLM  # noqa: I001
    from llama_index.core.tools import FunctionTool

    return str(NeedleLLM().predict_and_call([FunctionTool.from_defaults(get_weather)], REQUEST))


def torch():
    return Needle([get_weather], device="torch").run(REQUEST).text


assert Needle([get_weather]).run(REQUEST).text == ANSWER
assert Embedder().embed([REQUEST]).shape == (1, 384)
subprocess.run([Path(sys.executable).with_name("needle-adapters"), "check"], check=True, capture_output=True)
for job in (langchain_core, langchain, llamaindex, torch):
    try:
        outcome = job()
    except MissingExtraError as error:
        outcome = str(error)
    print(f"{job.__name__}: {outcome}")
    extra = job.__name__.removesuffix("_core")
    assert (ANSWER if job.__name__ in sys.argv else f'pip install ".[{extra}]"') in outcome
