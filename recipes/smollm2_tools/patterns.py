"""Text with alternatives in it."""

import re
from functools import cache
from random import Random

from recipes.smollm2_tools.signatures import split

_GROUP = re.compile(r"\\.|[(\[\])]")


def choose(rng: Random, pattern: str) -> str:
    """Settle a pattern's `(a|b)` alternatives and `[optional]` parts."""
    return "".join(part if isinstance(part, str) else choose(rng, rng.choice(part)) for part in _parts(pattern))


@cache
def _parts(pattern: str) -> list[str | list[str]]:
    parts: list[str | list[str]] = []
    depth = start = done = 0
    for mark in _GROUP.finditer(pattern):
        if mark[0] in "([":
            depth, start = depth + 1, start if depth else mark.start()
        elif mark[0] in ")]" and depth and not (depth := depth - 1):
            choices = split(pattern[start + 1 : mark.start()], "|")
            parts.append(pattern[done:start])
            if mark[0] == "]":
                parts.append(choices + [""] * len(choices))
            else:
                parts += [choices] if len(choices) > 1 else ["(", choices, ")"]
            done = mark.end()
    return [*parts, pattern[done:]]
