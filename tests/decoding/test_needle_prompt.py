"""Needle is shown what its makers' package would show it."""

import enum
import runpy
from dataclasses import replace
from importlib.metadata import distribution
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from needle_adapters import Call
from needle_core.decoding.prompts import format_for
from needle_core.decoding.prompts.makers_shape import makers_shape
from needle_core.decoding.prompts.needle import tool_json
from needle_core.tools.declarations import with_declarations
from needle_core.tools.definitions import as_tool
from needle_core.tools.schemas import compact_json
from needle_core.tools.signatures import describe
from needle_core.types.answer import Answer
from needle_core.types.conversation import Conversation

# This one file is run alone, since the package around it downloads an engine and sends telemetry.
MAKERS = runpy.run_path(str(distribution("cactus-needle").locate_file("needle/agent/tools.py")))


class Seat(enum.Enum):
    AISLE = "aisle"
    WINDOW = "window"


def functions(field):
    def book(city: str, seat: Seat, back: Seat | None = None, bags: int = 0, kind: Literal["air"] = "air"):
        """Book a flight.

        Args:
            city: Where to fly.
            seat: For the way out.
            bags: How many.
        """

    def dim(
        room: Literal["hall", "den"],
        level: Annotated[float, field(gt=0, le=1, description="A share")],
        tags: Annotated[list[str], field(description="Labels")],
        code: Annotated[str, field(min_length=2, pattern="^A")] | None = None,
    ):
        """Dim the lights."""

    def note(title: str, default: bool | None, seats: list[Seat], extra: dict):
        pass

    def ring():
        """Ring the bell."""

    return book, dim, note, ring


@pytest.fixture
def form(needle3):
    return format_for(needle3.family, needle3.vocabulary)


@pytest.mark.parametrize(("ours", "theirs"), list(zip(functions(Field), functions(MAKERS["Field"]), strict=True)))
def test_a_function_is_written_as_the_makers_write_it(form, ours, theirs):
    expected = compact_json(MAKERS["build_schema"](theirs))
    for function in (ours, MAKERS["tool"](theirs)):
        assert tool_json(*form.wire_tools([as_tool(function)])) == expected


@pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")
def test_the_makers_fields_survive_being_read_by_pydantic():
    @MAKERS["tool"]
    def dim(level: int = MAKERS["Field"](ge=0, le=100), room: str = "hall"): ...

    parameters = with_declarations(describe(dim), dim)["parameters"]
    assert makers_shape(parameters) == as_tool(dim).parameters


def test_shared_and_recursive_definitions_stay_apart():
    class Part(BaseModel):
        seat: Seat
        parts: list["Part"] = []

    def build(part: Part): ...

    reference = {"$ref": "#/$defs/Part"}
    fields = {"seat": {"type": "string", "enum": ["aisle", "window"]}, "parts": {"type": "array", "items": reference}}
    assert makers_shape(as_tool(build).parameters) == {
        "type": "object",
        "properties": {"part": reference},
        "required": ["part"],
        "$defs": {"Part": {"type": "object", "properties": fields, "required": ["seat"]}},
    }


def test_a_required_null_is_left_out_for_needle_and_put_back_for_the_caller(form):
    def greet(who: str, nickName: str | None): ...

    tools, call = [as_tool(greet)], Call("greet", {"who": "Ann", "nickName": None})
    assert '"arguments":{"who":"Ann"}' in form.vocabulary.decode(form.answer(tools, [call]))
    assert form.under_callers_names(tools, Answer((replace(call, arguments={"who": "Ann"}),))).calls == (call,)


@pytest.mark.parametrize(
    ("system", "shown"),
    [
        ("Be brief. Today is March 3, 2027.", "date: 2027-03-03 Wed; Be brief."),
        ("date: 2027-03-03", "date: 2027-03-03 Wed"),
        ("Today is March 3, 2027 2:30 pm.", "date: 2027-03-03 Wed; Today is March 3, 2027 2:30 pm."),
        ("date: 2027-03-03 Wed 09:30; locale: de-DE", "date: 2027-03-03 Wed 09:30; locale: de-DE"),
    ],
)
def test_a_date_in_any_wording_becomes_the_date_fact(form, system, shown):
    prompt = form.prompt([as_tool({"name": "ring"})], Conversation("ring", system=system))
    assert form.vocabulary.decode(prompt.tokens).startswith(f"<|im_start|>system\n{shown}<|im_end|>")
