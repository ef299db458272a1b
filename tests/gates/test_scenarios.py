"""The gates on `smollm2-tools`, as a user meets them."""

from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from needle_adapters import Call, Needle, Router, Turn
from needle_core.gates.confidence import calibration_of
from needle_core.gates.signals import GROUPS


def set_thermostat(temperature: Annotated[int, Field(ge=10, le=30)]):
    """Set the thermostat's target temperature."""


def turn_off_lights(room: str):
    """Turn off the lights in a room."""


def lock_door(door: str):
    """Lock a door."""


class Invoice(BaseModel):
    """The fields of an invoice."""

    vendor: str
    total: float
    due_date: date


@pytest.fixture(scope="module")
def needle():
    return Needle([set_thermostat, turn_off_lights, lock_door], model="smollm2-tools", system="date: 2026-10-12")


def test_the_shipped_calibration_belongs_to_the_shipped_adapter_and_these_signals(needle):
    weights = calibration_of(needle.model).call_weights
    assert {"bias"} < weights.keys() <= {"bias", *(name for names in GROUPS.values() for name in names)}


def test_two_calls_from_one_request(needle):
    decision = Router().decide(needle("turn off the kitchen lights and set the thermostat to 19"))
    assert decision.action == "execute"
    assert decision.calls == [Call("turn_off_lights", {"room": "kitchen"}), Call("set_thermostat", {"temperature": 19})]


def test_a_valid_but_wrong_call_is_stopped(needle):
    proposal = needle("set the thermostat to 150")
    decision = Router().decide(proposal)
    assert [call.name for call in proposal.calls] == ["set_thermostat"]  # The grammar bent 150 into range.
    assert (decision.form.outcome, decision.action, decision.cause) == ("pass", "escalate", "out_of_range")


def test_an_unrelated_request_does_not_repeat_the_last_turn(needle):
    earlier = Turn("set the thermostat to 21", (Call("set_thermostat", {"temperature": 21}),), ("ok",))
    assert Router().decide(needle("order me a pizza", history=[earlier])).calls == []


def test_an_invoices_implied_due_date(needle):
    text = "Invoice from Acme Corp, dated 1 September 2026. Total: $1,200.00. Payment is due within 30 days."
    assert needle.extract(text, Invoice) == Invoice(vendor="Acme Corp", total=1200, due_date=date(2026, 10, 1))


def test_a_missing_value_is_asked_for_and_then_goes_through(needle):
    assert "room" in Router().decide(needle("turn off the lights")).reason
    decision = Router().decide(needle("the kitchen", history=[Turn("turn off the lights")]))
    assert (decision.action, decision.calls) == ("execute", [Call("turn_off_lights", {"room": "kitchen"})])
