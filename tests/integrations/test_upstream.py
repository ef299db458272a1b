"""What each `upstream.py` assumes of its framework. A failure here means that a release has changed it."""

import inspect
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import LLMToolSelectorMiddleware
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import StructuredTool, create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_mcp_adapters.tools import load_mcp_tools
from llama_index.core import SummaryIndex
from llama_index.core.agent.utils import messages_to_xml_format
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.agent.workflow.prompts import DEFAULT_STATE_PROMPT
from llama_index.core.llms import ChatMessage
from llama_index.core.program.function_program import get_function_tool
from llama_index.core.query_engine import CustomQueryEngine, RouterQueryEngine
from llama_index.core.selectors import PydanticSingleSelector
from llama_index.core.tools import FunctionTool, QueryEngineTool, RetrieverTool
from llama_index.core.workflow import Context
from llama_index.tools.mcp import McpToolSpec
from mcp.server.fastmcp import FastMCP
from mcp.shared.memory import create_connected_server_and_client_session
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations
from pydantic import BaseModel

from needle_adapters import InputError, tool
from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings
from needle_adapters.llamaindex import NeedleLLM, NeedleSelector
from needle_core.agent.waits import arun
from needle_core.tools.definitions import as_tool
from needle_langchain import upstream as langchain
from needle_langchain.conversion import tool_spec
from needle_llamaindex import upstream as llamaindex
from needle_llamaindex.conversion import read_messages
from needle_llamaindex.tools import fetch_mcp_hints, read_tools
from tests.integrations.support import REAL, WEATHER, router

TOPICS = ["Recipes and cooking advice", "Train timetables and ticket prices", "Football scores and fixtures"]


class Named(CustomQueryEngine):
    name: str

    def custom_query(self, query_str):
        return self.name


class Person(BaseModel):
    name: str


@pytest.fixture
def server(bank):
    server = FastMCP("bank", log_level="CRITICAL")
    server.tool(annotations=ToolAnnotations(destructiveHint=True))(bank.pay)
    server.tool(annotations=ToolAnnotations(readOnlyHint=True))(bank.get_weather)

    @server.tool(annotations=ToolAnnotations(title="Nothing is stated"))
    def find_city(person: str) -> dict:
        """Find the city that a person lives in."""
        return {"Alice": {"city": "Paris"}}[person]

    return lambda: create_connected_server_and_client_session(server)


def test_langchain_still_caches_through_the_methods_that_we_override():
    source = inspect.getsource(BaseChatModel)
    assert "self._generate_with_cache(" in source and "self._agenerate_with_cache(" in source


def test_langchain_still_lists_its_handler_variables():
    with get_usage_metadata_callback() as handler:
        assert handler in [variable.get(None) for variable in langchain.handler_variables()]


def test_langchain_still_passes_a_response_format_as_a_tool_without_a_function(script, bank, monkeypatch):
    bound, bind = [], ChatNeedle.bind_tools
    monkeypatch.setattr(ChatNeedle, "bind_tools", lambda self, tools, **rest: bound.extend(tools) or bind(self, tools))
    create_agent(ChatNeedle(script({})), [bank.pay], response_format=Person).invoke({"messages": "Hello"})
    assert list(map(langchain.is_response_format, bound)) == [False, True]


def test_the_chat_model_needs_neither_those_names_nor_langchain_itself():
    program = """
import sys
sys.modules.update(dict.fromkeys(["langchain", "langgraph", "transformers"]))
from langchain_core.tracers import context
del context._configure_hooks
from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings
ChatNeedle().bind_tools([{"name": "ping"}]), NeedleEmbeddings()
from needle_adapters.langchain import NeedleRouterMiddleware
"""
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "line 8" in errors and "MissingExtraError: This needs the langchain extra" in errors, errors


def test_llamaindex_still_writes_the_templates_that_we_unwrap():
    wrapped = DEFAULT_STATE_PROMPT.format(state={"city": "Paris"}, msg="Weather?")
    assert llamaindex.without_state(wrapped) == ("Weather?", "{'city': 'Paris'}")
    said = [("user", "Old"), ("user", "Weather?"), ("assistant", "Sunny.")]
    transcript = messages_to_xml_format([ChatMessage(role=role, content=text) for role, text in said])
    assert read_messages(transcript if isinstance(transcript, list) else [transcript])[-1].text == "Weather?\nSunny."


async def test_llamaindex_still_builds_the_tools_that_we_recognise(bank):
    output, plain = get_function_tool(Person), FunctionTool.from_defaults(bank.pay)
    assert [llamaindex.is_output(each) for each in (output, plain)] == [True, False]
    assert [llamaindex.has_derived_schema(each) for each in (output, plain)] == [False, True]
    agents = [FunctionAgent(name=name, description=f"It's {name}.", llm=NeedleLLM()) for name in "AB"]
    tools = await AgentWorkflow(agents, root_agent="A").get_tools("A")
    assert llamaindex.reachable_agents(tools) == {"B": "It's B."}
    assert hasattr(Context, "get_step_context"), "Failed calls and confirm_by_event need the running workflow."


async def test_both_mcp_adapters_give_each_tools_effect(server):
    async with server() as session:
        theirs = await McpToolSpec(session).to_tool_list_async()
        await arun(fetch_mcp_hints(theirs))
        both = read_tools(theirs), [as_tool(tool_spec(each)) for each in await load_mcp_tools(session)]
    assert [[each.effect for each in tools] for tools in both] == [["destroys", "reads", "acts"]] * 2


def test_langchains_own_mcp_adapter_nests_the_hints(bank):
    metadata = {"mcp": {"tool": {"annotations": {"destructive_hint": True}}}}
    assert as_tool(tool_spec(StructuredTool.from_function(bank.pay, metadata=metadata))).effect == "destroys"


async def test_a_llamaindex_agent_reads_mcp_results_and_holds_destructive_calls(server, script, bank):
    answers = {name: [("find_city", {"person": name})] for name in ("Alice", "Bob")}
    model = script({"Pay": [("pay", {"recipient": "Ann", "amount": 5})], **answers}, {"sunny": [], "": [WEATHER]})
    llm = NeedleLLM(model, router=router())
    async with server() as session:
        tools = await McpToolSpec(session).to_tool_list_async()
        agent, chain = FunctionAgent(tools=tools, llm=llm), "Find the city of {}, then get the weather there"
        assert "needs approval" in str(await agent.run("Pay Ann 5"))
        assert str(await agent.run(chain.format("Alice"))) == '{"city": "Paris"}\nIt is sunny in Paris.'
        assert str(await agent.run(chain.format("Bob"))).startswith("find_city failed: Error executing tool")
        assert (await llm.apredict_and_call(tools, "Find the city of Alice")).response.startswith("{")
    assert bank.ran == [WEATHER]


@pytest.mark.parametrize("text", ['it\'s "so"\n\\ é', "x', text='y') isError=True", ""])
@pytest.mark.parametrize("failed", [False, True])
def test_an_mcp_results_repr_reads_back(text, failed):
    content = [TextContent(type="text", text=text), ImageContent(type="image", data="AA==", mimeType="image/png")]
    result = CallToolResult(content=content, structuredContent={"result": text}, isError=failed)
    assert llamaindex.read_mcp_result(str(result)) == (f"{text}\n[image]", failed)
    assert llamaindex.read_mcp_result(str(CallToolResult(content=[], structuredContent={"a": 1})))[0] == "{'a': 1}"


def test_retrievers_and_query_engines_only_read():
    retriever = InMemoryVectorStore(NeedleEmbeddings()).as_retriever()
    ours = [create_retriever_tool(retriever, "docs", "Docs."), retriever.as_tool(name="docs", description="Docs.")]
    theirs = [
        RetrieverTool.from_defaults(SummaryIndex([]).as_retriever()),
        QueryEngineTool.from_defaults(Named(name="")),
    ]
    assert [each.effect for each in (*map(as_tool, map(tool_spec, ours)), *read_tools(theirs))] == ["reads"] * 4


def test_what_a_decorator_declares_survives_both_frameworks():
    async def dim(level: int) -> str:
        """Dim the lights."""

    level = {"type": "integer", "minimum": 0, "maximum": 100}
    dim._cactus_tool = {"name": "dim", "parameters": {"properties": {"level": level}}, "triggers": ["dim"]}
    for each in (
        as_tool(tool_spec(StructuredTool.from_function(coroutine=dim))),
        *read_tools([FunctionTool.from_defaults(dim)]),
    ):
        assert (each.parameters["properties"]["level"], each.triggers) == (level, ("dim",))


def test_langchains_tool_selector_gets_the_right_tool(local, bank):
    @tool
    def set_timer(minutes: int) -> str:
        """Start a countdown timer."""

    for tools in ([set_timer, *bank.tools], [bank.get_weather]):
        middleware = [LLMToolSelectorMiddleware(max_tools=1)]
        agent = create_agent(ChatNeedle(local, router=router()), tools, middleware=middleware)
        assert agent.invoke({"messages": "What is the weather in Paris?"})["messages"][-1].text.endswith("in Paris.")


@pytest.mark.parametrize("several", [False, True])
async def test_llamaindexs_own_selectors_get_the_right_choice(several):
    engines = [QueryEngineTool.from_defaults(Named(name=topic), description=topic) for topic in TOPICS]
    engine = RouterQueryEngine.from_defaults(engines, llm=NeedleLLM(REAL), select_multi=several)
    assert str(engine.query("How long do I cook rice?")) == TOPICS[0]
    assert str(await engine.aquery("When's the next train\nto Leeds?")) == TOPICS[1]


def test_a_selectors_own_prompt_is_refused():
    selector = PydanticSingleSelector.from_defaults(
        llm=NeedleLLM(REAL), prompt_template_str="{context_list} {query_str}"
    )
    with pytest.raises(InputError, match="NeedleSelector"):
        selector.select(TOPICS, "How long do I cook rice?")


def test_the_selector_gives_scores_several_choices_or_none():
    both = NeedleSelector(REAL, max_outputs=2).select(TOPICS, "Who won the football, and when is the next train?")
    assert sorted(both.inds) == [1, 2] and 1 > both.selections[0].score > both.selections[1].score > 0
    unrelated = "Explain quantum entanglement"
    assert len(NeedleSelector(REAL).select(TOPICS, unrelated).inds) == 1
    assert NeedleSelector(REAL, allow_none=True).select(TOPICS, unrelated).inds == []


@pytest.mark.parametrize(
    ("query", "right"),
    [
        ("Not train timetables or ticket prices, football", [2]),
        ("anything but trains", [0, 2]),
        ("Why is my train not running?", [1]),
        ("A train other than the express train", [1]),
    ],
)
def test_the_selector_leaves_out_a_topic_that_is_set_aside(query, right):
    assert NeedleSelector(REAL).select(TOPICS, query).ind in right
