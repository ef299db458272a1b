"""The tools, requests and texts that are timed. All are model-written, and none was trained on."""

import random
from typing import Any

from needle_adapters import Call


def _tool(name: str, description: str, required: int, **properties: dict[str, Any]) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:required]}
    return {"name": name, "description": description, "parameters": parameters}


def _text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


TOOLS = [
    _tool(
        "brew_tea",
        "Brew a pot of tea",
        1,
        cups={"type": "integer", "description": "How many cups"},
        blend=_text("The kind of tea"),
    ),
    _tool(
        "move_blind",
        "Open or close the blind of one room",
        2,
        room=_text("Name of the room"),
        position={"type": "string", "enum": ["open", "closed"]},
    ),
    _tool(
        "leave_note",
        "Leave a note for a person",
        2,
        person=_text("Who the note is for"),
        text=_text("The words of the note"),
    ),
    _tool(
        "find_train",
        "Find the next train between two stations",
        2,
        origin=_text("From where"),
        destination=_text("To where"),
    ),
    _tool(
        "charge_car",
        "Charge the car to a level",
        1,
        percent={"type": "integer", "minimum": 20, "maximum": 100},
        fast={"type": "boolean"},
    ),
]

REQUESTS = {
    "brew 3 cups of jasmine tea": [Call("brew_tea", {"cups": 3, "blend": "jasmine"})],
    "Close the blind in the study": [Call("move_blind", {"room": "study", "position": "closed"})],
    "when is the next train from Leeds to York?": [Call("find_train", {"origin": "Leeds", "destination": "York"})],
    "charge the car to 80 percent": [Call("charge_car", {"percent": 80})],
    "Leave a note for Priya saying the plumber comes at noon": [
        Call("leave_note", {"person": "Priya", "text": "the plumber comes at noon"})
    ],
    "open the bedroom blind and make 2 cups of mint tea": [
        Call("move_blind", {"room": "bedroom", "position": "open"}),
        Call("brew_tea", {"cups": 2, "blend": "mint"}),
    ],
    "who won the match last night?": [],
    "I need a train to Bath from Reading": [Call("find_train", {"origin": "Reading", "destination": "Bath"})],
}

# Random weights answer noise, so Needle is steered to this answer, which is shaped like its own.
REPLAYED_REQUEST = "make 3 cups of green, please"
REPLAYED_ANSWER = (
    "<think>\n'3 cups' -> cups 3; 'green' from the query.\n</think>\n"
    '<tool_call>[{"name":"brew_tea","arguments":{"cups":3,"blend":"green"}}]</tool_call>'
)

_WORDS = """the a of and to in on with for river engine market winter garden report signal harbour teacher budget
window carries measured opened slowly rarely northern quiet broken early several because while after although"""


def prose(words: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(_WORDS.split(), k=words))


def rooms(count: int, seed: int = 0) -> list[dict[str, Any]]:
    return [{"id": f"r{i}", "name": f"{prose(2, seed * count + i)} room {i}", "floor": i % 9} for i in range(count)]


def many_tools(count: int) -> list[dict[str, Any]]:
    extra = (
        _tool(f"task_{i}", f"Look up the {prose(4, i)}", 1, key=_text(prose(3, -i))) for i in range(count - len(TOOLS))
    )
    return [*TOOLS, *extra]
