"""Values judged against the lists in results and in the system text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from needle_core.gates.records import match_record
from needle_core.text.records import listings_of
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call, Conversation, Turn
from tests.gates.scripted import TEXT, calls, one_of, propose
from tests.gates.scripted import schema as tool_schema

ROOMS = [{"id": "R81A", "name": "lobby"}, {"id": "R27Q", "name": "press-office"}, {"id": "R93M", "name": "press-hall"}]
PEOPLE = [
    {"id": 4, "name": "Ida Berg", "email": "ib@example.com"},
    {"id": 9, "name": "Ida Roy", "email": "r@example.com"},
]
HOME = """You run a home. Be brief.
- names: Hall Light, Entry Lamp
  domain: light
  state: 'on'
- names: Porch Light
  domain: light
  areas: Garden
- names: Garage Door
  domain: cover
"""


def judged(request, argument, value, *, result=None, system="", schema=None, call=None):
    history = (Turn("list them", (call or Call("list_rooms"),), (result,)),) if result else ()
    return match_record(request, listings_of(Conversation(request, history, system)), argument, schema or {}, value)


def outcome(*arguments, **context):
    match = judged(*arguments, **context)
    return match and (match.outcome, match.value)


LISTS = [
    "- id: R81A\n  name: lobby\n- id: R27Q\n  name: press office",
    "Rooms:\n  - name: lobby\n    id: R81A\n  - name: press office\n    id: 'R27Q'",
    "R81A:\n  name: lobby\nR27Q:\n  name: press office",
    "Rooms:\n* lobby (R81A)\n* press office (R27Q)",
    "1. lobby (id: R81A)\r\n2. **press office** (id: R27Q)",
    "- lobby: R81A\n- press office: R27Q",
    "Rooms:\n  lobby: R81A\n  press office: R27Q",
    "lobby = R81A\npress office = R27Q",
    "name: lobby, id: R81A\nname: press office, id: R27Q",
    "Name: lobby\nID: R81A\n\nName: press office\nID: R27Q",
    "| Name | Id |\n|---|---|\n| lobby | R81A |\n| press office | R27Q |",
    "```csv\nid,name\nR81A,lobby\nR27Q,press office\n```",
    json.dumps(ROOMS[:2], indent=2),
]
RESULTS = [
    ROOMS,
    {"ok": True, "rooms": ROOMS},
    json.dumps(ROOMS),
    str(ROOMS),
    [{"type": "text", "text": json.dumps({"rooms": ROOMS})}],
    {"lobby": "R81A", "press office": "R27Q"},
    {"R81A": {"name": "lobby"}, "R27Q": {"name": "press office"}},
    [("lobby", "R81A"), ("press office", "R27Q")],
    "NAME           ID\nlobby          R81A\npress office   R27Q",
    "lobby - R81A\npress office - R27Q",
]


@pytest.mark.parametrize(
    "context", [{"system": f"Be brief.\n{text}"} for text in LISTS] + [{"result": each} for each in RESULTS + LISTS]
)
def test_every_layout_of_a_list_reads_the_same(context):
    request = "book the press office"
    match = judged(request, "room_id", "R27Q", **context)
    assert (match.outcome, match.source) == ("grounded", *context)
    assert [request[start:end] for start, end in match.spans] == ["press", "office"]
    assert outcome(request, "room_id", "press office", **context) == ("replace", "R27Q")
    assert outcome(request, "room_id", "R81A", **context) == ("unnamed", "R81A")
    assert outcome("book the second one", "room_id", "R27Q", **context) == ("grounded", "R27Q")


@pytest.mark.parametrize(
    ("request_", "value", "expected"),
    [
        ("book the press room", "R27Q", ("ambiguous", "R27Q")),
        ("book the press room", "press", ("ambiguous", "press")),
        ("book the hall", "R93M", ("grounded", "R93M")),
        ("book #lobby", "#lobby", ("replace", "R81A")),
        ("book the lobby", "R81AA", ("replace", "R81A")),
        ("book the lobby", "X555", None),
        ("book R81AA, by the lobby", "R81AA", None),
        ("book R93M", "R93M", ("grounded", "R93M")),
        ("book the last one", "R81A", ("replace", "R93M")),
        ("book the 2nd room", "R27Q", ("grounded", "R27Q")),
        ("book the fifth one", "R93M", ("unnamed", "R93M")),
        ("book a room on the 2nd", "R27Q", ("unnamed", "R27Q")),
        ("book one for the first week", "R81A", ("unnamed", "R81A")),
        ("book the first one that is free", "R81A", ("unnamed", "R81A")),
        ("book the lobby and the press hall", "R93M", ("grounded", "R93M")),
    ],
)
def test_an_id_is_grounded_only_by_its_own_entry(request_, value, expected):
    assert outcome(request_, "room_id", value, result=ROOMS) == expected


@pytest.mark.parametrize(
    ("request_", "argument", "value", "expected"),
    [
        ("turn on the hall lights", "name", "hall lights", ("replace", "Hall Light")),
        ("entry lamp off", "name", "Hall Light", ("grounded", "Hall Light")),
        ("the light in the garden", "name", "Porch Light", ("grounded", "Porch Light")),
        ("turn on the porch light", "name", "Hall Light", ("unnamed", "Hall Light")),
        ("turn on the light", "name", "Hall Light", ("ambiguous", "Hall Light")),
        ("turn on the garage light", "name", "Garage Door", ("ambiguous", "Garage Door")),
        ("hall and porch lights on", "name", "Hall Light", ("grounded", "Hall Light")),
        ("add milk to my list", "item", "Garage Door", ("unnamed", "Garage Door")),
        ("add a scene called porch", "name", "porch", None),
        ("all the lights off", "domain", "light", ("grounded", "light")),
        ("turn on the porch light", "domain", "Porch Light", ("unnamed", "Porch Light")),
        ("turn on the light", "name", "Light", ("ambiguous", "Light")),
        ("turn on the attic light", "name", "attic light", ("ambiguous", "attic light")),
        ("vacuum the garden", "area", "Garden", None),
    ],
)
def test_devices_in_the_system_text(request_, argument, value, expected):
    assert outcome(request_, argument, value, system=HOME) == expected


def test_a_named_entry_grounds_its_kind_but_not_its_state():
    choice = {"system": HOME, "schema": {"enum": ["light", "cover", "on"]}}
    assert outcome("shut the garage door", "domain", "cover", **choice) == ("grounded", "cover")
    assert outcome("shut the garage door", "domain", "light", **choice) is None
    assert outcome("entry lamp off", "state", "on", **choice) is None


def test_what_other_entries_share_does_not_account_for_a_name():
    assert judged("entry lamp off", "domain", "light", system=HOME).spans == ()
    assert judged("hall lights off", "domain", "light", system=HOME).spans == ((5, 11),)
    lamps = "- name: Desk Lamp\n  area: Den\n- name: Wall Lamp\n  area: Den\n- name: Oil Lamp\n  area: Shed"
    assert outcome("lamps on", "area", "Den", system=lamps) == ("unnamed", "Den")


def test_the_argument_decides_which_field_it_gets():
    assert outcome("mail Ida Roy", "to", "Ida Roy", result=PEOPLE, schema={"format": "email"})[1] == "r@example.com"
    assert outcome("promote Berg", "user_id", 4, result=PEOPLE) == ("grounded", 4)
    assert outcome("promote Berg", "user_id", 9, result=PEOPLE) == ("unnamed", 9)
    assert outcome("show nine of Berg's posts", "limit", 9, result=PEOPLE) is None
    assert judged("promote Ida", "user_id", 4, result=PEOPLE).entries == ("Ida Berg", "Ida Roy")


def test_entries_of_a_folder_have_its_path():
    listed = {"result": "[FILE] rota.txt\n[FILE] menu.txt", "call": Call("ls", {"path": "/srv/cafe"})}
    assert outcome("read the menu", "path", "/srv/cafe/menu.txt", **listed) == ("grounded", "/srv/cafe/menu.txt")
    assert outcome("read the first one", "path", "/srv/cafe/menu.txt", **listed) == ("replace", "/srv/cafe/rota.txt")


@pytest.mark.parametrize("result", ["Porto, Norte, Portugal", {"city": "Porto", "country": "Portugal"}, ["Porto"]])
def test_one_fact_is_not_a_list_to_choose_from(result):
    assert outcome("is it raining outside?", "city", "Porto", result=result) is None


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("ab1 \n\t-:|,=#[]{}()'\"", max_size=60))
def test_any_text_can_be_read_and_grounds_nothing_that_it_lacks(text):
    assert outcome("book the second one", "room_id", "Z9", result=text, system=text) is None


def test_facts_about_the_user_are_not_a_list_to_choose_from():
    system = "About the user:\n- Home city: Porto\n- Units: metric"
    assert outcome("is it raining outside?", "location", "Porto", system=system) is None


DOMAINS = {"type": "array", "items": one_of("light", "cover")}
DEVICE_TOOLS = as_tools([tool_schema("turn_off", "Turn off or close", name_=TEXT, area_=TEXT, domain_=DOMAINS)])


@pytest.mark.parametrize(
    ("request_", "written", "added"),
    [
        ("turn off the porch light", "name='Porch Light'", ", domain=['light']"),
        ("close the garage door", "name='Garage Door'", ", domain=['cover']"),
        ("turn off the garden lights", "area='Garden'", ", domain=['light']"),
        ("turn off the garden", "area='Garden'", ""),
        ("turn off the garden, but not the lights", "area='Garden'", ""),
    ],
)
def test_a_call_is_narrowed_to_the_kind_of_entry_that_the_request_names(request_, written, added):
    proposal = propose(request_, f"turn_off({written})", system=HOME, tools=DEVICE_TOOLS)
    assert proposal.calls == calls(f"turn_off({written}{added})")
