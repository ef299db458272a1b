import functools
import pickle
from dataclasses import replace

import pytest

from needle_adapters import Call, InputError, Proposal, Router, tool
from needle_core.tools.definitions import as_tool, as_tools
from needle_core.types.calibration import Calibration

THRESHOLDS = Calibration(execute_from=0.8, read_from=0.4)


def pay(payee: str = ""):
    """Pay someone."""


def request(method: str = ""):
    """Call the web service."""


@tool(destructive=True)
def erase(path: str = ""):
    """Erase a file."""


def action(router, called, *others, confidence=0.9):
    tools = as_tools({"name": each} if isinstance(each, str) else each for each in (called, *others))
    return router.judge(Proposal([Call(tools[0].name)], confidence, tools=tools, calibration=THRESHOLDS)).action


def renamed(function, name):
    return replace(as_tool(function), name=name)


@pytest.mark.parametrize("function", [pay, functools.partial(pay), functools.lru_cache(pay)])
def test_a_guard_follows_its_function_under_any_name_and_after_pickling(function):
    router = pickle.loads(pickle.dumps(Router(always_confirm={pay})))
    assert action(router, renamed(function, "send_money")) == "confirm"
    assert action(router, renamed(request, "send_money")) == "execute"


@pytest.mark.parametrize("name", ["bank__pay", "mcp__bank__pay", "pay_v2", "pay2", "bank.pay", "bank_pay", "bankPay"])
@pytest.mark.parametrize("guard", ["pay", pay])
def test_a_guard_covers_the_names_that_look_meant(guard, name):
    assert action(Router(always_confirm={guard}), name) == "confirm"


@pytest.mark.parametrize(
    ("guard", "called", "others", "expected"),
    [
        ("mcp__bank__pay", "pay", [], "confirm"),
        ("pay", "pay_v2", ["pay"], "confirm"),
        ("pay", "bank__pay", ["pay"], "confirm"),
        ("pay", "get_pay_slip", ["pay"], "execute"),
        ("pay", "repay_loan", [], "execute"),
        ("bank__pay", "shop__pay", ["bank__pay"], "execute"),
    ],
)
def test_a_name_that_is_a_tools_own_reaches_only_its_variants(guard, called, others, expected):
    assert action(Router(always_confirm={guard}), called, *others) == expected


def test_a_misspelling_of_a_servers_tool_is_an_error():
    with pytest.raises(InputError, match="mail__send_email"):
        action(Router(always_confirm={"send_emial"}), "mail__send_email")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "confirm"),
        ({"execute_from": 0, "policy": lambda call: "allow", "read_only": {erase}}, "confirm"),
        ({"allow_destructive": {pay}}, "confirm"),
        ({"allow_destructive": True, "always_confirm": {erase}}, "confirm"),
        ({"allow_destructive": True}, "execute"),
        ({"allow_destructive": {"erase"}}, "execute"),
    ],
)
def test_a_destructive_call_is_confirmed_unless_the_router_is_told_otherwise(options, expected):
    assert action(Router(**options), erase, confidence=1.0) == expected


def test_read_only_lowers_the_threshold_of_what_it_surely_lists():
    router = Router(read_only={"search", pay, renamed(functools.partial(request, "GET"), "fetch")})
    assert action(router, "search", confidence=0.5) == "execute"
    assert action(router, renamed(pay, "quote"), confidence=0.5) == "execute"
    assert action(router, "search_and_replace", confidence=0.5) == "confirm"
    assert action(router, renamed(functools.partial(request, "DELETE"), "remove"), confidence=0.5) == "confirm"
    with pytest.raises(InputError, match="docs__search"):
        action(router, "docs__search")


def test_a_calibration_for_other_weights_says_how_to_refit_it():
    with pytest.raises(InputError, match=r"other weights.*needle-adapters eval .* --save"):
        action(Router(calibration=Calibration("smollm2-tools", "former")), pay)
