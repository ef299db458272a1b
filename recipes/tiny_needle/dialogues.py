"""Random dialogues over the tools, with reasoning, results and a final response."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from faker.providers.lorem.en_US import Provider
from num2words import num2words

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools.patterns import choose
from recipes.tiny_needle.tools import TOOLS

PHRASINGS = tomllib.loads(Path(__file__).with_name("phrasings.toml").read_text("utf-8"))

_FUNCTIONS = {function.__name__: function for function in TOOLS}
_ARGUMENTS = {
    "set_light": ("room", "on"),
    "set_timer": ("minutes",),
    "get_weather": ("city",),
    "find_contact": ("name",),
    "dial": ("extension",),
}
_MEANINGFUL = re.compile(r"on|off|no|not|never|light|call|phone|time|minute|hour|office|kitchen|and|then|one|two|ten")
_STRAY_WORDS = [word for word in Provider.word_list if not _MEANINGFUL.fullmatch(word)]


def dialogue(rng: Random) -> list[Turn]:
    """One request, and at times a second, each followed to its end."""
    return _exchange(rng) + (_exchange(rng) if rng.random() < 0.12 else [])


def _exchange(rng: Random) -> list[Turn]:
    turns = [_request(rng)]
    while calls := turns[-1].calls:
        results = tuple(_result(rng, call) for call in calls)
        turns[-1] = replace(turns[-1], results=results)
        turns.append(_after(results))
    return turns


def _request(rng: Random) -> Turn:
    frames, kind = PHRASINGS["frames"], rng.random()
    calls: list[Call] = []
    if kind < 0.13:
        reasoning = "No tool fits." if kind < 0.11 else "A value is missing."
        text = _fill(rng, rng.choice(PHRASINGS["refusals"][reasoning]))[0]
        if kind < 0.03:
            text = " ".join(rng.choices(_STRAY_WORDS, k=rng.randint(2, 8)))
    elif kind < 0.18:
        reasoning, text = "It is a prohibition.", f"{choose(rng, frames['negation'])} {_clause(rng, 'commands')[0]}"
    else:
        clauses = [_clause(rng, rng.choice(("commands", "statements"))) for _ in range(1 + (kind > 0.8))]
        text, calls = choose(rng, frames["joint"]).join(text for text, _ in clauses), [call for _, call in clauses]
        if calls[1:] == calls[:1]:
            return _request(rng)
        reasoning = "; ".join(map(_reason, calls))
    return Turn(_roughen(rng, text), tuple(calls), reasoning=reasoning)


def _clause(rng: Random, mood: str) -> tuple[str, Call]:
    name = rng.choices(list(_ARGUMENTS), (3, 3, 2, 2, 1))[0]
    text, values = _fill(rng, rng.choice(PHRASINGS[mood][name]))
    return text, Call(name, {key: values[key] for key in _ARGUMENTS[name]})


def _fill(rng: Random, pattern: str) -> tuple[str, dict[str, Any]]:
    values: dict[str, Any] = {key: rng.choice(texts.split("|")) for key, texts in PHRASINGS["values"].items()}
    # A few are past the tool's limit and copied all the same, as the published model does.
    minutes = rng.choices([rng.randint(1, 20), rng.randint(1, 120), rng.randint(121, 500)], (8, 11, 1))[0]
    values |= {"on": rng.random() < 0.5, "minutes": minutes, "extension": rng.randint(100, 999)}
    number = num2words(minutes) if minutes <= 20 and rng.random() < 0.4 else minutes
    said = {
        "on": "on" if values["on"] else "off",
        "minutes": f"{number} {choose(rng, '(minutes|minutes|min|mins)')}",
        "length": f"{number}{choose(rng, '( minute|-minute| min)')}",
    }
    return choose(rng, pattern).format_map(values | said), values


def _roughen(rng: Random, text: str) -> str:
    """Add, drop and swap words, since a model that knows no English must learn which of them matter."""
    frames = PHRASINGS["frames"]
    text = f"{choose(rng, frames['opening'])} {text}" if rng.random() < 0.35 else text
    text += choose(rng, frames["closing"]) if rng.random() < 0.3 else ""
    words = [word for word in text.split() if word not in ("the", "a", "my", "to", "for", "me") or rng.random() > 0.1]
    for _ in range(rng.choice((0, 0, 0, 1, 1, 2, 3))):
        words.insert(rng.choice((0, len(words), rng.randint(0, len(words)))), rng.choice(_STRAY_WORDS))
    text = " ".join(words) + rng.choice(("", "", "", ".", "?", "!"))
    return text[0].upper() + text[1:] if rng.random() < 0.35 else text


def _reason(call: Call) -> str:
    values = (("on" if value else "off") if isinstance(value, bool) else value for value in call.arguments.values())
    return " ".join([f"{call.name} from", *map(str, values)])


def _result(rng: Random, call: Call) -> Any:
    if rng.random() < 0.04:
        return {"error": " ".join(rng.choices(_STRAY_WORDS, k=rng.randint(1, 5)))}
    if call.name == "find_contact":
        return {"extension": rng.randint(100, 999)}
    return _FUNCTIONS[call.name](**call.arguments)


def _after(results: tuple[Any, ...]) -> Turn:
    fields = [result for result in results if isinstance(result, dict)]
    if any("error" in result for result in fields):
        return Turn(None, reasoning="It failed; respond.", reply="That did not work.")
    if dials := tuple(Call("dial", result) for result in fields if "extension" in result):
        return Turn(None, dials, reasoning="; ".join(map(_reason, dials)))
    skies = [f"It is {result['sky']}." for result in fields if "sky" in result]
    return Turn(None, reasoning="Finished; respond.", reply=" ".join(skies) or "Done.")
