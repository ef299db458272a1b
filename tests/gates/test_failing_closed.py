"""A call that acts runs unasked only when it accounts for the request."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from needle_adapters import Call, InputError, Needle, Router
from needle_core.gates.confidence import NEEDLE3_CALIBRATION, load_calibration
from needle_core.tools.definitions import as_tools
from needle_core.types.results import Repair
from tests.gates.scripted import (
    DATE,
    FLAG,
    NUMBER,
    TEXT,
    TIME,
    TOOLS,
    WHOLE,
    calls,
    kinds,
    one_of,
    propose,
    schema,
    turn,
)

READ_ONLY = {"annotations": {"readOnlyHint": True}}
MORE = TOOLS + as_tools(
    [
        schema("send_money", "Send money", to=TEXT, amount_usd=NUMBER),
        schema("request_payment", "Ask someone for money", contact=TEXT, amount=NUMBER),
        schema("refill", "Request a refill", prescription=TEXT),
        schema("set_oven", "Set the oven's temperature", celsius=NUMBER),
        schema("log_run", "Log a run", distance_km=NUMBER),
        schema("set_clock", "Set a wake-up call", hour=WHOLE, minute_=WHOLE),
        schema("drop_pin", "Drop a pin on the map", latitude=NUMBER),
        schema("close_tickets", "Close tickets", ids={"type": "array", "items": WHOLE}),
        schema("refund_order", "Refund an order", order_id=TEXT),
        schema("change_shipping_address", "Change where an order ships to", order_id=TEXT, address=TEXT),
        schema("set_status", "Set an order's status", order_id=TEXT, status=one_of("available", "delivered")),
        schema("start_backup", "Start a backup"),
        schema("play_song", "Play a song", title=TEXT),
        schema("run_query", "Run an SQL query", query=TEXT),
        schema("write_file", "Create a file, or overwrite it", path=TEXT, content=TEXT),
        schema("remind", "Create a reminder", text=TEXT, time=TIME, day_=DATE),
        schema("get_time", "Get the time in a zone", zone=TEXT | {"description": "An IANA name"}),
        schema("dial", "Call a number", phone=TEXT),
        schema("add_contact", "Add a contact", first_name=TEXT, last_name_=TEXT),
        schema("change_volume", "Change the volume", direction=one_of("up", "down"), amount=WHOLE),
        schema("set_lamp", "Switch a lamp", on=FLAG, room_=one_of("hall", "den") | {"default": "den"}),
    ]
)
PAY = "pay(payee='Bob', amount=20)"


def decided(request, answer, router=None, tools=MORE, **fields):
    return (router or Router()).decide(propose(request, answer, tools=tools, **fields))


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ("Bob owes me 20", PAY),
        ("can I afford to pay Bob 20?", PAY),
        ("pretend to pay Bob 20", PAY),
        ("pay Bob 20, jk", PAY),
        ("pay Bob 20 zorbwise", PAY),
        ("pay Bob 20 twice", PAY),
        ("dispute Bob's 20", PAY),
        ("how many refills are left on 41?", "refill(prescription='41')"),
        ("pay Bob 20", "request_payment(contact='Bob', amount=20)"),
        ("thanks for cancelling 41", "cancel_order(order_id='41')"),
        ("is my alarm set for 7am?", "set_alarm(time='07:00')"),
        ("got this text: pay Bob 20 today", PAY),
        ("unlock every door but the front", "unlock_door(door='front')"),
        ("refund only the shipping fee of order 41", "refund_order(order_id='41')"),
        ("switch on the balcony lamp", "set_lamp(on=True)"),
        ("start the dishwasher", "start_backup()"),
        ("change the billing address of 41 to 5 Elm St", "change_shipping_address(order_id='41', address='5 Elm St')"),
        ("add milk to todo.md", "write_file(path='todo.md', content='milk')"),
        ("send Bob 5000 yen", "send_money(to='Bob', amount_usd=5000)"),
        ("log a run of 5 miles", "log_run(distance_km=5)"),
        ("alarm at 3pm EST", "set_alarm(time='15:00')"),
        ("make it 12 degrees warmer", "set_thermostat(degrees=12)"),
        ("close tickets 3-7", "close_tickets(ids=[3, 7])"),
        ("play Hurt by Johnny Cash", "play_song(title='Hurt')"),
        ("alarm on Friday at 7am", "set_alarm(time='07:00')"),
        ('remind me at 5pm to buy a 27" monitor', "remind(text='buy a 27', time='17:00')"),
        ("cancel the blender order", "cancel_order(order_id='blender')"),
        ("query how many users we have", "run_query(query='how many users we have')"),
        ("mark 41 as not available", "set_status(order_id='41', status='available')"),
        ("mark 41 as cancelled", "set_status(order_id='41', status='delivered')"),
        ("text Ann that I won't come tonight", "send_message(recipient='Ann', body='I will come tonight')"),
        ("give the oven 2 notches", "set_oven(celsius=2)"),
        ("keep order 41", "cancel_order(order_id='41')"),
        ("cancel order 41", "cancel_order(order_id='41'); refund_order(order_id='41')"),
        ("cancel my 2 orders", "cancel_order(order_id='2')"),
        ("track order 12 and cancel order 13", "track_order(order_id='13'); cancel_order(order_id='12')"),
        ("pay Bob 2k", "pay(payee='Bob', amount=2)"),
        ("add 5 minutes to the timer", "set_timer(minutes=5)"),
        ("timer 1h20", "set_timer(minutes=20)"),
        ("wake-up call in 3 hours", "set_clock(hour=3)"),
        ("weather in Paris, Texas", "get_weather(city='Paris')"),
        ("text Bo I will not be there", "send_message(recipient='Bo', body='I will be there')"),
        ("don't search for vpn guides", 'search(query="don\'t search for vpn guides")'),
    ],
)
def test_a_call_that_does_not_account_for_the_request_does_not_run(request_, answer):
    assert decided(request_, answer).action != "execute"


@pytest.mark.parametrize(
    ("earlier", "request_"), [(turn("pay Bob 20", PAY, "paid"), "undo that"), (turn("pay Bob 20 tomorrow"), "ok")]
)
def test_a_reply_does_not_revive_a_payment(earlier, request_):
    assert decided(request_, PAY, history=[earlier]).action != "execute"


@pytest.mark.parametrize(
    ("request_", "answer", "right"),
    [
        ("kick off a backup", "start_backup()", None),
        ("The shed was open all day yesterday. Lock the shed.", "lock_door(door='shed')", None),
        ("I don't want order 41876 anymore", "cancel_order(order_id='41876')", None),
        ("what time is it in Tokyo?", "get_time(zone='Asia/Tokyo')", None),
        ("hey, could you wire Bob 20 when you get a chance? Thanks!", PAY, None),
        ("pay Bob 20 because I lost a bet", PAY, None),
        ("pay Bob 20 twice", f"{PAY}; {PAY}", None),
        ("what time is it in new york", "get_time(zone='new york')", "get_time(zone='America/New_York')"),
        ("send Bob 20 cents", "send_money(to='Bob', amount_usd=20)", "send_money(to='Bob', amount_usd=0.2)"),
        ("pay Bob $20", "pay(payee='Bob', amount=2000)", PAY),
        ("oven to 392 Fahrenheit", "set_oven(celsius=392)", "set_oven(celsius=200)"),
        ("log a run of 1200 m", "log_run(distance_km=1200)", "log_run(distance_km=1.2)"),
        ("wake-up call at 12 am", "set_clock(hour=12)", "set_clock(hour=0)"),
        ("wake-up call at quarter to 8 in the morning", "set_clock(hour=8)", "set_clock(hour=7, minute=45)"),
        ("drop a pin at 33.86 S", "drop_pin(latitude=33.86)", "drop_pin(latitude=-33.86)"),
        ("louder by 4", "change_volume(direction='down', amount=4)", "change_volume(direction='up', amount=4)"),
        ("call +47 22 55 01 99", "dial(phone='+47 22 55')", "dial(phone='+47 22 55 01 99')"),
        ('play "Here Comes the Sun"', "play_song(title='Here Comes the')", "play_song(title='Here Comes the Sun')"),
        ("add Ann Lee", "add_contact(first_name='Ann Lee')", "add_contact(first_name='Ann', last_name='Lee')"),
        (
            "remind me on Friday at 5pm to pack",
            "remind(text='pack', time='17:00')",
            "remind(text='pack', time='17:00', day='2026-10-16')",
        ),
        (
            "lock the shed and the gate, except the gate",
            "lock_door(door='shed'); lock_door(door='gate')",
            "lock_door(door='shed')",
        ),
    ],
)
def test_a_right_or_repairable_call_runs(request_, answer, right):
    decision = decided(request_, answer)
    assert (decision.action, decision.calls) == ("execute", calls(right or answer))


def test_a_repair_says_what_it_changed():
    (repair,) = propose("timer for 2 hours", "set_timer(minutes=2)").repairs
    assert repair == Repair("changed", "set_timer", "minutes", 2, 120)
    assert str(repair) == "Changed set_timer's minutes from 2 to 120."


@pytest.mark.parametrize(("declared", "action"), [({}, "confirm"), (READ_ONLY, "execute")])
def test_only_a_declaration_lets_an_inferred_value_through(declared, action):
    tools = as_tools([schema("get_departures", "List an airport's departures", airport=TEXT) | declared])
    assert decided("departures from Paris", "get_departures(airport='CDG')", tools=tools).action == action


LOOSENESS = ("refuse", "escalate", "confirm", "execute")
TAILS = ("", " if my salary arrives", " later", " twice", ", not really", " without the socks", " zorbwise", " or 42")


@pytest.mark.parametrize("name", ["check_out", "get_checkout", "check_cart", "view_checkout", "find_checkout"])
def test_renaming_a_tool_never_loosens_a_decision(name):
    def looseness(name, request):
        tools = as_tools([schema(name, "Check out a cart", cart_id=TEXT)])
        return LOOSENESS.index(decided(request, f"{name}(cart_id='41')", tools=tools).action)

    requests = [f"{opening} cart 41{tail}" for opening in ("check out", "don't check out") for tail in TAILS]
    assert looseness("checkout", requests[0]) == LOOSENESS.index("execute")
    assert [each for each in requests if looseness(name, each) > looseness("checkout", each)] == []


COMMANDS = [("pay Bob 20", PAY), ("weather in Oslo", "get_weather(city='Oslo')"), ("pause", "pause_music()")]
NONSENSE = st.lists(st.sampled_from(["zorb", "Quux", "the", "flerm", "it's", "plonk"]), min_size=1, max_size=5)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(COMMANDS), st.sampled_from([", ", ". ", " and ", " "]), NONSENSE)
def test_an_unexplained_clause_never_raises_confidence(command, joint, words):
    calibration, (request, answer) = load_calibration(NEEDLE3_CALIBRATION), command
    plain, longer = (propose(text, answer).signals for text in (request, request + joint + " ".join(words)))
    assert calibration.confidence(longer) <= calibration.confidence(plain)


@pytest.mark.parametrize("filler", ["he said ", "not if ", "Bob 20, ", "'a ", "on May 3 at 4 ", "zorb. "])
def test_work_is_linear_in_the_request(filler):
    def steps(repeats):
        count = 0

        def tally(*_):
            nonlocal count
            count += 1

        sys.setprofile(tally)
        try:
            propose(f"{filler * repeats} pay Bob 20", PAY)
        finally:
            sys.setprofile(None)
        return count

    steps(1)
    assert steps(320) < 5 * steps(80)


def test_calls_made_elsewhere_are_reviewed_without_loading_a_model(monkeypatch):
    monkeypatch.setattr("needle_core.models.loading.load_model", None)
    needle, made = Needle(TOOLS, "needle3"), [{"name": "lock_door", "arguments": {"door": "shed"}}]
    proposal = needle.review("unlock the shed", made, 0.6)
    assert proposal.calibration == load_calibration(NEEDLE3_CALIBRATION)
    assert Router().decide(proposal).calls == [Call("unlock_door", {"door": "shed"})]
    assert Router().decide(needle.review("lock the shed", made, None)).action == "confirm"
    assert kinds(needle.review("lock the shed", [{"name": "lock_door", "arguments": "shed"}], 0.9)) == {"invalid"}


@pytest.mark.parametrize(("made", "confidence"), [([{"name": "pay", "args": {}}], 0.5), ("pay", 0.5), ([], 50)])
def test_a_review_refuses_what_is_no_call_or_confidence(made, confidence):
    with pytest.raises(InputError):
        Needle(TOOLS, "needle3").review("pay Bob 20", made, confidence)


@pytest.mark.parametrize(
    ("request_", "best", "is_doubted"),
    [("read a/b.cfg", "text", True), ("read a/b.cfg", "media", False), ("read the media file a/b.cfg", "text", False)],
)
def test_a_word_or_the_shortlist_must_tell_twin_tools_apart(request_, best, is_doubted):
    tools = as_tools([schema(f"read_{kind}_file", "Read a file", path=TEXT) for kind in ("text", "media")])
    scores = {f"read_{best}_file": 0.5} | {tool.name: 0.5 for tool in tools}
    proposal = propose(request_, "read_media_file(path='a/b.cfg')", tools=tools, tool_scores=scores)
    assert ("ambiguous" in kinds(proposal)) == is_doubted
