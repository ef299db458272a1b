"""Labelled requests to tool catalogues that real projects ship."""

import json
import tempfile
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from benchmarks.catalogues.sources import DEVELOPMENT, FITTING, PUBLISHED, SOURCES, TEST, tools
from needle_adapters import read_examples

__all__ = ["DEVELOPMENT", "FITTING", "PUBLISHED", "SOURCES", "TEST", "examples", "label_errors", "rows", "tools"]


def examples(name: str) -> list[Any]:
    """One catalogue's requests as `read_examples` returns them, with their tools, ready for `evaluate`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows(name)), encoding="utf-8")
        return read_examples(path)


def rows(name: str) -> list[dict[str, Any]]:
    """The same as JSON rows that stand alone: tools inlined, and every accepted value spelled out."""
    catalogue = tools(name)
    schemas = {tool["name"]: tool["parameters"] for tool in catalogue}
    lines = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    filled = [{"tools": catalogue, **json.loads(line)} for line in lines]
    for row in filled:
        free_text = row.pop("any_span", None)
        for call in row.get("accept", []):
            accepted = call["arguments"]
            if free_text in accepted:
                accepted[free_text] += _spans(row["query"], accepted[free_text])
            _accept_defaults(accepted, schemas.get(call["name"], {}))
    return filled


def label_errors(name: str) -> list[str]:
    """Where a labelled call, an earlier call or an accepted value does not fit its tool's schema."""
    schemas = {tool["name"]: tool["parameters"] for tool in tools(name)}
    errors = []
    for line, row in enumerate(rows(name), 1):
        calls = [
            (call["name"], call["arguments"]) for turn in [*row.get("history", []), row] for call in turn["answers"]
        ]
        for answer, accept in zip(row["answers"], row.get("accept", []), strict=False):
            choices = [(key, value) for key, values in accept["arguments"].items() for value in values]
            calls += [(accept["name"], answer["arguments"] | {key: value}) for key, value in choices if value != ""]
        for tool, arguments in calls:
            if tool not in schemas:
                errors.append(f"{name}, line {line}: no tool is called {tool}")
                continue
            validator = Draft202012Validator(schemas[tool] | {"additionalProperties": False})
            errors += [f"{name}, line {line}: {tool}: {error.message}" for error in validator.iter_errors(arguments)]
    return errors


def _spans(request: str, phrases: list[str]) -> list[str]:
    """Every run of the request's words that holds one of the phrases, with and without its outer punctuation."""
    words = request.split()
    runs = [" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)]
    held = {run for run in runs if any(phrase.lower() in run.lower() for phrase in phrases)}
    return sorted((held | {run.strip('?!,."') for run in held}) - {*phrases})


def _accept_defaults(accepted: dict[str, list[Any]], schema: dict[str, Any]) -> None:
    """Spelling out a default is not an error in `answers`, so it must not be one in `accept`."""
    for key, argument in schema.get("properties", {}).items():
        if key not in accepted and argument.get("default") is not None:
            accepted[key] = ["", argument["default"]]
        if "" in accepted.get(key, [""]) and {"type": "null"} in argument.get("anyOf", []):
            accepted.setdefault(key, [""]).append(None)
