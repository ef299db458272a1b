"""A quick test that this runtime, on this machine, makes of the published Needle 3 what its makers' engine does.

The requests and answers are those that the go-whistle project recorded from engine 3.2.0. The tolerances are loose,
since that engine's own answers move with its thread count: they are to catch a misread file, not rounding.
"""

from typing import NamedTuple

import numpy as np

from needle_core.engine.runtime import Feed
from needle_core.models.model import Model
from needle_core.tools.schemas import compact_json

LEAST_AGREEMENT = 0.75
CONFIDENCE_TOLERANCE = 0.3


class Recorded(NamedTuple):
    request: str
    reasoning: str
    calls: str
    confidence: float


def _tool(name: str, description: str, required: list[str], **properties: object) -> dict[str, object]:
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": description, "parameters": parameters}


_TEXT = {"type": "string"}
SYSTEM = "date: 2026-10-11 Sun 09:30"
TOOLS = compact_json(
    [
        _tool(
            "set_lights",
            "Turn a room's lights on or off and set their brightness",
            ["room", "on"],
            room=_TEXT,
            on={"type": "boolean"},
            brightness={"type": "integer", "minimum": 0, "maximum": 100},
        ),
        _tool(
            "set_thermostat",
            "Set the heating or cooling target temperature",
            ["temperature"],
            temperature={"type": "number"},
            unit=_TEXT | {"enum": ["celsius", "fahrenheit"]},
        ),
        _tool("lock_door", "Lock a door", ["door"], door=_TEXT),
        _tool("unlock_door", "Unlock a door", ["door"], door=_TEXT),
        _tool(
            "play_music",
            "Play music in a room",
            ["query"],
            query=_TEXT | {"description": "Artist, album, song or genre"},
            room=_TEXT,
        ),
    ]
)
ANSWERS = [
    Recorded(
        "set the heating to 21.5 degrees celsius",
        "temperature 21.5 from '21.5 degrees'; unit 'celsius' from 'celsius'",
        '[{"name":"set_thermostat","arguments":{"temperature":21.5,"unit":"celsius"}}]',
        0.9595,
    ),
    Recorded(
        "what's the capital of France",
        "No tool for geography or facts. The available tools are for lights, thermostat, and music.",
        "[]",
        0.9404,
    ),
    Recorded("order a large pepperoni pizza", "No shopping or ordering tool available.", "[]", 0.7896),
]


class Comparison(NamedTuple):
    agreement: float  # The share of the recorded tokens that the model would have written next.
    confidence_error: float  # The mean.

    @property
    def passed(self) -> bool:
        return self.agreement >= LEAST_AGREEMENT and self.confidence_error <= CONFIDENCE_TOLERANCE

    def __str__(self) -> str:
        return f"{self.agreement:.0%} of tokens agree, and confidence is off by {self.confidence_error:.2f}"


def compare_with_recorded(model: Model) -> Comparison:
    """Feed the recorded answers rather than decode them, so that one close choice cannot change all that follows."""
    runtime, encode = model.runtime, model.vocabulary.encode_markup
    prefix = [] if model.vocabulary.bos is None else [model.vocabulary.bos]
    prefix += encode(f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n<tools>{TOOLS}</tools>")
    start = runtime.start(len(prefix))
    runtime.extend([Feed(start, prefix, outputs=0)])
    agreed, errors = [], []
    for recorded in ANSWERS:
        asked = encode(f"\n{recorded.request}<|im_end|>\n<|im_start|>assistant\n<think>\n")
        answer = encode(f"{recorded.reasoning}\n</think>\n<tool_call>{recorded.calls}")
        context = start.fork()
        (logits,) = runtime.extend([Feed(context, asked + answer, outputs=len(answer) + 1)])
        agreed += (logits[:-1].argmax(1) == answer).tolist()
        errors.append(abs((context.confidence() or 0) - recorded.confidence))
    return Comparison(float(np.mean(agreed)), float(np.mean(errors)))
