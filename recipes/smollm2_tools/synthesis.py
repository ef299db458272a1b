"""Requests made from a schema alone. They read stiffly, but reach thousands of tools and argument names."""

import json
import re
from random import Random
from typing import Any

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import values
from recipes.smollm2_tools.corpus import Corpus
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.rewording import listed, words_of
from recipes.smollm2_tools.signatures import Schema

_LEADS = "(||||please |can you |could you |I need to |I'd like you to |help me |I want to )"
_PAIRS = ("a {k} of {v}", "{k} {v}", "the {k} {v}", "{v} as the {k}", "the {k} set to {v}", "{v} for the {k}")
_CLAUSES = ("the {k} is {v}", "{k} is {v}", "{k} = {v}", "my {k} is {v}", "the {k} should be {v}", "{k}: {v}")
_FRAMES = (
    ("@ (with|with|for|using|given|assuming) ¤", _PAIRS),
    ("(With|Given|Using|For) ¤, @", _PAIRS),
    ("@(, where| if| when|, given that|, knowing that|. Note that|:) ¤", _CLAUSES),
    ("(Suppose|If|So|Say) ¤(. Now|,|. So|;) @", _CLAUSES),
)
_VERBS = re.findall(
    r"\w+",
    """add analyze apply book calculate cancel change check compare compute convert count create delete design
    detect determine estimate evaluate fetch find generate get give identify list look make measure move open
    order perform play predict put read record remove retrieve run save schedule search send set show simulate
    solve start submit update""",
)
_BY_SIGNATURE = "(Call @|run @|Evaluate @.|What does @ give?|What is the result of @?|@)(|| Use your tools.)"
_BY_NAME = {"email": "email", "phone": "phone", "url": "url", "city": "city", "location": "city", "country": "country"}


def job_of(tool: Schema) -> str | None:
    """Return what a tool does, as an imperative."""
    text = re.split(r"[.,;(]| (?:based on|given|using|from|for|by|with) ", tool.get("description", ""))[0].strip()
    word, _, rest = text.partition(" ")
    verb = next((verb for verb in _VERBS if word.lower() in (verb, f"{verb}s", f"{verb}es")), None)
    rest = re.sub(r"(specific|given|specified) |( (of|in|at|to|on))?( an?| the)?$", "", rest)
    return f"{verb} {rest}" if verb and rest and len(text) < 70 else None


def request_for(rng: Random, corpus: Corpus, tool: Schema) -> Turn | None:
    """Ask for a tool's job with values for its required arguments and some others."""
    parameters, job = tool["parameters"], job_of(tool)
    frame, forms = rng.choice(_FRAMES)
    arguments, phrases = {}, []
    for key, schema in parameters.get("properties", {}).items():
        if key not in parameters.get("required", ()) and (rng.random() < 0.45 or schema.get("type") == "boolean"):
            continue
        if (said := _value(rng, corpus, key, schema)) is None:
            return None
        described = re.split(r"[.,;(]| (?:of|for|in|to|that|you) ", schema.get("description", ""))[0].strip().lower()
        described = re.sub(r"^(the|an?|your) |^(in|how|what|which|whether) .*", "", described)
        name = described if 0 < len(described.split()) < 4 and rng.random() < 0.5 else " ".join(words_of(key))
        arguments[key] = said.value
        phrases.append((name, rng.choice(forms).format(k=name, v=said.text)))
    if phrases and rng.random() < 0.06:
        inside = ", ".join(rng.choice(("{1}", "{1}", "{0}={1}")).format(k, json.dumps(v)) for k, v in arguments.items())
        if list(arguments) == list(parameters["properties"])[: len(arguments)]:
            return Turn(
                choose(rng, _BY_SIGNATURE).replace("@", f"{tool['name']}({inside})"), (Call(tool["name"], arguments),)
            )
    if not job or not phrases or len(dict(phrases)) < len(phrases):
        return None
    rng.shuffle(phrases)
    text = choose(rng, frame).replace("@", choose(rng, _LEADS) + job)
    text = text.replace("¤", listed(rng, [phrase for _, phrase in phrases]))
    return Turn(f"{text[0].upper()}{text[1:]}.", (Call(tool["name"], arguments),))


def _value(rng: Random, corpus: Corpus, key: str, schema: Schema) -> values.Said | None:
    kind, description = schema.get("type"), schema.get("description", "")
    if "enum" in schema:
        option = rng.choice(schema["enum"])
        return values.Said(str(option).replace("_", " ").lower(), option)
    if kind in ("integer", "number"):
        low, high = (1950, 2030) if key.endswith("year") else (1, 10 ** rng.choice((1, 2, 2, 3, 4, 6)))
        decimals = rng.choice((0, 0, 1, 2, 3)) if kind == "number" and high < 2000 else 0
        return values.number(rng, schema.get("minimum", low), schema.get("maximum", high), decimals, plain=low > 1)
    if kind == "array":
        items = [_value(rng, corpus, key, schema.get("items", {})) for _ in range(rng.randint(2, 5))]
        unique = {item.text: item.value for item in items if item}
        return values.Said(listed(rng, list(unique)), list(unique.values())) if unique else None
    if kind != "string" or "format" in schema or re.search(r"(?i)date|time|format", f"{key} {description}"):
        return None
    text = _text(rng, corpus, key, description)
    return values.Said(rng.choice(("{}", "{}", "'{}'", '"{}"')).format(text), text) if text else None


def _text(rng: Random, corpus: Corpus, key: str, description: str) -> Any:
    last = words_of(key)[-1]
    if last in ("id", "code", "number"):
        return values.TEXTS["phone"](rng) if "phone" in key.lower() else values.random_id(rng)
    if last in _BY_NAME:
        return values.TEXTS[_BY_NAME[last]](rng)
    examples = re.search(r"\(e\.g\.?,? ([^)]*)\)", description)
    known = [*corpus.values.get(key, ())[:200], *(examples[1].replace(", etc.", "").split(", ") if examples else ())]
    text = rng.choice(known).strip("'\" ") if known else ""
    return values.unfamiliar(rng, text) if text and rng.random() < 0.3 else text
