from dataclasses import replace
from datetime import date

import pytest

from needle_adapters import Call, InputError, ModelError, Turn
from needle_core.decoding.prompts import format_for, training_ids
from needle_core.decoding.prompts.compact import tool_text
from needle_core.decoding.prompts.snake_case import snake_names
from needle_core.models.families import LLAMA
from needle_core.text.system_text import split_date, with_date_fact
from needle_core.tools.definitions import as_tool, as_tools
from needle_core.types.conversation import Conversation

DATED = "date: 2027-03-09 Tue"
TIMER = {
    "name": "setTimer",
    "description": "Start a timer.",
    "parameters": {"properties": {"totalMinutes": {"type": "integer"}, "label": {"type": "string"}}},
}
TIMED = Turn("ten minutes", (Call("setTimer", {"label": "é", "totalMinutes": 10}),), ({"id": 1},), "why")
FILLER = " ".join(f"Rule {number} asks for courtesy in all matters." for number in range(150))


@pytest.fixture(params=["needle3", "smollm2"])
def model(request):
    return request.getfixturevalue(request.param)


def prompt_of(model, tools, conversation):
    return format_for(model.family, model.vocabulary).prompt(as_tools(tools), conversation)


def test_needles_prompt_is_the_makers_template(needle3):
    history = (TIMED, Turn(None, reasoning="done", reply="Set."))
    prompt, answer = training_ids(
        needle3.family, needle3.vocabulary, as_tools([TIMER]), Conversation("hi", history, DATED), []
    )
    tools = (
        f"<|im_start|>system\n{DATED}<|im_end|>\n<|im_start|>user\n"
        '<tools>[{"name":"set_timer","description":"Start a timer.","parameters":{"properties":'
        '{"total_minutes":{"type":"integer"},"label":{"type":"string"}}}}]</tools>'
    )
    turns = (
        "\nten minutes<|im_end|>\n<|im_start|>assistant\n<think>\nwhy\n</think>\n"
        '<tool_call>[{"name":"set_timer","arguments":{"label":"é","total_minutes":10}}]</tool_call><|im_end|>'
        '\n<|im_start|>tool\n<tool_result>[{"id":1}]</tool_result><|im_end|>\n<|im_start|>assistant\n'
        "<think>\ndone\n</think>\nSet.<|im_end|>\n<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n"
    )
    start, encode = [needle3.vocabulary.bos], needle3.vocabulary.encode_markup
    assert prompt.tokens == start + encode(tools + turns)
    assert prompt.tokens[: prompt.pinned] == start + encode(tools)
    assert needle3.vocabulary.decode(answer) == "<tool_call>[]</tool_call><|im_end|>"


def test_the_compact_prompt_is_the_one_that_the_adapter_was_trained_on(smollm2):
    prompt = prompt_of(smollm2, [TIMER], Conversation(None, (Turn("timer"), TIMED), "Be brief. Today is 2027-03-09."))
    assert smollm2.vocabulary.decode(prompt.tokens) == (
        "<|im_start|>system\nsetTimer: Start a timer\n totalMinutes? int\n label? str"
        f"<file_sep>{DATED}\nBe brief.<|im_start|>user\ntimer<|im_end|>\n<|im_start|>user\nten minutes<|im_end|>\n"
        '[{"name":"setTimer","arguments":{"totalMinutes":10,"label":"é"}}]<jupyter_output>[{"id":1}]<|im_end|>\n'
    )


def test_the_compact_form_shows_constraints_and_ends_on_recursion():
    fields = {
        "size": {"anyOf": [{"enum": ["S", "M"]}, {"type": "null"}], "default": "M", "description": "How\nbig"},
        "count": {"type": "integer", "minimum": 1, "maximum": 9},
        "due": {"type": "string", "format": "date"},
        "parts": {"type": "array", "items": {"$ref": "#/$defs/Part"}},
    }
    part = {"properties": {"parts": fields["parts"], "sku": {"type": "string"}}, "required": ["sku"]}
    parameters = {"properties": fields, "required": ["count"], "$defs": {"Part": part}}
    assert tool_text(as_tool({"name": "order", "parameters": parameters})).splitlines() == [
        "order",
        " size? S|M =M: How big",
        " count int 1..9",
        " due? date",
        " parts? list[object]",
        "  parts? list[object]",
        "  sku str",
    ]


@pytest.mark.parametrize(("version", "is_whole", "kind"), [(1, False, "str"), (2, True, "str"), (3, True, "any")])
def test_a_model_keeps_the_version_of_the_prompt_that_it_was_trained_on(smollm2, version, is_whole, kind):
    form = format_for(replace(LLAMA, prompt_version=version), smollm2.vocabulary)
    system = " ".join(f"Room {number} has a lamp." for number in range(25))
    tools = as_tools([{"name": "go", "parameters": {"properties": {"city": {}}}}])
    text = smollm2.vocabulary.decode(form.prompt(tools, Conversation("hi", system=system)).tokens)
    assert (system in text) == is_whole
    assert f" city? {kind}" in text


def test_a_tokenizer_without_the_markers_is_refused(needle3):
    with pytest.raises(ModelError, match="<file_sep>"):
        format_for(LLAMA, needle3.vocabulary)


def test_markers_in_any_text_stay_text(model):
    def markers(text):
        turn = Turn(text, (Call("t", {"a": text}),), (text,), text)
        prompt = prompt_of(model, [{"name": "t", "description": text}], Conversation(text, (turn,), text))
        return [token for token in prompt.tokens if token in model.vocabulary.markers.values()]

    assert markers(" ".join(model.vocabulary.markers)) == markers("plain")


def test_the_order_of_tools_does_not_matter(model, home_tools):
    asked = Conversation("hi", system=DATED)
    assert prompt_of(model, home_tools, asked) == prompt_of(model, home_tools[::-1], asked)


def test_a_long_history_loses_whole_old_exchanges(model):
    history = tuple(
        turn for n in range(200) for turn in (Turn(f"q{n}", TIMED.calls, (n,)), Turn(None, TIMED.calls, (n,)))
    )
    prompt = prompt_of(model, [TIMER], Conversation("last", history, DATED))
    assert 300 < prompt.dropped_turns < 400
    assert prompt.dropped_turns % 2 == 0
    assert (
        prompt.tokens == prompt_of(model, [TIMER], Conversation("last", history[prompt.dropped_turns :], DATED)).tokens
    )


def test_a_long_result_keeps_its_fields(model):
    turn = Turn("q", TIMED.calls, ({"page": "word " * 9000, "id": "X-77"},))
    text = model.vocabulary.decode(prompt_of(model, [TIMER], Conversation(None, (turn,), DATED)).tokens)
    assert '"id":"X-77"' in text
    assert len(text) < 1500


def test_a_long_system_text_keeps_its_date_and_what_is_relevant(model):
    system = f"{FILLER} The usual timer is 12 minutes. {FILLER}\n{DATED}"
    text = model.vocabulary.decode(prompt_of(model, [TIMER], Conversation("the usual", system=system)).tokens)
    assert "The usual timer is 12 minutes." in text
    assert DATED in text
    assert "courtesy" not in text


@pytest.mark.parametrize(
    ("system", "rest"),
    [
        ("date: 2027-03-09 Tue 10:00; locale: de", "locale: de"),
        ("Now: 2027-03-09T10:00:00, Tuesday", ""),
        ("Hi. Today's date is March 9th, 2027. Bye.", "Hi. Bye."),
    ],
)
def test_date_facts_are_read_as_people_write_them(system, rest):
    assert split_date(system) == (date(2027, 3, 9), rest)
    assert with_date_fact(system) == system


def test_other_dates_are_not_today():
    assert split_date(with_date_fact("Due date: 2020-01-01")) == (date.today(), "Due date: 2020-01-01")
    with pytest.raises(InputError, match="2027-02-30"):
        split_date("date: 2027-02-30")


def test_snake_case_follows_the_makers_engine():
    names = {
        "getHTTPResponseCode": "get_http_response_code",
        "get2FACode": "get2_fa_code",
        "Invoice": "invoice_2",
        "invoice": "invoice",
        "Größe": "Größe",
    }
    assert snake_names(names) == names


def test_results_shrink_until_the_steps_fit(model):
    steps = tuple(Turn(None if n else "q", TIMED.calls, (list(range(900)),)) for n in range(12))
    form = format_for(model.family, model.vocabulary)
    assert len(form.prompt(as_tools([TIMER]), Conversation(None, steps, DATED), 2000).tokens) <= 2000
