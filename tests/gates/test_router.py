import asyncio
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from needle_core.gates.review import fallback_proposal
from needle_core.gates.router import Router
from needle_core.models.families import LLAMA
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call, Conversation
from needle_core.types.errors import InputError
from needle_core.types.results import Decision, Proposal
from tests.gates.scripted import DATE, FLAG, NUMBER, TEXT, TIME, TOOLS, WHOLE, calls, one_of, propose, schema, turn

PAY = "pay(payee='Bob', amount=20)"


def payment(**fields):
    return propose("pay Bob 20", PAY, **fields)


@pytest.mark.parametrize(
    ("confidence", "action"),
    [(0.3, "execute"), (0.299, "confirm"), (0.1, "confirm"), (0.099, "escalate"), (None, "confirm")],
)
def test_needles_thresholds(confidence, action):
    decision = Router().decide(payment(confidence=confidence))
    assert (decision.action, decision.calls) == (action, [] if action == "escalate" else calls(PAY))


def test_given_thresholds_replace_the_models():
    assert Router(execute_from=0.99).decide(payment()).action == "confirm"
    assert Router(floor=0.97).decide(payment()).action == "escalate"
    assert Router(execute_from=0).decide(payment(confidence=None)).action == "execute"


@pytest.mark.parametrize(
    ("request_", "answer", "action", "cause", "gates"),
    [
        ("pay Bob 20", PAY, "execute", "confident", "pass pass pass"),
        ("tell a joke", "", "refuse", "no_tool", "pass fail skipped"),
        ("don't pay Bob 20", PAY, "refuse", "negated", "pass fail pass"),
        ("pay Bob", "pay(payee='Bob', amount=None)", "escalate", "missing", "pass fail skipped"),
        ("lock door 4", "lock_door(door=4)", "escalate", "invalid", "fail skipped skipped"),
        ("Oslo on 03/04/2027", "get_weather(city='Oslo', day='2027-03-04')", "confirm", "ambiguous", "pass ask pass"),
    ],
)
def test_each_decision_shows_three_gates(request_, answer, action, cause, gates):
    decision = Router().decide(propose(request_, answer))
    outcomes = " ".join(gate.outcome for gate in (decision.form, decision.selection, decision.authorisation))
    assert (decision.action, decision.cause, outcomes) == (action, cause, gates)


def test_a_missing_value_is_named_and_then_supplied():
    assert "needs a value for city" in Router().decide(propose("weather?", "get_weather(city=None)")).reason
    assert (
        Router().decide(propose("Paris", "get_weather(city='Paris')", history=[turn("weather?")])).action == "execute"
    )


def test_a_turns_calls_are_decided_together():
    half_valid = propose("lock the shed and pay Bob", "lock_door(door='shed'); pay(payee='Bob', amount=None)")
    both = propose("lock the shed and pay Bob 20", f"lock_door(door='shed'); {PAY}")
    assert Router().decide(half_valid).calls == []
    assert Router(policy=lambda call: call.name != "pay").decide(both).calls == []
    assert Router(always_confirm={"pay"}).decide(both).action == "confirm"


@pytest.mark.parametrize(("permission", "action"), [("allow", "execute"), ("ask", "confirm"), ("deny", "refuse")])
def test_confidence_never_overrides_the_policy(permission, action):
    assert Router(policy=lambda call: permission).decide(payment(confidence=1.0)).action == action


def test_a_hook_is_not_asked_about_what_is_denied_or_doubted():
    asked = []
    Router(policy=lambda call: "deny", always_confirm="pay", confirm=asked.append).decide(payment())
    Router(always_confirm="pay", confirm=asked.append).decide(propose("pay Bob", PAY))
    assert asked == []


def pay(payee: str, amount: float):
    """Pay someone."""


@pytest.mark.parametrize("guarded", ["pay", ["pay", "some_other_agents_tool"], pay, [TOOLS[13]]])
def test_always_confirm_takes_names_and_tools(guarded):
    assert Router(always_confirm=guarded).decide(payment()).action == "confirm"


@pytest.mark.parametrize("typo", ["Pay", "pya", "pays", "cancelOrder", "send_emial"])
def test_a_near_miss_in_always_confirm_is_an_error(typo):
    with pytest.raises(InputError, match="Did you mean"):
        Router(always_confirm={typo}).decide(payment())


@pytest.mark.parametrize("is_async_hook", [False, True])
@pytest.mark.parametrize("is_async_call", [False, True])
@pytest.mark.parametrize(
    ("reply", "cause", "runs"),
    [
        (True, "approved", PAY),
        (False, "rejected", ""),
        ([], "rejected", ""),
        ([{"name": "pay", "arguments": {"payee": "Al", "amount": 5}}], "approved", "pay(payee='Al', amount=5)"),
        (calls("pay(payee='Bob', amount='lots')"), "invalid", ""),
        (calls("pay(payee='Bob', amount=5, tip=1)"), "invalid", ""),
        (calls("pay(payee='Bob', amount=500)"), "denied", ""),
    ],
)
def test_the_hook_approves_rejects_or_edits(reply, cause, runs, is_async_hook, is_async_call):
    async def ask(decision):
        return reply

    hook = ask if is_async_hook else lambda decision: reply
    router = Router(always_confirm={"pay"}, policy=lambda call: call.arguments["amount"] < 100, confirm=hook)
    decision = asyncio.run(router.adecide(payment())) if is_async_call else router.decide(payment())
    assert (decision.action, decision.cause, decision.calls) == ("execute" if runs else "refuse", cause, calls(runs))


def test_a_hook_that_raises_or_is_unclear_decides_nothing():
    with pytest.raises(ZeroDivisionError):
        Router(always_confirm={"pay"}, confirm=lambda decision: 1 / 0).decide(payment())
    for reply in (None, "no", 1):
        with pytest.raises(InputError, match="True, False"):
            Router(always_confirm={"pay"}, confirm=lambda decision, reply=reply: reply).decide(payment())
    with pytest.raises(InputError, match="policy"):
        Router(policy=lambda call: None).decide(payment())


def test_a_pending_decision_is_stored_as_json_and_settled_later():
    router = pickle.loads(pickle.dumps(Router(always_confirm={"pay"})))
    pending = router.decide(payment())
    restored = Decision.from_dict(json.loads(json.dumps(pending.to_dict())))
    assert restored == pending
    assert router.settle(restored, True, TOOLS).calls == calls(PAY)
    assert Router(policy=lambda call: "deny").settle(restored, True, TOOLS).action == "refuse"
    with pytest.raises(InputError, match="pending"):
        router.settle(router.decide(propose("don't pay Bob 20", PAY)), True, TOOLS)
    with pytest.raises(InputError, match="format 2"):
        Decision.from_dict(pending.to_dict() | {"format": 2})


def test_a_stored_proposal_is_decided_alike():
    proposal = payment(confidence=0.5, family=LLAMA)
    restored = Proposal.from_dict(json.loads(json.dumps(proposal.to_dict())), TOOLS, proposal.conversation)
    assert restored == proposal
    assert Router().decide(restored) == Router().decide(proposal)


@pytest.mark.parametrize(
    ("made", "action"),
    [
        (calls("get_weather(city='Nowhere')"), "execute"),
        (calls(PAY), "confirm"),
        (calls("get_weather(city='Oslo', day='soon')"), "refuse"),
        ([Call("get_weather", "{not json")], "refuse"),
        (calls("get_weather(city='Oslo'); launch()"), "refuse"),
    ],
)
def test_a_fallbacks_calls_pass_form_and_authorisation_only(made, action):
    proposal = fallback_proposal(made, TOOLS, Conversation("hello"), "cloud")
    assert Router(always_confirm={"pay"}).decide(proposal).action == action


@pytest.mark.parametrize(
    "options", [{"floor": 2}, {"execute_from": "high"}, {"floor": 0.5, "execute_from": 0.2}, {"confirm": True}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Router(**options)


def test_threads_get_the_same_decisions():
    cases = [
        (f"don't pay Ann {n}, pay Bob {n + 1} on Friday", f"pay(payee='Bob', amount={n + n % 2})") for n in range(64)
    ]

    def decide(case):
        return Router().decide(propose(*case))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(decide, cases)) == [decide(case) for case in cases]


ASSISTANT = as_tools(
    [
        schema("set_timer", "Count down", minutes=WHOLE, label_=TEXT),
        schema("get_weather", "Forecast for a place", location=TEXT, date_=DATE),
        schema(
            "create_event", "Calendar entry", title=TEXT, date=DATE, time_=TIME, duration_minutes_=WHOLE, location_=TEXT
        ),
        schema("set_lights", "Switch lights", room=TEXT, on=FLAG),
        schema("set_thermostat", "Target temperature", temperature=NUMBER, unit_=one_of("celsius", "fahrenheit")),
        schema("lock_door", "Lock a door", door=TEXT),
        schema("unlock_door", "Unlock a door", door=TEXT),
        schema("Invoice", "Invoice fields", vendor=TEXT, total=NUMBER, invoice_number_=TEXT, due_date_=DATE),
    ]
)


@pytest.mark.parametrize(
    ("request_", "answer", "confidence", "action"),
    [
        ("set a timer for 12 minutes for the rice", "set_timer(minutes=12, label='rice')", 0.93, "execute"),
        (
            "set the heating to 19.5 degrees celsius",
            "set_thermostat(temperature=19.5, unit='celsius')",
            0.96,
            "execute",
        ),
        ("what's the weather in Bern on Friday", "get_weather(location='Bern', date='2026-10-13')", 0.22, "confirm"),
        (
            "schedule tea with Ana on December 2nd 2026 at 16:30 for 45 minutes at Mario's",
            "create_event(title='tea with Ana', date='2026-12-02', time='16:30',"
            ' duration_minutes=45, location="Mario\'s")',
            0.41,
            "execute",
        ),
        (
            "turn off the hall lights and lock the back door",
            "set_lights(room='hall', on=False); lock_door(door='back door')",
            0.37,
            "execute",
        ),
        ("what's the capital of Peru", "", 0.94, "refuse"),
        ("order a small cheese pizza", "", 0.79, "refuse"),
        ("don't turn off the study lights", "set_lights(room='study', on=False)", 0.25, "refuse"),
        (
            "turn on the hall lights but don't unlock the back door",
            "set_lights(room='hall', on=False); lock_door(door='back door')",
            0.03,
            "escalate",
        ),
        ("Stell einen Timer auf 8 Minuten für den Tee", "set_timer(minutes=8, label='Tee')", 0.86, "confirm"),
        (
            "Invoice from Birch Ltd: total $3,400.00, due November 30, 2026.",
            "Invoice(vendor='Birch Ltd', total=3400.0, due_date='2026-11-30')",
            0.64,
            "execute",
        ),
    ],
)
def test_answers_like_those_recorded_of_needle_3(request_, answer, confidence, action):
    assert Router().decide(propose(request_, answer, tools=ASSISTANT, confidence=confidence)).action == action


def test_a_reply_after_results_is_the_end():
    proposal = propose(None, "", history=[turn("pay Bob 20", PAY, "ok")], ended="reply", confidence=0.64)
    assert Router().decide(proposal).cause == Router().decide(replace(proposal, confidence=0.01)).cause == "finished"
