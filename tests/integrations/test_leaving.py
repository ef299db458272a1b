"""What leaves the machine, row by row as in docs/authorisation.md, and what a fallback may then do."""

import json

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from needle_adapters import Call, InputError, Router, tool
from needle_adapters.langchain import ChatNeedle, NeedleRouterMiddleware
from needle_core.agent.journal_reading import parse_journal
from needle_core.types.calibration import Calibration
from tests.integrations.support import INVENTED, PAY, WEATHER, doubting, router
from tests.integrations.surfaces import CLOUD, LangChain, LlamaIndex

THREAD = {"configurable": {"thread_id": "1"}}
GUARD = {"always_confirm": {"pay"}}
# The request, the router, and whether it goes by default and with `escalate_unmatched`.
ROWS = {
    "runs": ("Pay Alice 50", router(), False, False),
    "escalated by a finding": ("Pay the usual", router(), True, True),
    "below the floor": ("Pay Alice 50", Router(execute_from=1, floor=1), True, True),
    "too long": ("Pay Alice. " * 5000, router(), True, True),
    "doubt, nobody to ask": ("Pay Alice 50", doubting(), True, True),
    "doubt, someone to ask": ("Pay Alice 50", doubting(confirm=lambda decision: False), False, False),
    "guarded": ("Pay Alice 50", router(**GUARD), False, False),
    "guarded and in doubt": ("Pay Alice 50", doubting(**GUARD), False, True),
    "no tool, unsure": ("order me a pizza", doubting(), True, True),
    "no tool, sure": ("order me a pizza", router(), False, True),
    "ruled out by its wording": ("Don't pay Alice 50", router(), False, True),
    "denied": ("Pay Alice 50", doubting(policy=lambda call: "deny"), False, False),
    "denied and escalated": ("Pay the usual", router(policy=lambda call: "deny"), False, False),
}


@pytest.fixture(params=[LangChain, LlamaIndex])
def chat(request, local, bank, cloud):
    def start(*replies, **options):
        cloud.replies += replies
        return request.param(
            local, bank.tools, **{"router": router(), "fallback": request.param.client(cloud)} | options
        )

    return start


@pytest.mark.parametrize("row", ROWS)
def test_what_leaves_the_machine(chat, cloud, row):
    request, deciding, *expected = ROWS[row]
    for unmatched, goes in zip((False, True), expected, strict=True):
        cloud.requests.clear()
        chat("Noted.", router=deciding, escalate_unmatched=unmatched).say(request)
        assert len(cloud.requests) == goes


def test_a_request_without_tools_and_a_stray_yes_go_only_by_option(chat, cloud):
    for unmatched in (False, True):
        toolless, guarded = (chat("Noted.", router=router(**GUARD), escalate_unmatched=unmatched) for _ in range(2))
        toolless.tools = []
        toolless.say("Hello")
        guarded.say("Pay Alice 50")
        guarded.say("yes")
        assert len(cloud.requests) == 2 * unmatched


def test_what_was_denied_does_not_leave_later_as_history(chat, cloud):
    talk = chat("Noted.", router=router(policy=lambda call: call.name != "pay"), escalate_unmatched=True)
    for request in ("Weather in Paris?", "Pay Alice 50", "order me a pizza"):
        talk.say(request)
    assert "Paris" in json.dumps(cloud.requests) and "Alice" not in json.dumps(cloud.requests)


def test_a_yes_goes_only_to_a_fallback_that_spoke_last(chat, cloud, bank):
    talk = chat("Do you mean Alice?", [PAY], "Done.")
    assert [talk.say(each).text for each in ("Pay the usual", "yes")] == ["Do you mean Alice?", "Done."]
    talk.say("Don't pay Alice 50")
    talk.say("yes")
    assert (bank.ran, len(cloud.requests)) == ([PAY], 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"router": Router(calibration=Calibration("smollm2-tools", "former"))}, "Refit"),
        ({"router": Router(always_confirm={"pya"})}, "Did you mean"),
        ({"router": router(policy=lambda call: None)}, "policy"),
        ({"temperature": -1}, "temperature"),
    ],
)
def test_a_mistake_in_the_settings_is_raised_and_sends_nothing(chat, cloud, options, message):
    with pytest.raises(InputError, match=message):
        chat([PAY], **options).say("Don't pay Alice 50")
    assert not cloud.requests


def test_the_fallback_cannot_repeat_a_call(chat, bank):
    said = chat([PAY], [PAY, WEATHER], *[[PAY]] * 9).say("Pay the usual")
    assert (bank.ran, said.text) == ([PAY, WEATHER], "Paid 50 to Alice.\nIt is sunny in Paris.")


def test_the_same_call_twice_in_one_answer_is_a_doubt(chat, bank):
    talk = chat([PAY, PAY])
    assert talk.say("Pay the usual").text.startswith("Did you mean") and not bank.ran
    talk.say("yes")
    assert bank.ran == [PAY, PAY]


def test_the_fallbacks_destructive_call_waits(chat, bank):
    tool(destructive=True)(bank.pay)
    assert chat([PAY]).say("Pay the usual").cause == "policy" and not bank.ran


def test_an_edit_ends_the_fallbacks_request(chat, bank):
    smaller = Call("pay", {"recipient": "Alice", "amount": 40})
    chat([PAY], [PAY], router=router(**GUARD, confirm=lambda decision: [smaller])).say("Pay the usual")
    assert bank.ran == [("pay", smaller.arguments)]


def test_an_escalated_request_keeps_the_local_attempt_and_is_journalled(chat, tmp_path):
    path = tmp_path / "decisions.jsonl"
    record = chat([PAY], "Done.", journal=path).say("Pay the usual").record
    assert (record["answered_by"], record["proposal"]) == ("fallback", [{"name": "pay", "arguments": INVENTED[1]}])
    assert record["confidence"] is not None and record["findings"] and "Mallory" in record["escalated"]
    first, second = parse_journal(path.read_text().splitlines(), path.name).steps
    assert (first.proposed, first.label, first.fallback.input_tokens) == ((Call(*INVENTED),), (Call(*PAY),), 70)
    assert (second.cause, second.fallback.text) == ("begun", "Done.")


def paused(local, bank, cloud, **options):
    model = ChatNeedle(local, fallback=LangChain.client(cloud), **options)
    return create_agent(model, bank.tools, middleware=[NeedleRouterMiddleware()], checkpointer=InMemorySaver())


def test_a_doubt_goes_to_the_reviewer_and_the_verdict_to_the_journal(local, bank, cloud, tmp_path):
    agent = paused(local, bank, cloud, router=doubting(), journal=tmp_path / "log")
    assert "__interrupt__" in agent.invoke({"messages": "Pay Alice 50"}, THREAD) and not cloud.requests
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert parse_journal((tmp_path / "log").read_text().splitlines(), "log").steps[0].label == (Call(*PAY),)


def test_a_rejected_call_of_the_fallbacks_is_not_proposed_again(local, bank, cloud):
    cloud.replies += [[PAY]] * 2
    agent = paused(local, bank, cloud, router=router(**GUARD))
    agent.invoke({"messages": "Pay the usual"}, THREAD)
    state = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), THREAD)
    assert "__interrupt__" not in state and (bank.ran, len(cloud.requests)) == ([], 1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model.with_retry(wait_exponential_jitter=False),
        lambda model: model.bind(seed=1).with_retry(wait_exponential_jitter=False).with_config(tags=["cloud"]),
        lambda model: model.with_retry(stop_after_attempt=1).with_fallbacks([model]),
    ],
    ids=["retry", "nested", "fallbacks"],
)
def test_a_wrapped_fallback_gets_the_tools_and_keeps_its_wrapper(local, bank, cloud, wrap):
    cloud.replies += [400, [PAY], "Done."]
    LangChain(local, bank.tools, router=router(), fallback=wrap(LangChain.client(cloud))).say("Pay the usual")
    assert bank.ran == [PAY] and all(len(request["tools"]) == 2 for request in cloud.requests)


def test_a_fallback_may_be_a_name_but_not_a_chain(local, bank, cloud, monkeypatch):
    for name, value in {"OPENAI_API_BASE": cloud.url, "OPENAI_API_KEY": "unused"}.items():
        monkeypatch.setenv(name, value)
    cloud.replies.append("Noted.")
    said = LangChain(local, bank.tools, router=router(), fallback=f"openai:{CLOUD}").say("Pay the usual")
    assert (said.text, said.record["model_name"]) == ("Noted.", CLOUD)
    with pytest.raises(InputError, match="calls tools"):
        ChatNeedle(fallback=LangChain.client(cloud) | str)
