"""What the person who made a request is told, and how their yes or no is read."""

import json
import re
from collections.abc import Sequence

from needle_core.text.words import in_words, keywords
from needle_core.tools.schemas import branches, properties
from needle_core.types.conversation import Call
from needle_core.types.results import Decision, Finding
from needle_core.types.tool import Tool

ASKS_FOR_A_VALUE = frozenset({"missing", "invented", "out_of_range"})
MAX_QUESTIONS = 3
MAX_OPTIONS = 8

NOT_ALLOWED = "Sorry, I'm not allowed to do that."
NOT_UNDERSTOOD = "Sorry, I didn't understand that. Could you put it another way?"
LEFT_ALONE = "All right, I haven't done that."
NOTHING_OFFERED = "I haven't done anything. What would you like me to do?"
_BY_CAUSE = {
    "no_tool": "Sorry, I can't help with that.",
    "denied": NOT_ALLOWED,
    "rejected": "That was not approved, so I haven't done it.",
    "repeated": "That has already been done.",
    "conditional": "Sorry, I can only act right now and without conditions, so I haven't done that.",
    "unserved": "Sorry, I can't do all of that, so I haven't done any of it.",
    **dict.fromkeys(("negated", "retracted", "quoted"), LEFT_ALONE),
}

_YES = "yes|y|yeah|yep|yup|ok|okay|sure|correct|exactly|confirm(?:ed)?|approved?|go ahead|do it|please do|that'?s right"
_NO = "no|n|nope|nah|cancel|never mind"
_ANSWERS = {
    answer: re.compile(rf"(?:please )?(?:(?:{words}) )+(?:(?:please|thanks|thank you) )*")
    for answer, words in ((True, _YES), (False, _NO))
}
_LONGEST_ANSWER = 60


def plain_answer(text: str) -> bool | None:
    """Return True for a yes and False for a no, if the text says nothing else."""
    if len(text) > _LONGEST_ANSWER:
        return None
    said = " ".join(re.sub(r"[.,!]", " ", text.lower().replace("’", "'")).split()) + " "
    return next((answer for answer, pattern in _ANSWERS.items() if pattern.fullmatch(said)), None)


def offer_text(calls: Sequence[Call], results: str = "") -> str:
    return f"{results}\nDid you mean: {_described(calls)}?".strip()


def withheld_text(decision: Decision, tools: Sequence[Tool] = (), results: str = "") -> str:
    """Say what did run for this request, and why no more did. The decision's `reason` says it for a developer."""
    if decision.action == "confirm":
        said = f"This needs approval before I can do it: {_described(decision.calls)}."
    elif decision.cause in ASKS_FOR_A_VALUE and (questions := _questions(decision.findings, tools)):
        said = questions
    elif results and decision.cause not in ("denied", "rejected"):
        said = "Sorry, I couldn't do the rest of that."
    else:
        said = _BY_CAUSE.get(decision.cause, NOT_UNDERSTOOD)
    return f"{results}\n{said}".strip()


def _described(calls: Sequence[Call]) -> str:
    return ", and ".join(map(_call_in_words, calls))


def _call_in_words(call: Call) -> str:
    """Show every value whole, since a yes runs exactly this: "cancel order 41", "pay (payee: Bob, amount: 20)"."""
    action = in_words(call.name)
    values = [(in_words(key), _value_in_words(value)) for key, value in call.arguments.items()]
    if len(values) == 1 and values[0][0].removesuffix(" id").removesuffix(" number") == action.rpartition(" ")[2]:
        return f"{action} {values[0][1]}"
    return f"{action} ({', '.join(f'{key}: {value}' for key, value in values)})" if values else action


def _value_in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str) and re.fullmatch(r"[\w@./+#-]+(?: [\w@./+#-]+)*", value):
        return value
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False)


def _questions(findings: Sequence[Finding], tools: Sequence[Tool]) -> str:
    by_name = {tool.name: tool for tool in tools}
    asked = (
        _question(by_name[finding.tool], finding.argument)
        for finding in findings
        if finding.kind in ASKS_FOR_A_VALUE and finding.tool in by_name and finding.argument
    )
    return " ".join(list(dict.fromkeys(filter(None, asked)))[:MAX_QUESTIONS])


def _question(tool: Tool, path: str) -> str:
    root = tool.parameters
    forms = branches(properties(root, root).get(path, {}), root)
    kinds = {form.get("type") for form in forms}
    name = in_words(next((part for part in reversed(path.split(".")) if not part.isdigit()), path))
    options = [str(option).replace("_", " ") for form in forms for option in form.get("enum", ()) if option is not None]
    bounds = next((form for form in forms if "minimum" in form and "maximum" in form), None)
    if "boolean" in kinds:
        return ""  # A bare yes in reply would be taken for an approval.
    if 1 < len(options) <= MAX_OPTIONS:
        return f"Which {name}: {', '.join(options[:-1])} or {options[-1]}?"
    if len(name) < 3 or not keywords(name):
        return f'What should I use for "{name}"?'
    if kinds.isdisjoint(("integer", "number")) or name.endswith((" id", " number")):
        return f"Which {name}?"
    limits = f", from {bounds['minimum']} to {bounds['maximum']}" if bounds else ""
    return f"{'How many' if re.search('[^su]s$', name) else 'What'} {name}{limits}?"
