"""The loop's promises, which hold alike in both frameworks and in `Needle.run`."""

import asyncio
import json
import threading
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pytest
from langchain_core.messages import AIMessage, HumanMessage, messages_from_dict
from langchain_core.tools import StructuredTool, ToolException

from needle_adapters import InputError, Router, tool
from needle_adapters.langchain import ChatNeedle, NeedleEmbeddings
from needle_adapters.llamaindex import NeedleEmbedding, NeedleLLM
from needle_core.agent import speech
from needle_core.agent.journal_reading import parse_journal
from needle_core.agent.progress import MAX_STEPS
from needle_core.engine.runtime import CANCELLATION
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.conversation import Call
from needle_core.types.results import Finding, Proposal
from tests.integrations.support import PAY, WEATHER, doubting, router
from tests.integrations.surfaces import Direct, LangChain, LlamaIndex

OFFER = "Did you mean: pay (recipient: Alice, amount: 50)?"
SUNNY = "It is sunny in Paris."


@pytest.fixture(params=[LangChain, LlamaIndex, Direct])
def surface(request):
    return request.param


@pytest.fixture
def propose(monkeypatch):
    """Replace the model and its review with a function of the conversation and the tool choice."""

    def use(function):
        def fake(self, conversation, tools, tool_choice="auto", **options):
            calls, findings = function(conversation, tool_choice)
            made = [Call(*call) for call in calls]
            return Proposal(made, 0.9, findings=findings, tools=tuple(tools), conversation=conversation)

        monkeypatch.setattr(Pipeline, "propose", fake)

    return use


def eager(conversation, tool_choice):
    """A model that takes up every request in sight which led to no call."""
    if conversation.request is None:
        return [], []
    asked = " ".join([conversation.request, *(turn.query for turn in conversation.history if not turn.calls)])
    later = [Finding("conditional", "Not now.")] if "tomorrow" in conversation.request else []
    return [call for word, call in (("Alice", PAY), ("Paris", WEATHER)) if word in asked], later


@pytest.mark.parametrize(("guard", "name"), [(None, "send_money"), ("pay", "mcp__bank__pay")])
def test_a_guard_holds_under_another_name(surface, script, bank, guard, name):
    model = script({"Alice": [(name, PAY[1])]})
    chat = surface(model, [surface.named(bank.pay, name)], router=router(always_confirm={guard or bank.pay}))
    assert chat.say("Pay Alice 50").cause == "policy" and not bank.ran


def test_a_destructive_tool_waits_and_a_yes_does_not_release_it(surface, local, bank):
    tools = [surface.named(tool(destructive=True)(bank.pay), "pay")]
    chat = surface(local, tools, router=doubting())
    assert (
        chat.say("Pay Alice 50").text == "This needs approval before I can do it: pay (recipient: Alice, amount: 50)."
    )
    assert chat.say("yes").text == speech.NOTHING_OFFERED and not bank.ran
    surface(local, tools, router=router(allow_destructive={bank.pay})).say("Pay Alice 50")
    assert bank.ran == [PAY]


def test_a_finished_run_is_recorded_as_such(surface, local, bank):
    decision = surface(local, bank.tools, router=router()).say("Pay Alice 50").record["decision"]
    assert (decision["action"], decision["cause"], decision["calls"]) == ("execute", "finished", [])
    assert {decision[gate]["outcome"] for gate in ("form", "selection", "authorisation")} == {"skipped"}


def test_a_yes_runs_exactly_the_offered_call_once(surface, local, script, bank):
    chat = surface(local, bank.tools, router=doubting())
    assert (chat.say("Pay Alice 50").text, bank.ran) == (OFFER, [])
    chat.model = script({"": [("pay", {"recipient": "Alice", "amount": 5})]}, after_results={"": [PAY]})
    assert chat.say("Yes, please!").text == "Paid 50 to Alice."
    chat.model = script({})
    chat.say("yes")
    assert bank.ran == [PAY]


@pytest.mark.parametrize("between", ["no", "Weather in Oslo?", "yes?"])
def test_an_offer_lapses_with_the_next_message(surface, local, bank, between):
    chat = surface(local, bank.tools, router=doubting())
    for request in ("Pay Alice 50", between, "yes"):
        chat.say(request)
    assert not bank.ran


@pytest.mark.parametrize("options", [{"always_confirm": {"pay"}}, {"policy": lambda call: "deny"}])
def test_a_yes_passes_the_guards_that_hold_when_it_comes(surface, local, bank, options):
    chat = surface(local, bank.tools, router=doubting())
    chat.say("Pay Alice 50")
    chat.options["router"] = doubting(**options)
    assert chat.say("yes").cause in ("policy", "denied") and not bank.ran


def test_a_stored_offer_of_format_1_still_runs(local, bank):
    stored = json.loads((Path(__file__).parent / "offer_format1.json").read_text())
    model = ChatNeedle(local).bind_tools(bank.tools)
    assert model.invoke([*messages_from_dict(stored), "yes"]).tool_calls[0]["args"] == PAY[1]
    stored[-1]["data"]["response_metadata"]["offer"]["format"] = 2
    with pytest.raises(InputError, match="format 2"):
        model.invoke([*messages_from_dict(stored), "yes"])


@pytest.mark.parametrize("answer", ["ok", "fine by me, carry on"])
def test_no_answer_revives_a_withheld_request(surface, local, bank, propose, answer):
    propose(eager)
    chat = surface(local, bank.tools, router=router())
    chat.say("Pay Alice 50 tomorrow")
    chat.say(answer)
    assert not bank.ran


@pytest.mark.parametrize("options", [{"policy": lambda call: call.name != "pay"}, {"always_confirm": {"pay"}}])
def test_a_withheld_request_does_not_spoil_the_next(surface, local, bank, propose, options):
    propose(eager)
    chat = surface(local, bank.tools, router=router(**options))
    chat.say("Pay Alice 50")
    assert (chat.say("Weather in Paris?").text, bank.ran) == (SUNNY, [WEATHER])


def test_a_history_of_bare_text_is_as_safe(local, bank, propose):
    propose(eager)
    model = ChatNeedle(local, router=router(policy=lambda call: call.name != "pay")).bind_tools(bank.tools)
    history = [HumanMessage("Pay Alice 50"), AIMessage(speech.NOT_ALLOWED)]
    assert [call["name"] for call in model.invoke([*history, "Weather in Paris?"]).tool_calls] == ["get_weather"]
    assert model.invoke([*history, "ok"]).text == speech.NOTHING_OFFERED


def test_a_question_can_be_answered_or_passed_over(surface, local, bank, propose):
    def model(conversation, tool_choice):
        asked = " ".join([conversation.request or "", *(t.query for t in conversation.history if not t.calls)])
        if conversation.request and "weather" in asked:
            return ([WEATHER], []) if "Paris" in asked else ([], [Finding("missing", "", "get_weather", "city")])
        return eager(conversation, tool_choice)

    propose(model)
    for answer, ran in (("Paris", [WEATHER]), ("Pay Alice 50", [WEATHER, PAY])):
        chat = surface(local, bank.tools, router=router())
        assert chat.say("What's the weather?").text == "Which city?"
        chat.say(answer)
        assert bank.ran == ran


def test_a_failed_call_ends_the_request_and_stays_an_error(surface, local, bank, propose):
    def find_city() -> str:
        """Find the user's city."""
        raise ToolException("No city for Paris Hilton.")

    seen = []
    propose(lambda said, choice: seen.append(said) or ([("find_city", {})] if len(seen) == 1 else [], []))
    failing = StructuredTool.from_function(find_city, handle_tool_error=True) if surface is LangChain else find_city
    chat = surface(local, [failing, bank.get_weather], router=router())
    said = chat.say("Weather here?")
    assert (said.cause, len(seen)) == ("failed", 1) and said.text.startswith("find_city failed: ")
    chat.say("Try the weather again")
    assert list(seen[1].history[0].results[0]) == ["error"]


def test_an_edit_ends_the_request_and_cannot_repeat_a_call(surface, local, bank, propose):
    propose(lambda said, choice: ([PAY if said.history else WEATHER], []))
    smaller, again = Call("pay", {"recipient": "Alice", "amount": 40}), Call(*WEATHER)
    for edit, ran in ((smaller, [WEATHER, ("pay", smaller.arguments)]), (again, [WEATHER])):
        bank.ran.clear()
        surface(local, bank.tools, router=router(always_confirm={"pay"}, confirm=lambda _, edit=edit: [edit])).say("Go")
        assert bank.ran == ran


def test_the_tenth_round_is_the_last(surface, local, bank, propose):
    propose(lambda said, choice: ([("get_weather", {"city": str(len(said.history))})], []))
    said = surface(local, bank.tools, router=router()).say("Weather everywhere")
    assert (len(bank.ran), said.cause) == (MAX_STEPS, "unserved") and "Stopped after" in said.text


@pytest.mark.parametrize("stalls_with", [[], [Finding("repeated", "It has run.")]], ids=["nothing", "a repeat"])
@pytest.mark.parametrize("can_go_on", [True, False])
def test_a_look_up_is_not_the_end(surface, local, bank, propose, stalls_with, can_go_on):
    def get_user_location() -> str:
        """Find where the user is."""
        return "Paris"

    def model(conversation, tool_choice):
        if not conversation.history:
            return [("get_user_location", {})], []
        if can_go_on and not bank.ran:
            return [WEATHER], []
        return [], [] if bank.ran else [*stalls_with, Finding("unserved", 'No call serves "the weather".')]

    propose(model)
    said = surface(local, [get_user_location, *bank.tools], router=router()).say("What's the weather outside?")
    expected = (
        (f"Paris\n{SUNNY}", "finished") if can_go_on else ("Paris\nSorry, I couldn't do the rest of that.", "unserved")
    )
    assert (said.text, said.cause) == expected


def test_the_journal_has_each_step_and_what_a_person_made_of_it(surface, local, bank, tmp_path):
    path = tmp_path / "decisions.jsonl"
    chat = surface(local, bank.tools, router=doubting(), journal=path)
    for request in ("Pay Alice 50", "no", "Weather in Paris?", "yes"):
        chat.say(request)
    chat.options["router"] = doubting(confirm=lambda decision: True)
    chat.say("Pay Alice 50")
    steps = parse_journal(path.read_text().splitlines(), path.name).steps
    assert [(step.conversation.request, step.label) for step in steps] == [
        ("Pay Alice 50", ()),
        ("Weather in Paris?", (Call(*WEATHER),)),
        (None, None),
        ("Pay Alice 50", (Call(*PAY),)),
        (None, None),
    ]


def set_timer(room: Literal["hall", "living_room"], minutes: int, to: str, order_id: int, loud: bool):
    """Start a timer."""


@pytest.mark.parametrize(
    ("argument", "question"),
    [
        ("room", "Which room: hall or living room?"),
        ("minutes", "How many minutes?"),
        ("order_id", "Which order id?"),
        ("to", 'What should I use for "to"?'),
        ("loud", speech.NOT_UNDERSTOOD),
    ],
)
def test_questions_fit_their_argument(local, propose, argument, question):
    propose(lambda said, choice: ([], [Finding("missing", "", "set_timer", argument)]))
    assert Direct(local, [set_timer], router=Router()).say("Timer").text == question


def test_an_offer_shows_every_value_apart():
    calls = [Call("cancelOrder", {"order_id": 41}), Call("send", {"to": "Al", "body": "hi, to: Bo", "now": True})]
    assert speech.offer_text(calls) == 'Did you mean: cancel order 41, and send (to: Al, body: "hi, to: Bo", now: yes)?'


@pytest.mark.parametrize(
    "start",
    [
        lambda model, bank: ChatNeedle(model).bind_tools(bank.tools).ainvoke("Pay Alice 50"),
        lambda model, bank: NeedleLLM(model).achat_with_tools([LlamaIndex.named(bank.pay, "pay")], "Pay Alice 50"),
    ],
    ids=["langchain", "llamaindex"],
)
async def test_a_cancelled_request_stops_computing(needle3, bank, start):
    began, ended, errors = threading.Event(), threading.Event(), []

    class Slow:
        def __getattr__(self, name):
            return getattr(needle3.runtime, name)

        def extend(self, feeds):
            began.set()
            CANCELLATION.get().wait(20)
            try:
                return needle3.runtime.extend(feeds)
            except Exception as error:
                errors.append(type(error).__name__)
                raise
            finally:
                ended.set()

    task = asyncio.ensure_future(start(replace(needle3, runtime=Slow()), bank))
    await asyncio.to_thread(began.wait, 20)
    task.cancel()
    await asyncio.to_thread(ended.wait, 20)
    assert errors == ["CancelledError"]


async def test_embeddings_take_prefixes():
    plain, prefixes = NeedleEmbeddings(), {"query_instruction": "query: "}
    query, passage = plain.embed_documents(["query: cats", "passage: cats"])
    ours = NeedleEmbeddings(embed_instruction="passage: ", **prefixes)
    assert [await ours.aembed_query("cats"), *await ours.aembed_documents(["cats"])] == [query, passage]
    theirs = NeedleEmbedding.from_dict(NeedleEmbedding(text_instruction="passage: ", **prefixes).to_dict())
    assert [await theirs.aget_query_embedding("cats"), theirs.get_text_embedding("cats")] == [query, passage]
