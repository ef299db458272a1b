"""Each framework's agent and real OpenAI client, against a server on the loopback interface."""

import asyncio
from typing import NamedTuple

import openai
import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessageChunk, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from llama_index.core import PromptTemplate
from llama_index.core.agent.workflow import FunctionAgent
from pydantic import BaseModel

from needle_adapters.langchain import ChatNeedle, NeedleRouterMiddleware
from needle_adapters.llamaindex import NeedleLLM
from needle_core.agent.progress import MAX_STEPS
from tests.integrations.support import PAY, WEATHER, router
from tests.integrations.surfaces import CLOUD, LangChain, LlamaIndex

SYSTEM = "You work for a bank."


class Outcome(NamedTuple):
    text: str
    record: dict
    streamed: str


def langchain_sync(request, tools, **options):
    agent = create_agent(ChatNeedle(**options), tools, system_prompt=SYSTEM)
    events = list(agent.stream({"messages": request}, stream_mode=["messages", "values"]))
    answer = events[-1][1]["messages"][-1]
    chunks = [event[0] for mode, event in events if mode == "messages" and event[0].type != "tool"]
    return Outcome(answer.text, answer.response_metadata, repr([(each.text, each.tool_calls) for each in chunks]))


def langchain_async(request, tools, **options):
    async def run():
        agent = create_agent(ChatNeedle(**options), tools, system_prompt=SYSTEM)
        return [event async for event in agent.astream_events({"messages": request})]

    events = asyncio.run(run())
    answer = events[-1]["data"]["output"]["messages"][-1]
    chunks = [event["data"]["chunk"] for event in events if event["event"] == "on_chat_model_stream"]
    return Outcome(answer.text, answer.response_metadata, repr([(each.text, each.tool_calls) for each in chunks]))


def llamaindex(request, tools, **options):
    async def run():
        handler = FunctionAgent(tools=tools, llm=NeedleLLM(**options), system_prompt=SYSTEM).run(request)
        events = [event async for event in handler.stream_events()]
        return await handler, [(event.delta, event.tool_calls) for event in events if hasattr(event, "delta")]

    output, chunks = asyncio.run(run())
    return Outcome(str(output), output.raw, repr(chunks))


@pytest.fixture(
    params=[(langchain_sync, LangChain.client), (langchain_async, LangChain.client), (llamaindex, LlamaIndex.client)],
    ids=lambda pair: pair[0].__name__,
)
def ask(request, local, bank, cloud):
    run, client = request.param

    def ask(text, *replies, role="fallback", **options):
        cloud.replies += replies
        return run(text, bank.tools, **{"model": local, "router": router(), role: client(cloud), **options})

    return ask


def test_a_sound_call_stays_on_the_machine(ask, bank, cloud):
    assert ask("Pay Alice 50").record["answered_by"] == "local"
    assert ask("order me a pizza").text == "Sorry, I can't help with that."
    assert (bank.ran, cloud.requests) == ([PAY], [])


def test_a_doubtful_call_is_replaced_and_never_seen(ask, bank, cloud):
    outcome = ask("Pay the usual", [PAY], "All paid.")
    assert (bank.ran, outcome.text) == ([PAY], "All paid.")
    assert (outcome.record["answered_by"], outcome.record["model_name"]) == ("fallback", CLOUD)
    assert "Mallory" not in outcome.streamed + repr(cloud.requests) and outcome.streamed.count("All paid.") == 1
    first, second = cloud.requests
    assert [message["content"] for message in first["messages"]] == [SYSTEM, "Pay the usual"]
    assert [tool["function"]["name"] for tool in first["tools"]] == ["pay", "get_weather"]
    assert second["messages"][3]["tool_call_id"] == second["messages"][2]["tool_calls"][0]["id"]
    assert second["messages"][2].keys() <= {"role", "content", "tool_calls"}


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (("pay", {"recipient": "Alice", "amount": "fifty"}), {}),
        (("pay", '{"recipient": "Alice", "amount": 5'), {}),
        (("wire", {}), {}),
        (PAY, {"policy": lambda call: call.arguments.get("recipient") != "Alice"}),
        (PAY, {"always_confirm": {"pay"}}),
        (PAY, {"always_confirm": {"pay"}, "confirm": lambda decision: False}),
    ],
)
def test_the_fallback_passes_form_and_authorisation(ask, bank, call, options):
    outcome = ask("Pay the usual", [WEATHER, call], router=router(**options))
    assert (
        not bank.ran and outcome.record["decision"]["action"] != "execute" and "'get_weather'" not in outcome.streamed
    )


def test_the_fallbacks_failure_is_raised(ask, bank):
    with pytest.raises(openai.APIStatusError, match="The cloud is down"):
        ask("Pay the usual", 400)
    assert not bank.ran


def test_a_fallback_that_never_stops_is_stopped(ask, bank):
    assert "Stopped after" in ask("Pay the usual", *([("get_weather", {"city": str(n)})] for n in range(50))).text
    assert len(bank.ran) == MAX_STEPS


def test_answer_with_words_results_but_not_withheld_calls(ask, bank, cloud):
    outcome = ask("Weather in Paris?", "Lovely out.", role="answer_with")
    assert (outcome.text, outcome.record["answered_by"], bank.ran) == ("Lovely out.", "answer_with", [WEATHER])
    assert ask("Pay the usual", role="answer_with").record["answered_by"] == "local"
    (request,) = cloud.requests
    assert "tools" not in request and request["messages"][-1]["content"].endswith("It is sunny in Paris.")


class Person(BaseModel):
    name: str
    age: int


def test_doubtful_extraction_escalates(script, cloud):
    cloud.replies += [[("Person", {"name": "Anna", "age": 31})]] * 2
    model, text = script({"": [("person", {"name": "Anna", "age": 7})]}), "Anna was born in 1996."
    chat = ChatNeedle(model=model, fallback=LangChain.client(cloud), router=router(policy=lambda call: "deny"))
    llm = NeedleLLM(model=model, fallback=LlamaIndex.client(cloud))
    assert chat.with_structured_output(Person).invoke(text) == Person(name="Anna", age=31)
    assert llm.structured_predict(Person, PromptTemplate(text)) == Person(name="Anna", age=31)
    assert [request["tool_choice"] for request in cloud.requests] == ["required"] * 2


def test_an_image_goes_to_the_fallback_and_its_tokens_count_once(local, bank, cloud):
    cloud.replies.append("A cat.")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    model = ChatNeedle(model=local, fallback=LangChain.client(cloud)).bind_tools(bank.tools, parallel_tool_calls=False)
    with get_usage_metadata_callback() as usage:
        assert model.invoke([HumanMessage([image])]).text == "A cat."
    assert usage.usage_metadata[CLOUD]["total_tokens"] == 77
    assert cloud.requests[0]["messages"][0]["content"] == [image] and cloud.requests[0]["parallel_tool_calls"] is False


def test_the_fallbacks_call_waits_for_the_middleware(local, bank, cloud):
    cloud.replies += [[PAY], "All paid."]
    model = ChatNeedle(model=local, router=router(always_confirm={"pay"}), fallback=LangChain.client(cloud))
    agent = create_agent(model, bank.tools, middleware=[NeedleRouterMiddleware()], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    assert "__interrupt__" in agent.invoke({"messages": "Pay the usual"}, thread) and not bank.ran
    state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
    assert (bank.ran, state["messages"][-1].text) == ([PAY], "All paid.")


def test_a_fallbacks_call_that_was_cut_short_does_not_run(local, bank):
    class Cut(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    chunk = {"name": "pay", "args": '{"recipient": "Alice", "amount": 5', "id": "1", "index": 0}
    closed = AIMessageChunk("", tool_call_chunks=[chunk], response_metadata={"finish_reason": "length"})
    assert closed.tool_calls[0]["args"]["amount"] == 5
    model = ChatNeedle(local, router=router(), fallback=Cut(messages=iter([closed])))
    message = model.bind_tools(bank.tools).invoke("Pay the usual")
    assert not message.tool_calls and message.response_metadata["answered_by"] == "fallback"
