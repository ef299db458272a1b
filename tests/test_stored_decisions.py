"""What users stored with release 0.1 must keep its meaning. Never regenerate these fixtures: add new ones."""

import functools
import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import messages_from_dict
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from needle_adapters import Call, Decision, Needle, Router
from needle_adapters.langchain import ChatNeedle, NeedleRouterMiddleware
from recipes.tiny_needle.tools import TOOLS, set_timer

FORMAT_1 = Path(__file__).parent / "fixtures" / "format1"
MODEL, SYSTEM = FORMAT_1 / "tiny_needle.cact", "date: 2027-03-09 Tue"
REQUEST, CALL = "set a timer for 5 minutes", Call("set_timer", {"minutes": 5})


def stored(name):
    return json.loads((FORMAT_1 / name).read_bytes())


def test_an_archive_opens_with_the_calibration_beside_it():
    needle, calibration = Needle(TOOLS, MODEL, SYSTEM), stored("tiny_needle.calibration.json")
    proposal = needle(REQUEST)
    assert (proposal.digest, proposal.calibration.digest) == (calibration["digest"],) * 2
    assert proposal.calibration.call_weights == calibration["call_weights"]
    for router in (Router(), Router(calibration=FORMAT_1 / "tiny_needle.calibration.json")):
        decision = router.decide(proposal)
        assert (decision.action, decision.calls) == ("execute", [CALL])
        assert router.decide(needle("tell me a joke")).action == "refuse"


def test_a_calibration_over_every_signal_of_its_time_still_tells_sure_from_unsure(smollm2, tmp_path):
    """A model tuned from `smollm2-tools` has such weights, under its own digest."""
    calibration = stored("smollm2_calibration.json") | {"digest": smollm2.digest}
    (tmp_path / "calibration.json").write_text(json.dumps(calibration))
    needle, router = Needle(TOOLS, smollm2), Router(calibration=tmp_path / "calibration.json")
    sure, unsure = router.decide(needle(REQUEST)), router.decide(needle("my timer broke 5 minutes ago"))
    assert (sure.action, sure.calls) == ("execute", [CALL])
    assert sure.confidence > calibration["execute_from"]
    assert unsure.action != "execute"


@pytest.mark.parametrize(
    ("verdict", "action", "calls"),
    [(True, "execute", [CALL]), (False, "refuse", []), ([Call("set_timer", {"minutes": 500})], "refuse", [])],
)
def test_a_pending_decision_settles(verdict, action, calls):
    pending = Decision.from_dict(stored("decision.json"))
    assert (pending.action, pending.calls, pending.confidence) == (
        "confirm",
        [CALL],
        stored("decision.json")["confidence"],
    )
    settled = Router(always_confirm={set_timer}).settle(pending, verdict, TOOLS)
    assert (settled.action, settled.calls) == (action, calls)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"type": "approve"}, [5]),
        ({"type": "edit", "edited_action": {"name": "set_timer", "args": {"minutes": 7}}}, [7]),
        ({"type": "edit", "edited_action": {"name": "set_timer", "args": {"minutes": 500}}}, []),
        ({"type": "reject"}, []),
    ],
)
def test_a_paused_langchain_agent_resumes(answer, expected):
    ran, router, thread = [], Router(always_confirm={"set_timer"}), {"configurable": {"thread_id": "1"}}

    @functools.wraps(set_timer)
    def recorded(minutes):
        ran.append(minutes)
        return set_timer(minutes)

    agent = create_agent(
        ChatNeedle(model=MODEL, router=router),
        tools=[recorded if each is set_timer else each for each in TOOLS],
        middleware=[NeedleRouterMiddleware(router)],
        checkpointer=InMemorySaver(),
    )
    agent.update_state(thread, {"messages": messages_from_dict(stored("langchain_messages.json"))}, as_node="model")
    (asked,) = agent.invoke(None, thread)["__interrupt__"][0].value["action_requests"]
    assert Call(asked["name"], asked["args"]) == CALL
    assert "__interrupt__" not in agent.invoke(Command(resume={"decisions": [answer]}), thread)
    assert ran == expected
