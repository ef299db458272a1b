"""Reads the tool sets in `toolsets/`. Run it on files to list their bad lines."""

import re
import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from random import Random
from typing import Any

from recipes.smollm2_tools.expansion import Expansion, Step, ToolSet
from recipes.smollm2_tools.signatures import Schema, add_argument, parse_calls

FOLDER = Path(__file__).parent / "toolsets"

_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,), "array": (list,)}
_FORMATS = {"date": r"\d{4}-\d\d-\d\d", "time": r"\d\d:\d\d", "date-time": r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d)?"}


def read_toolsets(path: Path, draws: int = 6) -> tuple[list[ToolSet], dict[int, str]]:
    """Return a file's tool sets without their bad dialogues, and what is wrong by line number."""
    toolsets: list[ToolSet] = []
    faults: dict[int, str] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        try:
            _read_line(toolsets, number, line.rstrip())
        except ValueError as error:
            faults[number] = str(error)
    for toolset in toolsets:
        for dialogue in toolset.dialogues:
            faults |= _faults(toolset, dialogue, draws)
        toolset.dialogues = [steps for steps in toolset.dialogues if not any(step.line in faults for step in steps)]
    return toolsets, faults


def _read_line(toolsets: list[ToolSet], number: int, line: str) -> None:
    if not line or line.startswith("#"):
        return
    if line.startswith("==="):
        toolsets.append(ToolSet(line.strip("= ")))
        return
    if not toolsets:
        raise ValueError("no === line above")
    toolset = toolsets[-1]
    if match := re.fullmatch(r"@ (\S+?)(?::(?: (.*))?)?", line):
        parameters = {"type": "object", "properties": {}}
        toolset.tools[match[1]] = {"name": match[1], "description": match[2] or "", "parameters": parameters}
    elif line.startswith(" ") and toolset.tools:
        add_argument(next(reversed(toolset.tools.values()))["parameters"], line)
    elif match := re.fullmatch(r"\$(\w+) = (.+)", line):
        toolset.slots[match[1]] = match[2]
    elif match := re.fullmatch(r"(>>?|<<) (.+?) -> (none|[\w./:-]+\(.*\))", line):
        if match[1] == ">" or not toolset.dialogues:
            toolset.dialogues.append([])
        # A step that does not parse still holds its place, so that the turns after it are dropped with it.
        toolset.dialogues[-1].append(step := Step(number, match[2], [], is_result=match[1] == "<<"))
        step.calls.extend(parse_calls(match[3]))
    else:
        raise ValueError("not a tool, argument, slot or request")


def _faults(toolset: ToolSet, dialogue: list[Step], draws: int) -> dict[int, str]:
    requests = ""
    for step in dialogue:
        requests += step.request
        for name, arguments in step.calls:
            if name not in toolset.tools:
                return {step.line: f"unknown tool {name}"}
            for slot in re.findall(r"'\$slot': '(timeslot\d?(?=_)|\w+)", str(arguments)):
                if f"{{{slot}}}" not in requests:
                    return {step.line: f"{{{slot}}} is in a call but not in the request"}
    for seed in range(draws):
        try:
            turns = Expansion(toolset, Random(seed), date(2026, 1, 1)).turns(dialogue)
        except ValueError as error:
            return {dialogue[0].line: str(error)}
        for step, turn in zip(dialogue, turns, strict=True):
            for call in turn.calls:
                for fault in violations(call.arguments, toolset.tools[call.name]["parameters"], call.name):
                    return {step.line: fault}
    return {}


def violations(value: Any, schema: Schema, path: str) -> Iterator[str]:
    """Check a label. Unlike a validator, this allows null and numbers out of range: the model is to write both."""
    kind = schema.get("type")
    if value is None or not isinstance(kind, str):
        return
    if type(value) not in _TYPES.get(kind, (dict,)) or value not in schema.get("enum", [value]):
        yield f"{path}: {value!r} is not {schema.get('enum', kind)}"
    elif kind == "string" and not re.fullmatch(_FORMATS.get(schema.get("format", ""), "(?s).*"), value):
        yield f"{path}: {value!r} is not a {schema['format']}"
    elif kind == "array":
        for item in value:
            yield from violations(item, schema.get("items", {}), path)
    elif "properties" in schema:
        yield from (f"{path}.{key} is required" for key in schema.get("required", ()) if key not in value)
        yield from (f"{path}.{key} is not an argument" for key in value if key not in schema["properties"])
        for key, field in schema["properties"].items():
            yield from violations(value.get(key), field, f"{path}.{key}")


def main(paths: list[str]) -> int:
    status = 0
    for path in paths:
        toolsets, faults = read_toolsets(Path(path))
        for number in sorted(faults):
            print(f"{path}:{number}: {faults[number]}")
        print(f"{path}: {len(toolsets)} tool sets, {sum(len(each.dialogues) for each in toolsets)} good dialogues")
        status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
