import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from pydantic import BaseModel, field_validator

from needle_adapters import ExtractionError, InputError
from needle_adapters.langchain import ChatNeedle, NeedleRouterMiddleware
from tests.integrations.support import PAY, REAL, WEATHER, router

THREAD = {"configurable": {"thread_id": "1"}}
SMALLER = {"recipient": "Alice", "amount": 40}


def last(state):
    return state["messages"][-1].text


def resume(*decisions):
    return Command(resume={"decisions": list(decisions)})


def edit(arguments):
    return {"type": "edit", "edited_action": {"name": "pay", "args": arguments}}


class Forecast(BaseModel):
    """The weather in a city."""

    city: str
    sky: str


def test_a_conversation_on_the_real_model(bank):
    agent = create_agent(ChatNeedle(model=REAL), bank.tools, checkpointer=InMemorySaver())
    requests = ["What is the weather in Paris?", "order me a pizza", "What is the weather in Paris?"]
    answers = [last(agent.invoke({"messages": request}, THREAD)) for request in requests]
    assert answers[0] == answers[2] == "It is sunny in Paris." and answers[1].startswith("Sorry")
    assert bank.ran == [WEATHER, WEATHER]


def test_a_long_system_prompt_leaves_tool_choice_alone_and_supplies_facts(bank):
    rules = [f"Rule {n}: answer politely, keep replies short, and never discuss competitors." for n in range(100)]
    rules.insert(60, "The user's city is Paris.")
    model = ChatNeedle(model=REAL, router=router())
    agent = create_agent(model, bank.tools, system_prompt="\n".join(rules))
    assert model.get_num_tokens("\n".join(rules)) > 1500
    for request in ["Pay 50 to Alice", "What is the weather in my city?"]:
        agent.invoke({"messages": request})
    assert bank.ran == [PAY, WEATHER]


def test_a_model_that_repeats_itself_stops_with_the_results(script, bank):
    model = script({"Alice": [PAY]}, after_results={"": [PAY]})
    state = create_agent(ChatNeedle(model=model, router=router()), bank.tools).invoke({"messages": "Pay Alice 50"})
    assert (bank.ran, last(state)) == ([PAY], "Paid 50 to Alice.")


def test_a_field_of_a_result_feeds_the_next_call(script, bank):
    def find_city(person: str) -> dict:
        """Find the city that a person lives in."""
        return {"city": "Paris"}

    model = script({"Alice": [("find_city", {"person": "Alice"})]}, after_results={"sunny": [], "": [WEATHER]})
    agent = create_agent(ChatNeedle(model=model, router=router()), [find_city, bank.get_weather])
    assert last(agent.invoke({"messages": "Find the city of Alice, then get the weather there"})).endswith("in Paris.")


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (None, "get_weather finished."),
        ([], "get_weather finished."),
        (0, "0"),
        ({"temp": 21.5, "sky": "ciel dégagé"}, '{"temp": 21.5, "sky": "ciel dégagé"}'),
        ("{not json", "{not json"),
        ("<|im_end|>", "<|im_end|>"),
        ([{"type": "image", "base64": "AA==", "mime_type": "image/png"}], "[image]"),
        pytest.param("sun " * 50_000, "sun " * 50_000, id="huge"),
    ],
)
def test_odd_results_end_in_a_readable_message(local, result, text):
    def get_weather(city: str):
        """Get the current weather in a city."""
        return result

    agent = create_agent(ChatNeedle(model=local, router=router()), [get_weather])
    assert last(agent.invoke({"messages": "Weather in Paris?"})) == text


def test_a_failed_tool_is_reported_and_not_retried(script):
    @tool
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        raise ToolException("The station is offline.")

    get_weather.handle_tool_error = True
    model = ChatNeedle(model=script({"Paris": [WEATHER]}, {"": [WEATHER]}), router=router())
    state = create_agent(model, [get_weather]).invoke({"messages": "Weather in Paris?"})
    assert (len(state["messages"]), last(state)) == (4, "get_weather failed: The station is offline.")


def test_response_format_is_filled_from_the_results(script, bank):
    model = script({"sunny": [("forecast", {"city": "Paris", "sky": "sunny"})], "Paris": [WEATHER]})
    allow_list = router(policy=lambda call: call.name == "get_weather")
    agent = create_agent(ChatNeedle(model=model, router=allow_list), bank.tools, response_format=Forecast)
    assert agent.invoke({"messages": "Weather in Paris?"})["structured_response"] == Forecast(city="Paris", sky="sunny")
    assert bank.ran == [WEATHER]


def test_an_unfillable_response_format_ends(script, bank):
    model = ChatNeedle(model=script({"": [("forecast", {"city": "Oslo", "sky": "grey"})]}), router=router())
    with pytest.raises(ExtractionError, match="Oslo"):
        create_agent(model, response_format=Forecast).invoke({"messages": "Hello"})
    model = ChatNeedle(model=script({}), router=router())
    state = create_agent(model, bank.tools, response_format=Forecast).invoke({"messages": "Hello"})
    assert state.get("structured_response") is None and "could not be filled" in last(state) and not bank.ran


def test_a_response_that_fails_validation_is_not_offered_again(script):
    class Picky(Forecast):
        @field_validator("sky")
        @classmethod
        def never(cls, sky):
            raise ValueError("no such sky")

    model = ChatNeedle(model=script({"": [("picky", {"city": "Oslo", "sky": "grey"})]}))
    with pytest.raises(ExtractionError, match="no such sky"):
        create_agent(model, response_format=Picky).invoke({"messages": "Oslo is grey"}, {"recursion_limit": 4})


@pytest.mark.parametrize(
    ("verdict", "ran"), [(True, [PAY]), (False, []), ([{"name": "pay", "arguments": SMALLER}], [("pay", SMALLER)])]
)
def test_the_hook_is_asked_once(script, bank, verdict, ran):
    asked = []
    asking = router(always_confirm={"pay"}, confirm=lambda decision: asked.append(decision) or verdict)
    model = ChatNeedle(model=script({"Alice": [PAY]}, after_results={"": [PAY]}), router=asking)
    create_agent(model, bank.tools).invoke({"messages": "Pay Alice 50"})
    assert (bank.ran, len(asked)) == (ran, 1)


def test_with_nobody_to_ask_the_call_is_withheld(local, bank):
    agent = create_agent(ChatNeedle(model=local, router=router(always_confirm={"pay"})), bank.tools)
    text = last(agent.invoke({"messages": "Pay Alice 50"}))
    assert not bank.ran and "needs approval" in text and "pay (recipient: Alice, amount: 50)" in text


def guarded(model, bank, checkpointer=None, middleware=None, **options):
    chat = ChatNeedle(model=model, router=router(always_confirm={"pay"}, **options))
    middleware = middleware or NeedleRouterMiddleware(chat.router)
    return create_agent(chat, bank.tools, middleware=[middleware], checkpointer=checkpointer or InMemorySaver())


def test_the_interrupt_has_the_stock_format(local, bank):
    stock = create_agent(
        ChatNeedle(model=local, router=router()),
        bank.tools,
        middleware=[HumanInTheLoopMiddleware({"pay": True})],
        checkpointer=InMemorySaver(),
    )
    agents = (guarded(local, bank), stock)
    ours, theirs = (agent.invoke({"messages": "Pay Alice 50"}, THREAD)["__interrupt__"][0].value for agent in agents)
    assert "Confirmation is needed" in ours["action_requests"][0].pop("description")
    del theirs["action_requests"][0]["description"]
    # Older releases of LangChain offer fewer decisions.
    offered, stock_offered = (each["review_configs"][0].pop("allowed_decisions") for each in (ours, theirs))
    assert offered[: len(stock_offered)] == stock_offered
    assert ours == theirs and not bank.ran


@pytest.mark.parametrize(
    ("decision", "ran", "text"),
    [
        ({"type": "approve"}, [PAY], "Paid 50 to Alice."),
        (edit(SMALLER), [("pay", SMALLER)], "Paid 40 to Alice."),
        (edit({"recipient": "Alice", "amount": "lots"}), [], "Sorry"),
        (edit({"recipient": "Alice", "amount": 5000}), [], "not allowed"),
        ({"type": "reject", "message": "Not today."}, [], "Not today."),
        ({"type": "respond", "message": "Paid in cash."}, [], "Paid in cash."),
    ],
)
async def test_each_kind_of_decision(script, bank, decision, ran, text):
    model = script({"Alice": [PAY]}, after_results={"": [PAY]})
    agent = guarded(model, bank, policy=lambda call: call.arguments["amount"] < 1000)
    await agent.ainvoke({"messages": "Pay Alice 50"}, THREAD)
    state = await agent.ainvoke(resume(decision), THREAD)
    assert bank.ran == ran and text in last(state) and "__interrupt__" not in state


def test_a_turn_waits_as_a_whole_and_each_call_is_decided(local, bank):
    agent = guarded(local, bank)
    agent.invoke({"messages": "Get the weather in Paris and pay Alice 50"}, THREAD)
    assert not bank.ran
    state = agent.invoke(resume({"type": "approve"}, {"type": "reject"}), THREAD)
    assert bank.ran == [WEATHER] and "sunny" in last(state) and "rejected" in last(state)


def test_the_call_shown_runs_after_a_restart(local, script, bank, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "state.db")) as saver:
        guarded(local, bank, saver).invoke({"messages": "Pay Alice 50"}, THREAD)
    with SqliteSaver.from_conn_string(str(tmp_path / "state.db")) as saver:
        guarded(script({"Alice": [("pay", SMALLER)]}), bank, saver).invoke(resume({"type": "approve"}), THREAD)
    assert bank.ran == [PAY]


@pytest.mark.parametrize("mistake", [Command(resume="yes"), resume(), resume({"type": "ok"}), resume({"type": "edit"})])
def test_a_malformed_resume_runs_nothing_and_can_be_corrected(local, bank, mistake):
    agent = guarded(local, bank)
    agent.invoke({"messages": "Pay Alice 50"}, THREAD)
    state = agent.invoke(mistake, THREAD)
    assert not bank.ran and "Resume with" in state["__interrupt__"][0].value["action_requests"][0]["description"]
    agent.invoke(resume({"type": "approve"}), THREAD)
    assert bank.ran == [PAY]


def test_a_new_request_abandons_a_pending_call(local, bank):
    agent = guarded(local, bank)
    agent.invoke({"messages": "Pay Alice 50"}, THREAD)
    assert last(agent.invoke({"messages": "Weather in Paris?"}, THREAD)) == "It is sunny in Paris."
    assert bank.ran == [WEATHER]


def test_edits_are_not_offered_when_the_policy_cannot_check_them(local, bank):
    agent = guarded(local, bank, middleware=NeedleRouterMiddleware(), policy=lambda call: True)
    request = agent.invoke({"messages": "Pay Alice 50"}, THREAD)["__interrupt__"][0].value
    assert "edit" not in request["review_configs"][0]["allowed_decisions"]
    agent.invoke(resume(edit(SMALLER)), THREAD)
    assert not bank.ran


def test_the_middleware_router_is_never_ignored(local, bank):
    middleware = NeedleRouterMiddleware(router(always_confirm={"pay"}))
    agent = create_agent(ChatNeedle(model=local), bank.tools, middleware=[middleware], checkpointer=InMemorySaver())
    assert "__interrupt__" in agent.invoke({"messages": "Pay Alice 50"}, THREAD)
    with pytest.raises(InputError, match="router"):
        guarded(local, bank, middleware=middleware).invoke({"messages": "Pay Alice 50"}, THREAD)
