import json
import random

import pytest
from jsonschema import Draft202012Validator

from needle_core.decoding.answering import Options, answer_all
from needle_core.decoding.matcher import grammar_for
from needle_core.decoding.prompts import format_for
from needle_core.decoding.sampling import Sampling
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call, Conversation

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def lend(model, tools, **changes):
    settings = {"may_be_empty": True, "parallel": True, "nullable": False} | changes
    return grammar_for(model.vocabulary, model.runtime.vocab_size, as_tools(tools), **settings).matcher()


def accepts(model, parameters, *arguments, **changes):
    calls = ",".join(f'{{"name":"t","arguments":{each}}}' for each in arguments)
    with lend(model, [{"name": "t", "parameters": parameters}], **changes) as matcher:
        assert not matcher.error
        return all(map(matcher.consume, model.vocabulary.encode(f"[{calls}]"))) and matcher.is_stopped()


def test_keys_come_in_any_order_once_each_and_required_ones_always(needle3):
    parameters = record(["b"], a=WHOLE, b=WHOLE, c=WHOLE)
    for good in ('{"b":1}', '{"c":1,"b":1,"a":1}', '{"a":1,"b":1}'):
        assert accepts(needle3, parameters, good)
    for bad in ("{}", '{"a":1}', '{"b":1,"b":1}', '{"b":1,"d":1}', '{"b":1,}', '{"b": 1}', '{"b":null}'):
        assert not accepts(needle3, parameters, bad)


def test_the_modes_set_the_number_of_calls_and_allow_null(needle3):
    parameters = record(["a"], a=WHOLE, b=WHOLE)
    assert accepts(needle3, parameters)
    assert not accepts(needle3, parameters, may_be_empty=False)
    assert accepts(needle3, parameters, '{"a":1}', '{"a":2}')
    assert not accepts(needle3, parameters, '{"a":1}', '{"a":2}', parallel=False)
    assert accepts(needle3, parameters, '{"a":null}', nullable=True)
    assert not accepts(needle3, parameters, '{"a":1,"b":null}', nullable=True)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"anyOf": [{"type": "integer", "maximum": 3}, {"type": "null"}]}, [3, None], [4, "3"]),
        ({"type": ["string", "boolean"]}, ["a", True], [1]),
        ({"type": "number", "minimum": -90, "maximum": 90}, [-0.12, 90, 0], [-90.5]),
        ({"type": "number", "exclusiveMinimum": 0, "maximum": 1.7976931348623157e308}, [0.001, 10**20], [0, -1]),
        ({"type": "number", "multipleOf": 0.25}, [0.5], ["0.5"]),
        ({"type": "integer", "minimum": -(2**53), "maximum": 2**53}, [-5, 2**53], [2**53 + 1]),
        (
            {"enum": [1, 10, "auto", 'in"', "摄氏", "a\\b", "\x7f\n"]},
            [1, 10, 'in"', "摄氏", "a\\b", "\x7f\n"],
            [100, "1"],
        ),
        ({"enum": [f"zone/{n}" for n in range(5000)]}, ["zone/4999", "zone/4"], ["zone/5000"]),
        ({"const": True}, [True], [False]),
        ({"type": "string", "format": "date"}, ["2027-03-09"], ["tomorrow"]),
        ({"type": "string", "format": "time"}, ["07:30", "07:30:00", "07:30:00Z"], ["7pm"]),
        ({"type": "string", "format": "date-time"}, ["2027-03-09T07:30:00", "2027-03-09T07:30:00+01:00"], ["soon"]),
        ({"type": "string", "format": "path"}, ["/a b"], [1]),
        ({"type": "string", "format": "email", "pattern": r"^(?!\.)\S+$"}, ["a@example.org"], ["a"]),
        ({"type": "string", "pattern": r"\S"}, [' say "hi"\n'], [" "]),
        ({"type": "string", "minLength": 1, "maxLength": 262144}, ['a\n"b"\\'], [""]),
        ({"type": "string", "maxLength": 3}, ['"\n'], ["abcd"]),
        ({"type": "array", "items": WHOLE, "minItems": 2, "maxItems": 3}, [[1, 2], [1, 2, 3]], [[1], [1, 2, 3, 4]]),
        ({"type": "array", "items": WHOLE, "minItems": 1, "maxItems": 500, "uniqueItems": True}, [[1]], [[]]),
        ({"type": "array", "prefixItems": [WHOLE, TEXT], "minItems": 2, "maxItems": 2}, [[1, "a"]], [["a", 1], [1]]),
        ({"type": "array", "items": {}}, [[], [{"a": [1, None]}, "b"]], [{}]),
        ({"type": "object"}, [{}, {"a": {"b": 1.5}}], [[]]),
        ({"type": "object", "additionalProperties": WHOLE, "propertyNames": {"enum": ["S"]}}, [{"S": 1}], [{"M": 1}]),
        ({"type": "object", "patternProperties": {"^x": WHOLE}}, [{"xy": 1}], [{"xy": "a"}]),
        ({"oneOf": [record(["a"], a=WHOLE), record(["a", "b"], a=WHOLE, b=TEXT)]}, [{"b": "", "a": 1}], [{"b": ""}]),
        ({"allOf": [record(["a"], a=WHOLE), record(["b"], b=TEXT)]}, [{"b": "", "a": 1}], [{"a": 1}]),
        (record(a=False, b={"type": "string", "enum": [1]}, c=WHOLE), [{"c": 1}], [{"a": 1}, {"b": 1}]),
        ({"type": "array", "items": {"$ref": "#"}}, [[{"x": [{"x": []}]}]], [[{}]]),
        (record(["k69"], **{f"k{n}": WHOLE for n in range(70)}), [{"k68": 1, "k69": 1}], [{"k1": 1}]),
    ],
)
def test_each_kind_of_schema(needle3, schema, good, bad):
    for values, expected in ((good, True), (bad, False)):
        for value in values:
            text = json.dumps({"x": value}, separators=(",", ":"), ensure_ascii=False)
            assert accepts(needle3, record(["x"], x=schema), text) == expected, text


@pytest.mark.parametrize("kind", ["number", "integer"])
def test_bounds_allow_every_spelling_of_every_number_within_them(needle3, kind):
    magnitudes = ["0", "1", "9", "10", "19", "100", "909"]
    if kind == "number":
        magnitudes += ["0.0", "0.05", "0.5", "0.50", "0.7", "0.75", "0.750", "0.751", "1.00", "9.9", "19.99", "100.01"]
    numbers, rng = [*magnitudes, *(f"-{each}" for each in magnitudes if float(each))], random.Random(0)
    for _ in range(40):
        low, high = sorted(map(json.loads, rng.sample(numbers, 2)))
        bounds = [
            (rng.choice(["minimum", "exclusiveMinimum"]), low),
            (rng.choice(["maximum", "exclusiveMaximum"]), high),
        ]
        schema = {"type": kind, **dict(rng.sample(bounds, rng.randint(1, 2)))}
        if valid := [each for each in numbers if Draft202012Validator(schema).is_valid(json.loads(each))]:
            allowed = [each for each in numbers if accepts(needle3, record(["x"], x=schema), f'{{"x":{each}}}')]
            assert allowed == valid, schema


def test_a_tool_that_declares_no_arguments_takes_none(needle3):
    assert accepts(needle3, {"type": "object"}, "{}")
    assert not accepts(needle3, {"type": "object"}, '{"a":1}')
    assert accepts(needle3, {"type": "object", "additionalProperties": True}, '{"a":1}')


def test_forced_tokens_are_those_of_training(smollm2):
    tools = [
        {"name": "forecast", "parameters": record(["kind"], kind={"enum": ["meteorological", "marine"]})},
        {"name": "foreman_call", "parameters": record(["user_id", "user_name"], user_id=WHOLE, user_name=TEXT)},
    ]
    calls = [Call("forecast", {"kind": "meteorological"}), Call("foreman_call", {"user_id": -3, "user_name": "(x)"})]
    tokens = format_for(smollm2.family, smollm2.vocabulary).answer(as_tools(tools), calls * 2)
    forced = 0
    with lend(smollm2, tools) as matcher:
        for index, token in enumerate(tokens):
            ahead = matcher.forced_tokens()
            assert ahead == tokens[index : index + len(ahead)]
            assert matcher.consume(token)
            forced += bool(ahead)
    assert forced > len(tokens) / 3


def random_schema(rng, depth=0):
    low = rng.randint(-20, 20)
    scalars = [
        {"type": "boolean"},
        {"type": "integer", "minimum": low, "maximum": low + rng.randint(0, 300)},
        {"type": "number", "exclusiveMinimum": low, "maximum": low + 1.5},
        {"type": "string", "minLength": rng.randint(0, 2), "maxLength": 6},
        {"type": "string", "pattern": "^[A-C]{2}-[0-9]$"},
        {"enum": rng.sample(["a", "ab", 'q"', "é", 1, 12, None, True], 3)},
    ]
    kind = rng.random() if depth < 3 else 1
    if kind < 0.2 or depth == 0:
        names = rng.sample(["id", "ids", "userName", "user_name", "a b", "größe"], rng.randint(1, 3))
        fields = {name: random_schema(rng, depth + 1) for name in names}
        return record(rng.sample(names, rng.randint(0, len(names))), **fields) | {"additionalProperties": False}
    if kind < 0.35:
        return {"type": "array", "items": random_schema(rng, depth + 1), "minItems": rng.randint(0, 1), "maxItems": 2}
    if kind < 0.45:
        return {"anyOf": [random_schema(rng, depth + 1) for _ in range(2)]}
    return rng.choice(scalars)


@pytest.mark.parametrize("family", ["needle3", "needle2"])
def test_every_finished_call_validates_on_random_weights_and_schemas(family, request):
    model, finished = request.getfixturevalue(family), 0
    for seed in range(40):
        rng = random.Random(seed)
        schemas = {name: random_schema(rng) for name in ("doIt", "do_it_now")}
        tools = as_tools({"name": name, "parameters": schema} for name, schema in schemas.items())
        options = Options("any", seed % 2 == 0, Sampling(1, seed=seed), 300, 1, "cpu")
        (answer,) = answer_all(model, [Conversation("do it", system="date: 2027-03-09")], tools, options)
        assert answer.ended in ("calls", "truncated"), answer.error
        finished += answer.ended == "calls"
        for call in answer.calls:
            Draft202012Validator(schemas[call.name]).validate(call.arguments)
    assert finished >= 20
