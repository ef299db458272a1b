import enum
import functools
import time
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from needle_adapters import SchemaError, tool
from needle_core.gates.form import check_form
from needle_core.tools.definitions import MAX_TOOLS, as_tool, as_tools
from needle_core.tools.signatures import invoke
from needle_core.types.conversation import Call

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


class Seat(enum.Enum):
    AISLE = "aisle"
    WINDOW = "window"


class Passenger(BaseModel):
    """Someone who travels."""

    title: str
    born: date


def book(
    day: date,
    /,
    passenger: Passenger,
    seat: Seat = Seat.AISLE,
    bags: Annotated[int, Field(ge=0, le=3)] = 0,
    schema: Literal["a", "b"] = "a",
    note: Annotated[str, "For the crew"] = "",
):
    """Book a flight.

    Args:
        day: When to fly,
            in local time.

    Returns:
        A ticket.
    """
    return day, passenger, seat, bags


def with_field(schema):
    return {"name": "t", "parameters": {"type": "object", "properties": {"x": schema}, "required": ["x"]}}


def test_a_function_gives_its_docstring_types_and_constraints():
    converted = as_tool(book)
    fields = converted.parameters["properties"]
    assert (converted.name, converted.description) == ("book", "Book a flight.")
    assert converted.parameters["required"] == ["day", "passenger"]
    assert fields["day"] == {"type": "string", "format": "date", "description": "When to fly, in local time."}
    assert fields["bags"] == {"type": "integer", "minimum": 0, "maximum": 3, "default": 0}
    assert fields["schema"]["enum"] == ["a", "b"]
    assert fields["note"]["description"] == "For the crew"
    assert list(converted.parameters["$defs"]["Passenger"]["properties"]) == ["title", "born"]


def test_a_function_receives_the_types_that_it_declares():
    arguments = {"day": "2027-03-09", "passenger": {"title": "Dr", "born": "1980-01-02"}, "seat": "window"}
    assert invoke(book, arguments) == (date(2027, 3, 9), Passenger(title="Dr", born=date(1980, 1, 2)), Seat.WINDOW, 0)


def test_a_partial_hides_the_arguments_that_it_fixes():
    def pay(amount: float, token: str):
        return amount, token

    fixed = functools.partial(pay, token="secret")
    assert "secret" not in as_tool(fixed).key
    assert invoke(fixed, {"amount": 3}) == (3, "secret")


def test_classes_are_tools():
    @dataclass
    class Point:
        x: int

    assert (as_tool(Passenger).name, as_tool(Passenger).description) == ("Passenger", "Someone who travels.")
    assert as_tool(Point).parameters["required"] == ["x"]


@pytest.mark.parametrize(
    "source",
    [
        {"type": "function", "function": {"name": "weather", "description": "Forecast", "parameters": CITY}},
        {"type": "function", "name": "weather", "description": "Forecast", "parameters": CITY, "strict": True},
        {"name": "weather", "description": "Forecast", "inputSchema": CITY},
        {"name": "weather", "description": "Forecast", "input_schema": CITY},
        {"name": "weather", "description": "Forecast", "params": CITY},
        {"toolSpec": {"name": "weather", "description": "Forecast", "inputSchema": {"json": CITY}}},
        {"name": "weather", "description": "Forecast", "parameters": {"city": {"type": "string", "required": True}}},
        {"name": "weather", "description": "Forecast", "parameters": {"city": {"type": "STRING"}}},
        {"title": "weather", "description": "Forecast", **CITY},
        {"name": "weather", "description": "weather(city: str) -> str\nForecast", "parameters": CITY},
    ],
)
def test_every_wrapping_gives_the_same_tool(source):
    assert as_tool(source) == as_tool({"name": "weather", "description": "Forecast", "parameters": CITY})


def test_a_plain_list_of_arguments_may_name_them_like_keywords():
    fields = {"type": {"type": "string"}, "title": {"type": "string", "default": ""}}
    assert as_tool({"name": "t", "parameters": fields}).parameters == {
        "type": "object",
        "properties": fields,
        "required": ["type"],
    }


@pytest.mark.parametrize(
    "rest",
    [
        {"parameters": None, "strict": True, "outputSchema": CITY, "_meta": {"a": 1}},
        {"inputSchema": {"$schema": "x", "type": "object", "additionalProperties": False, "required": []}},
        {"inputSchema": {"json": {}}},
    ],
)
def test_a_tool_may_take_no_arguments(rest):
    assert not as_tool({"name": "t", **rest}).parameters.get("properties")


@pytest.mark.parametrize(("step", "good", "bad"), [(0.01, [19.99, 0.07, 3, 1e21], [19.995, 1e-7]), (5, [10.0], [12])])
def test_multiples_are_those_of_the_written_numbers(step, good, bad):
    tools = as_tools([with_field({"type": "number", "multipleOf": step})])
    assert [value for value in good + bad if check_form([Call("t", {"x": value})], tools)] == bad


def test_the_decorator_keeps_the_function_and_an_attached_schema_is_used():
    @tool(triggers=["ping"])
    def ping(host: str):
        return host

    assert ping("a") == "a"
    assert as_tool(ping).triggers == ("ping",)
    ping._needle_tool = {"name": "weather", "parameters": CITY}
    assert (as_tool(ping).name, as_tool(ping).function) == ("weather", ping)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            {"items": [{"type": "string"}], "additionalItems": False},
            {"items": False, "prefixItems": [{"type": "string"}]},
        ),
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"type": "string", "nullable": True}, {"type": ["string", "null"]}),
    ],
)
def test_older_spellings_are_understood_and_the_callers_dict_is_untouched(old, new):
    before = dict(old)
    assert as_tool(with_field(old)).parameters["properties"]["x"] == new
    assert old == before


def nested(depth):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = {"type": "array", "items": schema}
    return schema


def doubling(count):
    definitions = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(count)}
    return {"$defs": definitions | {f"d{count}": {}}, "properties": {"x": {"$ref": "#/$defs/d0"}}}


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        ([with_field({"type": "str"})], r"'t'.*properties\.x\.type"),
        ([with_field({"$ref": "other.json"})], "outside the schema"),
        ([with_field({"$ref": "#/$defs/gone"})], "points to nothing"),
        ([with_field({"$ref": "#/properties/x"})], "only to further references"),
        ([with_field({"$ref": "#"})], "without end"),
        ([with_field({"type": "integer", "minimum": 5, "maximum": 1})], "x: minimum 5 and maximum 1"),
        ([with_field({"type": "string", "enum": [1]})], "x: its enum"),
        ([with_field(False)], "x: its schema is false"),
        ([with_field(nested(100))], "levels"),
        ([with_field(nested(5000))], "not JSON"),
        ([with_field({"description": "x" * 300_000})], "limit is"),
        ([with_field({"description": "\ud800"})], "surrogate"),
        ([with_field({"default": float("nan")})], "not JSON"),
        ([{"name": "t", "parameters": doubling(40)}], "alternatives"),
        ([{"name": "t", "parameters": {"type": "array"}}], "type object"),
        ([{"name": "t", "args": {"city": "str"}}], "'args' is not understood"),
        ([{"name": "t", "fields": ["city"]}], "'fields' is not understood"),
        ([{"name": "t", "argument": "city"}], "'argument' is not understood"),
        ([{"name": "t", "parameters": {"city": "string"}}], "'city' is not a keyword"),
        ([{"name": "t", "parameters": {"type": "object", "propertes": CITY["properties"]}}], "'propertes' is not"),
        ([{"name": "t", "parameters": [{"name": "city"}]}], "type object"),
        ([{"name": "t", "triggers": ["("]}], "'t'"),
        ([{"description": "nameless"}], "needs a name"),
        ([{"name": "t"}, {"name": "t"}], "More than one tool is named 't'"),
        ([{"name": "t"}] * (MAX_TOOLS + 1), "limit is"),
        ({"name": "t"}, "list of tools"),
        (["t"], "A tool is a function"),
    ],
)
def test_bad_tools_are_refused_with_the_cause(tools, cause):
    with pytest.raises(SchemaError, match=cause):
        as_tools(tools)


def test_a_type_with_no_schema_is_refused_where_the_tool_is_defined():
    with pytest.raises(SchemaError, match="'wait'"):

        @tool
        def wait(clock: functools.partial, since: time.struct_time): ...


def _named(pattern):
    return as_tools([{"name": "greet", "parameters": {"properties": {"who": {"type": "string", "pattern": pattern}}}}])


@pytest.mark.parametrize("pattern", [r"^\p{L}+$", r"^(?<first>[A-Z])\p{Ll}+$"])
def test_ecmascript_patterns_are_checked(pattern):
    assert check_form([Call("greet", {"who": "Zoë"})], _named(pattern)) == []
    assert check_form([Call("greet", {"who": "R2"})], _named(pattern))[0].kind == "invalid"


def test_a_broken_pattern_is_refused_with_its_tool():
    with pytest.raises(SchemaError, match=r"greet.*not a regular expression"):
        _named("(")
