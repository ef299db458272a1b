"""The ways in which system texts and results list things."""

import json
from collections.abc import Callable
from random import Random
from typing import Any

Entry = dict[str, Any]


def _yaml(entries: list[Entry]) -> list[str]:
    return ["- " + "\n  ".join(f"{key}: {value}" for key, value in entry.items()) for entry in entries]


def _table(separator: str, edge: str = "") -> Callable[[list[Entry]], list[str]]:
    def lines(entries: list[Entry]) -> list[str]:
        rows = [entries[0], *(entry.values() for entry in entries)]
        return [edge + separator.join(map(str, row)) + edge[::-1] for row in rows]

    return lines


def _pairs(form: str) -> Callable[[list[Entry]], list[str]]:
    """Write each entry's first two values, and any others in brackets."""

    def line(entry: Entry) -> str:
        first, second, *others = map(str, entry.values())
        return form.format(first, second) + f" [{', '.join(others)}]" * bool(others)

    return lambda entries: list(map(line, entries))


def _labelled(entries: list[Entry]) -> list[str]:
    return [", ".join(f"{key}: {value}" for key, value in entry.items()) for entry in entries]


_LAYOUTS = (_yaml, _table(","), _table(" | ", "| "), _labelled, *map(_pairs, ("- {} ({})", "{}: {}", "{} = {}")))


def as_text(rng: Random, entries: list[Entry], yaml_chance: float = 0.1) -> str:
    return "\n".join((_yaml if rng.random() < yaml_chance else rng.choice(_LAYOUTS))(entries))


def as_result(rng: Random, entries: list[Entry], plural: str) -> Any:
    wrapped = rng.choice(({}, {"ok": True}, {"total": len(entries)})) | {rng.choice((plural, "results")): entries}
    return rng.choice((entries, entries, wrapped, wrapped, json.dumps(entries), as_text(rng, entries)))
