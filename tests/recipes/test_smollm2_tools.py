from datetime import date, timedelta
from random import Random

import pytest
from dateutil.parser import parse

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import rewording, values
from recipes.smollm2_tools.corpus import Corpus
from recipes.smollm2_tools.expansion import Expansion
from recipes.smollm2_tools.mix import SHARES, Mix, held_out
from recipes.smollm2_tools.templates import read_toolsets, violations

TODAY = date(2027, 3, 9)
HEAD = """=== Garden
@ water: Water a zone
  zone: str # Its name
  minutes?: int[1,120] = 5
  at?: datetime
  pattern?: {mode: enum[drip,fine spray], hours?: list[int]}
$zone = lawn | rose bed
$how = gently => "drip"
$n = int 21..29
"""


def read(tmp_path, lines):
    (tmp_path / "set.txt").write_text(HEAD + lines)
    [toolset], faults = read_toolsets(tmp_path / "set.txt")
    return toolset, faults


def draws(tmp_path, lines):
    toolset, faults = read(tmp_path, lines)
    assert not faults
    return [Expansion(toolset, Random(seed), TODAY).turns(toolset.dialogues[0]) for seed in range(30)]


def test_an_optional_part_takes_its_arguments_with_it(tmp_path):
    turns = draws(tmp_path, "> water the lawn[ {how} for {n}m] -> water(zone=?, minutes={n})")
    assert {len(turn.calls[0].arguments) for [turn] in turns} == {1, 2}
    for [turn] in turns:
        minutes = turn.calls[0].arguments.get("minutes")
        assert turn.query == "water the lawn" + (f" gently for {minutes}m" if minutes else "")
        assert turn.calls[0].arguments["zone"] is None


def test_an_object_goes_when_its_values_go(tmp_path):
    turns = draws(tmp_path, '> water it[ {how}] -> water(zone="it", pattern={mode: {how}})')
    assert {turn.query: turn.calls[0].arguments.get("pattern") for [turn] in turns} == {
        "water it": None,
        "water it gently": {"mode": "drip"},
    }


def test_turns_share_slots_and_results(tmp_path):
    lines = """> {zone} {how} -> water(zone={zone}, pattern={mode: {how}, hours: [1, 2]})
<< {"dry": "{zone2}"} -> water(zone={zone2})"""
    for first, second in draws(tmp_path, lines):
        zone, dry = first.query.removesuffix(" gently"), first.results[0]["dry"]
        assert first.calls == (Call("water", {"zone": zone, "pattern": {"mode": "drip", "hours": [1, 2]}}),)
        assert second == Turn(None, (Call("water", {"zone": dry}),))
        assert dry != zone


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("> hi -> feed()", "unknown tool"),
        ("> hi {nothing} -> none", "unknown slot"),
        ("> hi -> water(zone={zone})", "not in the request"),
        ("> hi -> water(minutes=3)", "zone is required"),
        ("> hi {zone} -> water(zone=?, minutes={zone})", "not integer"),
        ("> hi -> water(zone=)", "cannot read"),
        ("  depth: floot", "unknown type"),
    ],
)
def test_a_bad_line_is_named_and_dropped(tmp_path, line, fault):
    toolset, faults = read(tmp_path, line)
    assert fault in faults[10]
    assert toolset.dialogues == []


def test_dates_and_times_mean_what_an_independent_parser_reads():
    rng, tomorrow, checked = Random(0), parse(str(TODAY + timedelta(1))), 0
    for _ in range(300):
        day, clock = values.day(rng, TODAY), values.clock(rng)
        if day.text.startswith("on ") and day.text.endswith("day"):
            assert parse(day.text, default=tomorrow).date().isoformat() == day.value
            checked += 1
        elif day.text.endswith(day.value[:4]):
            assert parse(day.text.replace("the ", ""), fuzzy=True).strftime("%Y-%m") == day.value[:7]
        if clock.text[0].isdigit() and clock.text[-1] in "mM":
            assert parse(clock.text).strftime("%H:%M") == clock.value
            checked += 1
    assert checked > 100


def test_a_value_is_mentioned_only_where_it_stands_whole_and_once():
    assert rewording.mention(5, "pay 5 of 15.5") == slice(4, 5)
    assert rewording.mention(5, "pay 5 and 5") is rewording.mention("art", "start") is None


def test_a_slot_keeps_its_backslashes(tmp_path):
    [[turn], *_] = draws(tmp_path, "$drive = D:\\new\n> water\\n{drive} -> water(zone={drive})")
    assert turn == Turn("water\nD:\\new", (Call("water", {"zone": "D:\\new"}),))


@pytest.fixture(scope="module")
def corpus():
    return Corpus(None, held_out=False)


def test_whole_tool_sets_are_held_out_and_every_shape_is_among_them(corpus):
    titles = {each.title for each in Corpus(None, held_out=True).toolsets}
    assert titles.isdisjoint(each.title for each in corpus.toolsets)
    sources = {example.source.split("+")[0] for example in held_out(500)}
    assert sources >= {"business", "servers", "records", "homes", "searches", "documents"}


@pytest.mark.parametrize("source", [source for source in SHARES if source != "public"])
def test_examples_share_their_catalogue_and_fit_its_schemas(corpus, source):
    mix = Mix(corpus, seed=0, shares={source: 1})
    for examples in (mix.draw() for _ in range(12)):
        tools = {tool["name"]: tool["parameters"] for tool in examples[0].tools}
        assert all(example.tools == examples[0].tools for example in examples)
        calls = [call for example in examples for call in example.calls]
        assert [fault for call in calls for fault in violations(call.arguments, tools[call.name], "")] == []


def test_an_id_that_the_request_names_stands_in_the_conversation(corpus):
    mix = Mix(corpus, seed=0, shares={"records": 1})
    examples = [example for _ in range(30) for example in mix.draw() if "id-" in example.source]
    ids = [
        (str(value), example.conversation)
        for example in examples
        for call in example.calls
        for key, value in call.arguments.items()
        if rewording.words_of(key)[-1] == "id" and value is not None
    ]
    assert all(value in str(conversation) for value, conversation in ids)
    assert sum(value not in conversation.request for value, conversation in ids) > 30
