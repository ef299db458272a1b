import json
import pickle
from typing import Annotated

import pytest
from llama_index.core import Document, PromptTemplate, StorageContext, VectorStoreIndex, load_index_from_storage
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.query_engine import CustomQueryEngine, RouterQueryEngine
from llama_index.core.tools import FunctionTool, QueryEngineTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent, JsonPickleSerializer
from pydantic import BaseModel, Field

from needle_adapters import Embedder, ExtractionError, InputError, Router
from needle_adapters.llamaindex import NeedleEmbedding, NeedleLLM, NeedleSelector
from needle_llamaindex.conversion import read_messages
from needle_llamaindex.tools import read_tools
from tests.integrations.support import PAY, REAL, WEATHER, router

SMALLER = {"recipient": "Alice", "amount": 40}


class Person(BaseModel):
    name: str
    age: int


def wrapped(bank):
    return [FunctionTool.from_defaults(tool) for tool in bank.tools]


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_conversation_on_the_real_model(bank, streaming):
    agent = FunctionAgent(tools=bank.tools, llm=NeedleLLM(REAL), streaming=streaming)
    memory = ChatMemoryBuffer.from_defaults()
    weather = await agent.run("What is the weather in Paris?", memory=memory)
    pizza = await agent.run("order me a pizza", memory=memory)
    assert (str(weather), bank.ran) == ("It is sunny in Paris.", [WEATHER])
    assert str(pizza).startswith("Sorry") and pizza.raw["model_name"] == REAL


async def test_every_way_of_calling_agrees(local, bank):
    llm, request = NeedleLLM(local, router=router()), "Get the weather in Paris and pay Alice 50"
    options = {"tools": wrapped(bank), "user_msg": request, "allow_parallel_tool_calls": True}
    responses = [
        llm.chat_with_tools(**options),
        *llm.stream_chat_with_tools(**options),
        await llm.achat_with_tools(**options),
        *[response async for response in await llm.astream_chat_with_tools(**options)],
    ]
    for response in responses:
        selections = llm.get_tool_calls_from_response(response)
        assert [(each.tool_name, each.tool_kwargs) for each in selections] == [WEATHER, PAY]
        assert response.raw == response.message.additional_kwargs["needle"] == responses[0].raw
    texts = [llm.complete("Hi"), *llm.stream_complete("Hi"), await llm.acomplete("Hi")]
    texts += [each async for each in await llm.astream_complete("Hi")]
    assert len(texts) == 4 and all("only calls tools" in each.text for each in texts)


def test_predict_and_call(local, bank):
    llm, history = NeedleLLM(local, router=router()), []
    assert llm.predict_and_call(wrapped(bank), "Pay Alice 50", history).response == "Paid 50 to Alice."
    with pytest.raises(ValueError, match="Mallory"):
        llm.predict_and_call(wrapped(bank), "Pay the usual", tool_required=True)
    quiet = llm.predict_and_call(wrapped(bank), "Pay Alice 50", tool_choice="none", error_on_no_tool_call=False)
    assert "only calls tools" in quiet.response and (bank.ran, history) == ([PAY], [])


async def test_structured_prediction_on_the_real_model():
    llm, text, anna = NeedleLLM(REAL), "Her name is Anna and her age is 31.", Person(name="Anna", age=31)
    prompt = PromptTemplate("{text}")
    assert llm.structured_predict(Person, prompt, text=text) == anna
    assert await llm.astructured_predict(Person, prompt, text=text) == anna
    assert list(llm.stream_structured_predict(Person, prompt, text=text)) == [anna]
    assert llm.as_structured_llm(Person).complete(text).raw == anna


def test_failed_extraction_raises_when_streamed_too(script):
    llm, prompt = NeedleLLM(script({"Anna": [("person", {"name": "Anna", "age": 31})]})), PromptTemplate("Anna called.")
    with pytest.raises(ExtractionError, match="age"):
        llm.structured_predict(Person, prompt)
    with pytest.raises(ExtractionError, match="age"):
        list(llm.stream_structured_predict(Person, prompt))


async def test_an_agents_output_class_is_read_from_the_results(script, bank):
    class Forecast(BaseModel):
        city: str
        sky: str

    forecast = {"city": "Paris", "sky": "sunny"}
    model = script({"<message>": [], "sunny": [("forecast", forecast)], "Paris": [WEATHER]})
    agent = FunctionAgent(tools=bank.tools, llm=NeedleLLM(model, router=router()), output_cls=Forecast)
    assert (await agent.run("Weather in Paris?")).structured_response == forecast


async def test_state_is_fact_and_not_request(script, bank):
    llm = NeedleLLM(script({"Current state": [], "my city": [WEATHER]}), router=router())
    await FunctionAgent(tools=bank.tools, llm=llm, initial_state={"city": "Paris"}).run("Weather in my city?")
    assert bank.ran == [WEATHER]


async def test_a_dict_result_is_evidence_for_the_next_call(script, bank):
    def find_city(person: str) -> dict:
        """Find the city that a person lives in."""
        return {"city": "Paris", "known": True}

    model = script({"Alice": [("find_city", {"person": "Alice"})]}, after_results={"": [WEATHER]})
    agent = FunctionAgent(tools=[find_city, bank.get_weather], llm=NeedleLLM(model, router=router()))
    await agent.run("Find the city of Alice, then get the weather there")
    assert bank.ran == [WEATHER]


def team(llm, bank):
    agents = [
        FunctionAgent(name="Bank", description="Pays money to people.", tools=[bank.pay], llm=llm),
        FunctionAgent(name="Weather", description="Gets the weather in a city.", tools=[bank.get_weather], llm=llm),
    ]
    return AgentWorkflow(agents, root_agent="Bank")


async def test_handoff_on_the_real_model(bank):
    output = await team(NeedleLLM(REAL), bank).run("What is the weather in Paris?")
    assert (str(output), output.current_agent_name, bank.ran) == ("It is sunny in Paris.", "Weather", [WEATHER])


async def test_a_triage_agent_hands_off_requests_that_hold_values(bank):
    llm = NeedleLLM(REAL, router=router())
    triage = FunctionAgent(name="Triage", description="Routes requests.", llm=llm)
    workflow = AgentWorkflow([triage, *team(llm, bank).agents.values()], root_agent="Triage")
    assert str(await workflow.run("Pay 50 to Alice")) == "Paid 50 to Alice."
    assert str(await workflow.run("translate hello to French")).startswith("Sorry") and bank.ran == [PAY]


async def test_agents_do_not_pass_a_request_back_and_forth(local, bank, monkeypatch):
    monkeypatch.setattr("needle_core.agent.step.choose_agent", lambda pipeline, request, agents, *_: agents[0][0])
    output = await team(NeedleLLM(local, router=router()), bank).run("order me a pizza")
    assert str(output).startswith("Sorry") and [call.tool_name for call in output.tool_calls] == ["handoff"] * 2


@pytest.mark.parametrize(
    ("response", "ran"),
    [
        ("Yes", [PAY]),
        (True, [PAY]),
        ("yes, but not yet", []),
        ([{"name": "pay", "arguments": SMALLER}], [("pay", SMALLER)]),
        ([{"name": "pay", "arguments": {"amount": 40}}], []),
    ],
)
async def test_confirmation_by_event(script, bank, response, ran):
    model = script({"Alice": [PAY]}, after_results={"": [PAY]})
    llm = NeedleLLM(model, router=router(always_confirm={"pay"}), confirm_by_event=True)
    handler, asked = FunctionAgent(tools=bank.tools, llm=llm).run("Pay Alice 50"), []
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            asked.append(event.calls)
            assert not bank.ran
            handler.ctx.send_event(HumanResponseEvent(response=True, confirmation_id="another question"))
            handler.ctx.send_event(HumanResponseEvent(response=response, confirmation_id=event.confirmation_id))
    assert str(await handler).startswith("Paid") == bool(ran)
    assert (bank.ran, asked) == (ran, [[{"name": "pay", "arguments": PAY[1]}]])


async def test_the_call_shown_runs_after_the_context_is_restored(local, script, bank):
    def agent_on(model):
        llm = NeedleLLM(model, router=router(always_confirm={"pay"}), confirm_by_event=True)
        return FunctionAgent(tools=bank.tools, llm=llm)

    serializer = JsonPickleSerializer()  # LlamaIndex's JSON one drops its own memory under pydantic 2.14.
    handler = agent_on(local).run("Pay Alice 50", memory=ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split))
    question = await anext(event async for event in handler.stream_events() if isinstance(event, InputRequiredEvent))
    stored = json.dumps(handler.ctx.to_dict(serializer))
    await handler.cancel_run()
    agent = agent_on(script({"Alice": [("pay", SMALLER)]}))
    handler = agent.run(ctx=Context.from_dict(agent, json.loads(stored), serializer))
    handler.ctx.send_event(HumanResponseEvent(response="yes", confirmation_id=question.confirmation_id))
    assert (str(await handler), bank.ran) == ("Paid 50 to Alice.", [PAY])


async def test_confirmation_by_async_hook(local, bank):
    async def confirm(decision):
        return decision.calls[0].name == "pay"

    llm = NeedleLLM(local, router=router(always_confirm=wrapped(bank), confirm=confirm))
    for request in ["Pay Alice 50", "Weather in Paris?"]:
        await FunctionAgent(tools=bank.tools, llm=llm).run(request)
    assert bank.ran == [PAY]


def test_descriptions_lose_the_signature_and_keep_argument_notes():
    def book(guests: int = 2) -> str:
        """Book a table.

        Args:
            guests: How many people.
        """

    (tool,) = read_tools([FunctionTool.from_defaults(book)])
    assert (tool.description, tool.parameters["properties"]["guests"]["description"]) == (
        "Book a table.",
        "How many people.",
    )


def test_declared_bounds_survive_and_the_context_stays_hidden():
    async def set_timer(ctx: Context, minutes: Annotated[int, Field(ge=1, le=120)], owner: str, label: str = Field("")):
        """Start a timer."""

    (tool,) = read_tools([FunctionTool.from_defaults(set_timer, partial_params={"owner": "me"})])
    assert tool.parameters["properties"] == {
        "minutes": {"type": "integer", "minimum": 1, "maximum": 120},
        "label": {"type": "string", "default": ""},
    }
    assert tool.parameters["required"] == ["minutes"]


def test_history_from_another_llm_may_hold_arguments_as_text():
    block = {"block_type": "tool_call", "tool_call_id": "1", "tool_name": "pay", "tool_kwargs": json.dumps(PAY[1])}
    assert read_messages([ChatMessage(role="assistant", blocks=[block])])[0].calls["1"].arguments == PAY[1]


def test_options_are_never_dropped():
    with pytest.raises(InputError, match="routr"):
        NeedleLLM(routr=Router())
    with pytest.raises(InputError, match="not both"):
        NeedleLLM(router=Router(confirm=bool), confirm_by_event=True)
    with pytest.raises(InputError, match="normalise"):
        NeedleEmbedding(normalise=False)


def test_used_classes_pickle_without_weights(bank):
    used = NeedleLLM(REAL, router=Router(always_confirm={"get_weather"})), NeedleEmbedding(), NeedleSelector(REAL)

    def answers(llm, embedding, selector):
        text = "What is the weather in Paris?"
        choice = selector.select(["Payments and banking", "Weather forecasts"], text).ind
        return llm.chat_with_tools(wrapped(bank), text).raw["decision"], embedding.get_text_embedding(text), choice

    before, stored = answers(*used), pickle.dumps(used)
    assert len(stored) < 10_000 and answers(*pickle.loads(stored)) == before
    assert (before[0]["cause"], before[2]) == ("policy", 1)


def test_a_router_that_cannot_be_pickled_is_not_lost():
    llm = NeedleLLM(router=Router(policy=lambda call: "deny"))
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(llm)
    assert llm.router.policy


TEXTS = ["The cat sleeps on the sofa.", "Interest rates rose again.", "The train leaves at noon."]


async def test_an_index_persists_and_reloads(tmp_path):
    index = VectorStoreIndex.from_documents([Document(text=text) for text in TEXTS], embed_model=NeedleEmbedding())
    index.storage_context.persist(tmp_path)
    embedding = NeedleEmbedding.from_dict(NeedleEmbedding().to_dict())
    reloaded = load_index_from_storage(StorageContext.from_defaults(persist_dir=str(tmp_path)), embed_model=embedding)
    retriever = reloaded.as_retriever(similarity_top_k=1)
    assert retriever.retrieve("a napping kitten")[0].text == TEXTS[0]
    assert (await retriever.aretrieve("central bank policy"))[0].text == TEXTS[1]


def test_ingestion_in_two_processes():
    pipeline = IngestionPipeline(transformations=[NeedleEmbedding(threads=1)])
    nodes = pipeline.run(documents=[Document(text=text) for text in TEXTS], num_workers=2)
    assert [node.embedding for node in nodes] == Embedder().embed(TEXTS).tolist()


async def test_the_selector_routes_a_query_engine():
    class Named(CustomQueryEngine):
        name: str

        def custom_query(self, query_str):
            return self.name

    topics = ["Recipes and cooking advice", "Train timetables and ticket prices", "Football scores and fixtures"]
    engines = [QueryEngineTool.from_defaults(Named(name=topic), description=topic) for topic in topics]
    engine = RouterQueryEngine(NeedleSelector(REAL), engines, llm=NeedleLLM(REAL))
    assert str(engine.query("How long do I cook rice?")) == topics[0]
    assert str(await engine.aquery("When is the next train to Leeds?")) == topics[1]
    assert str(engine.query("Who won the football match?")) == topics[2]


def test_needle_selects_by_calling_a_choice(script):
    selector = NeedleSelector(script({"Leeds": [("train_times", {})], "rice": [("recipes", {})]}))
    assert [selector.select(["Recipes", "Train times"], query).ind for query in ("To Leeds?", "Cook rice")] == [1, 0]
