import functools

import pytest
from pydantic import BaseModel

from needle_adapters import SchemaError, tool
from needle_core.tools.declarations import with_declarations
from needle_core.tools.definitions import as_schema, as_tool


@pytest.mark.parametrize(
    ("annotations", "effect"),
    [
        (None, "acts"),
        ({"title": "Write"}, "acts"),
        ({"readOnlyHint": False, "destructiveHint": None}, "acts"),
        ({"readOnlyHint": True}, "reads"),
        ({"readOnlyHint": True, "destructiveHint": True}, "reads"),
        ({"readOnlyHint": False, "destructiveHint": True}, "destroys"),
    ],
)
def test_annotations_declare_the_effect(annotations, effect):
    bare = {"name": "t", "inputSchema": {}, "annotations": annotations, "triggers": ["go"]}
    assert as_tool(bare).effect == effect
    assert as_tool({"function": bare}) == as_tool(bare) == as_tool(as_schema(as_tool(bare)))
    assert as_tool({"function": {"name": "t"}, "annotations": annotations}).effect == effect


def test_unclear_effects_are_refused():
    with pytest.raises(SchemaError, match=r"'t'.*true or false"):
        as_tool({"name": "t", "annotations": {"readOnlyHint": "false"}})
    with pytest.raises(SchemaError, match="both"):
        tool(read_only=True, destructive=True)


def test_declarations_survive_partials_wrappers_and_binding():
    @tool(destructive=True, triggers=["wipe"])
    def wipe(disk: str, token: str): ...

    class Disks:
        @tool(read_only=True)
        def size(self, disk: str): ...

    fixed = as_tool(functools.partial(wipe, token="secret"))
    assert (fixed.effect, fixed.triggers, list(fixed.parameters["properties"])) == ("destroys", ("wipe",), ["disk"])
    assert as_tool(functools.cache(wipe)).effect == "destroys"
    method = as_tool(Disks().size)
    assert (method.effect, list(method.parameters["properties"])) == ("reads", ["disk"])


def test_a_subclass_of_a_declared_model_is_a_tool_of_its_own():
    @tool(read_only=True)
    class Find(BaseModel):
        name: str

    class Delete(Find):
        forever: bool

    assert (as_tool(Find).effect, as_tool(Delete).effect, as_tool(Delete).name) == ("reads", "acts", "Delete")


@pytest.mark.parametrize("attribute", ["_needle_tool", "_cactus_tool"])
def test_the_makers_bounds_and_triggers_survive_a_framework(attribute):
    def dim(level: int, runtime: str): ...

    fields = {"level": {"type": "integer", "maximum": 100}, "runtime": {"type": "string"}}
    parameters = {"type": "object", "properties": fields, "required": ["level", "runtime"]}
    setattr(dim, attribute, {"name": "dim", "parameters": parameters, "triggers": ["dim"]})
    assert (as_tool(dim).parameters, as_tool(dim).triggers) == (parameters, ("dim",))

    wrapped = {"name": "lights", "parameters": {"properties": {"level": {"type": "integer"}}}}
    assert with_declarations(wrapped, dim) == {
        "name": "lights",
        "parameters": {"properties": {"level": fields["level"]}, "required": ["level"]},
        "triggers": ["dim"],
    }
