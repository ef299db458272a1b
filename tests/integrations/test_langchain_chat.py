import asyncio
import json
import pickle
import threading
from dataclasses import replace
from typing import Annotated

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolArg, Tool, tool
from pydantic import BaseModel, field_validator
from pydantic.v1 import BaseModel as OldModel
from typing_extensions import TypedDict

import needle_adapters
from needle_adapters import ExtractionError, InputError, Router
from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings
from needle_core.tools.definitions import as_tool
from needle_langchain.conversion import tool_spec
from tests.integrations.support import PAY, REAL, WEATHER, router


def calls(message):
    return [(call["name"], call["args"]) for call in message.tool_calls]


async def test_every_way_of_calling_agrees(local, bank):
    model = ChatNeedle(model=local, router=router()).bind_tools(bank.tools)
    request = "Get the weather in Paris and pay Alice 50"
    messages = [
        model.invoke(request),
        *model.batch([request, request]),
        *model.stream(request),
        await model.ainvoke(request),
        *[chunk async for chunk in model.astream(request)],
    ]
    if hasattr(model, "stream_events"):  # Older releases of LangChain lack it.
        messages.append(model.stream_events(request, version="v3").output)
    first = messages[0].response_metadata
    assert first["decision"]["action"] == "execute" and first["reasoning"] == "ok" and first["findings"] == []
    assert json.loads(json.dumps(first)) == first
    for message in messages:
        assert calls(message) == [WEATHER, PAY]
        assert first.items() <= message.response_metadata.items()
        assert message.usage_metadata == messages[0].usage_metadata
    assert len({call["id"] for message in messages for call in message.tool_calls}) == 2 * len(messages)


@pytest.mark.parametrize(
    ("spellings", "meaning"),
    [
        ([None, False, "auto", {"type": "auto"}], "auto"),
        (["none"], "none"),
        (["any", "required", True, {"type": "any"}], "any"),
        (["pay", {"type": "function", "function": {"name": "pay"}}, {"type": "tool", "name": "pay"}], "pay"),
    ],
)
def test_tool_choice_spellings(bank, spellings, meaning):
    for spelling in spellings:
        assert ChatNeedle().bind_tools(bank.tools, tool_choice=spelling).kwargs["tool_choice"] == meaning


def test_tool_choice_is_honoured(local, bank):
    model = ChatNeedle(model=local, router=router())
    assert not model.bind_tools(bank.tools, tool_choice="none").invoke("Pay Alice 50").tool_calls
    assert calls(model.bind_tools(bank.tools, tool_choice="pay").invoke("Pay Alice 50")) == [PAY]
    forced = model.bind_tools(bank.tools, tool_choice="pay").invoke("Pay the usual")
    assert not forced.tool_calls and "Mallory" in forced.response_metadata["decision"]["reason"]
    single = model.bind_tools(bank.tools, parallel_tool_calls=False).invoke("Get the weather in Paris and pay Alice 50")
    assert PAY not in calls(single)


def test_options_are_never_dropped(bank):
    with pytest.raises(InputError, match="routr"):
        ChatNeedle(routr=Router())
    with pytest.raises(InputError, match="fallback"):
        ChatNeedle(escalate_unmatched=True)
    with pytest.raises(InputError, match="fallback"):
        ChatNeedle(fallback=4.1)
    with pytest.raises(InputError, match="refund"):
        ChatNeedle().bind_tools(bank.tools, tool_choice="refund")
    with pytest.raises(InputError, match="logprobs"):
        ChatNeedle().invoke("hello", logprobs=True)
    with pytest.warns(UserWarning, match="timeout"):
        ChatNeedle(timeout=5)


def test_max_tokens_reports_truncation(local, bank):
    message = ChatNeedle(model=local, router=router(), max_tokens=12).bind_tools(bank.tools).invoke("Pay Alice 50")
    assert not message.tool_calls and message.response_metadata["finish_reason"] == "length"


def test_a_cache_hit_skips_the_model_but_asks_again(local, bank):
    answers, cache = [True, False, True], InMemoryCache()
    asking = router(always_confirm={"pay"}, confirm=lambda decision: answers.pop(0))
    first = ChatNeedle(model=local, router=asking, cache=cache).bind_tools(bank.tools).invoke("Pay Alice 50")
    cached = ChatNeedle(model=replace(local, runtime=None), router=asking, cache=cache).bind_tools(bank.tools)
    second, third = cached.invoke("Pay Alice 50"), asyncio.run(cached.ainvoke("Pay Alice 50"))
    assert [calls(first), calls(second), calls(third)] == [[PAY], [], [PAY]]
    assert first.tool_calls[0]["id"] != third.tool_calls[0]["id"]


def test_models_do_not_share_cache_entries(local, script, bank):
    cache, other = InMemoryCache(), replace(script({}), digest="other weights")
    models = (ChatNeedle(model=each, router=router(), cache=cache).bind_tools(bank.tools) for each in (local, other))
    assert [calls(model.invoke("Pay Alice 50")) for model in models] == [[PAY], []]


async def test_async_calls_compute_off_the_loop_and_await_hooks_on_it(local, bank):
    threads = {}

    def policy(call):
        threads.setdefault("step", threading.current_thread())
        return "ask"

    async def confirm(decision):
        threads["hook"] = threading.current_thread()
        return True

    model = ChatNeedle(model=local, router=router(policy=policy, confirm=confirm)).bind_tools(bank.tools)
    assert calls(await model.ainvoke("Pay Alice 50")) == [PAY]
    assert threads["hook"] is threading.current_thread() is not threads["step"]


def test_content_blocks(local, bank):
    model = ChatNeedle(model=local, router=router()).bind_tools(bank.tools)
    text, image = (
        {"type": "text", "text": "Pay Alice 50"},
        {"type": "image", "base64": "AA==", "mime_type": "image/png"},
    )
    assert calls(model.invoke([HumanMessage([text])])) == [PAY]
    with pytest.raises(InputError, match="text only"):
        model.invoke([HumanMessage([text, image])])
    with pytest.raises(InputError, match="no user message"):
        model.invoke([("system", "Pay Alice 50")])


def test_an_abandoned_request_does_not_run_later(local, bank):
    model = ChatNeedle(model=local, router=router()).bind_tools(bank.tools)
    assert calls(model.invoke([HumanMessage("Pay Alice 50"), HumanMessage("Weather in Paris?")])) == [WEATHER]


def test_a_request_transferred_by_another_agent_is_served(local, bank):
    transfer = AIMessage("", tool_calls=[{"name": "transfer_to_bank", "args": {}, "id": "1"}])
    history = [HumanMessage("Pay Alice 50"), transfer, ToolMessage("Transferred.", tool_call_id="1")]
    assert calls(ChatNeedle(model=local, router=router()).bind_tools(bank.tools).invoke(history)) == [PAY]


def test_tool_schemas_keep_recursion_and_hide_injected_arguments():
    class Folder(BaseModel):
        name: str
        children: list["Folder"] = []

    @tool
    def create(folder: Folder, user: Annotated[str, InjectedToolArg]) -> str:
        """Create folders.

        Args:
            folder: The top folder.
        """

    function = vars(as_tool(tool_spec(create)))
    assert function["description"] == "Create folders."
    assert list(function["parameters"]["properties"]) == ["folder"]
    assert function["parameters"]["$defs"]["Folder"]["properties"]["children"]["items"] == {"$ref": "#/$defs/Folder"}
    assert tool_spec(Tool("echo", str, "Echo."))["function"]["parameters"]["required"] == ["__arg1"]


def test_triggers_survive_wrapping():
    @needle_adapters.tool(triggers=["ping"])
    def ping() -> str:
        """Ping the server."""

    assert as_tool(tool_spec(ping)).triggers == as_tool(tool_spec(tool(ping))).triggers == ("ping",)


class Person(BaseModel):
    name: str
    age: int


PersonDict = TypedDict("Person", {"name": str, "age": int})  # noqa: UP013
OldPerson = type("Person", (OldModel,), {"__annotations__": {"name": str, "age": int}})
ANNA = {"name": "Anna", "age": 31}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [(Person, Person(**ANNA)), (OldPerson, OldPerson(**ANNA)), (PersonDict, ANNA), (Person.model_json_schema(), ANNA)],
)
async def test_structured_output_on_the_real_model(schema, expected):
    extractor, text = ChatNeedle(model=REAL).with_structured_output(schema), "Her name is Anna and her age is 31."
    assert [extractor.invoke(text), *extractor.stream(text), await extractor.ainvoke(text)] == [expected] * 3


def test_failed_extraction_gives_its_reason(script):
    model = ChatNeedle(model=script({"Anna": [("person", ANNA)]}))
    with pytest.raises(ExtractionError, match="age"):
        model.with_structured_output(Person).invoke("Anna called.")
    result = model.with_structured_output(Person, include_raw=True).invoke("Anna called.")
    assert result["parsed"] is None and str(result["parsing_error"]) == result["raw"].text
    result = model.with_structured_output(Person, include_raw=True).invoke("Anna is 31.")
    assert (result["parsed"], result["parsing_error"]) == (Person(**ANNA), None)


def test_a_validator_that_refuses_is_an_extraction_error(script):
    class Child(Person):
        @field_validator("age")
        @classmethod
        def young(cls, age):
            raise ValueError("too old")

    with pytest.raises(ExtractionError, match="too old"):
        ChatNeedle(model=script({"Anna": [("child", ANNA)]})).with_structured_output(Child).invoke("Anna is 31.")


def test_used_classes_pickle_without_weights(bank):
    model = ChatNeedle(model=REAL, router=Router(always_confirm={"get_weather"})).bind_tools(bank.tools)
    embeddings, request = NeedleEmbeddings(), "What is the weather in Paris?"
    answer, vector = model.invoke(request), embeddings.embed_query(request)
    stored = pickle.dumps((model, embeddings))
    model, embeddings = pickle.loads(stored)
    assert len(stored) < 10_000
    assert model.invoke(request).response_metadata == answer.response_metadata
    assert answer.response_metadata["decision"]["cause"] == "policy"
    assert embeddings.embed_documents(["other", request])[1] == vector


def test_token_counts_and_profile_need_no_transformers():
    model = ChatNeedle(model=REAL)
    assert model.get_num_tokens("hello world") == 2
    assert model.profile["tool_calling"] and not model.profile["structured_output"]
