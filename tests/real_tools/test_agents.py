"""Agents as the frameworks' own guides build them, with only the model swapped. The model is the real one."""

import runpy
import sys
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.tools import create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.tools import RetrieverTool
from llama_index.tools.mcp import McpToolSpec
from mcp import ClientSession, StdioServerParameters, stdio_client

from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings
from needle_adapters.llamaindex import NeedleEmbedding, NeedleLLM
from tests.integrations.surfaces import Direct, LangChain, LlamaIndex

SERVER = str(Path(__file__).with_name("notes_server.py"))
HOME = Path(__file__).parents[2] / "examples" / "smart_home.py"
SHELVES = {
    "bike_manual": (
        "Search the manual of the cargo bike: brakes, battery, gears and tyres.",
        ["Inflate the tyres to 3.5 bar.", "A full charge of the battery takes five hours."],
    ),
    "club_rules": (
        "Search the rules of the allotment club: fees, sheds, bonfires and visitors.",
        ["Bonfires are allowed only in November.", "The yearly fee is 45 pounds."],
    ),
    "recipes": (
        "Search the family's collection of recipes and baking notes.",
        ["Bake sourdough for 40 minutes.", "Pesto needs basil, pine nuts and parmesan."],
    ),
}
QUESTIONS = {
    "How long does the battery take to charge?": "five hours",
    "When am I allowed to have a bonfire?": "only in November",
    "what goes into pesto": "pine nuts",
}


@pytest.mark.parametrize("surface", [LangChain, LlamaIndex, Direct])
def test_a_weather_agent_looks_up_the_location_first(surface, smollm2):
    def get_weather_for_location(city: str) -> str:
        """Get the weather for a given city."""
        return f"It is sunny in {city}."

    def get_user_location() -> str:
        """Retrieve the location of the user."""
        return "Florida"

    tools = [get_weather_for_location, get_user_location]
    assert surface(smollm2, tools).say("what is the weather outside?").text.endswith("It is sunny in Florida.")
    assert surface(smollm2, tools).say("what is the weather in Lima?").text == "It is sunny in Lima."
    assert "sunny" not in surface(smollm2, tools).say("what is my location?").text


def test_langchain_retrieves_from_the_right_knowledge_base():
    tools = [
        create_retriever_tool(InMemoryVectorStore.from_texts(texts, NeedleEmbeddings()).as_retriever(k=1), name, about)
        for name, (about, texts) in SHELVES.items()
    ]
    agent = create_agent(ChatNeedle(), tools)
    for question, answer in QUESTIONS.items():
        assert answer in agent.invoke({"messages": question})["messages"][-1].text
    assert len(agent.invoke({"messages": "thanks, that is all"})["messages"]) == 2


async def test_llamaindex_retrieves_from_the_right_knowledge_base():
    def shelf(name, about, texts):
        index = VectorStoreIndex([Document(text=text) for text in texts], embed_model=NeedleEmbedding())
        return RetrieverTool.from_defaults(index.as_retriever(similarity_top_k=1), name=name, description=about)

    agent = FunctionAgent(tools=[shelf(name, *rest) for name, rest in SHELVES.items()], llm=NeedleLLM())
    for question, answer in QUESTIONS.items():
        assert answer in str(await agent.run(question))


async def converse_about_notes(say):
    assert "three eggs" in await say("Read the pancake recipe note")
    assert "1.5 bar" in await say("Read the third one")
    assert "Deleted" not in await say("Delete the packing list note")


async def test_langchain_uses_an_mcp_server():
    client = MultiServerMCPClient({"notes": {"transport": "stdio", "command": sys.executable, "args": [SERVER]}})
    async with client.session("notes") as session:
        agent, messages = create_agent(ChatNeedle(), await load_mcp_tools(session)), []

        async def say(request):
            messages[:] = (await agent.ainvoke({"messages": [*messages, request]}))["messages"]
            return messages[-1].text

        await converse_about_notes(say)


async def test_llamaindex_uses_an_mcp_server():
    server = StdioServerParameters(command=sys.executable, args=[SERVER])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        agent = FunctionAgent(tools=await McpToolSpec(session).to_tool_list_async(), llm=NeedleLLM())
        memory = ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split)

        async def say(request):
            return str(await agent.run(request, memory=memory))

        await converse_about_notes(say)


@pytest.fixture(scope="module")
def home():
    example = runpy.run_path(str(HOME))
    assert example["SYSTEM"].count("- names:") == 25

    def done(request):
        agent = create_agent(ChatNeedle(), example["TOOLS"], system_prompt=example["SYSTEM"])
        return [each.text for each in agent.invoke({"messages": request})["messages"] if each.type == "tool"]

    return done


@pytest.mark.parametrize(
    ("request_", "done"),
    [
        ("Turn off the kitchen lights", ["Turned off: Counter Lights, Pantry Light."]),
        ("dim the bedside lamp to 10", ["Set to 10%: Bedside Lamp."]),
        ("Set the thermostat to 21 degrees", ["Set to 21 degrees: Thermostat."]),
        ("Turn on the coffee machine", ["Turned on: Coffee Machine."]),
        ("turn on the reading lamp", ["Turned on: Floor Lamp."]),
        ("close the blackout curtains", ["Turned off: Blackout Curtains."]),
        ("Turn on the lamp", []),
        ("Turn on the garage light", []),
        ("Don't turn off the pond pump", []),
    ],
)
def test_a_home_of_25_devices(home, request_, done):
    assert home(request_) == done
