"""Lists in plain text: YAML, bullets, `name: value` lines and tables, with prose between them.

No YAML parser reads such a mixture, and values must stay as they are written.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from needle_core.types.records import Field, Record

MAX_DEPTH = 8
MAX_LINE_CHARACTERS = 1_000
MAX_LINES_BEFORE_TABLE = 20

_LINE = re.compile(r"(?P<indent>\s*)(?P<bullet>(?:[-*•+]|\d{1,3}[.)])\s+)?(?P<text>.*)")
_LABEL = r"[^\W\d][\w.'-]{0,60}(?: [\w.'-]{1,30}){0,3}"
_PAIR = re.compile(rf"(?P<key>[#@]?{_LABEL})(?::(?:\s+|$)|\s*=\s*)(?P<value>.*)")
_NEXT_PAIR = re.compile(rf"[,;]\s+(?={_LABEL}(?:: |=))|\s(?=\w+=)")
_PARTS = re.compile(r"\s+(?:[-–—|]|->|=>|→)\s+|\t|(?:^|\s)[(\[<]|[)\]>](?:[:,]?\s|$)")
_TAG = re.compile(r"\[([A-Z]+)\]\s+(.+)")
_NUMBERED = re.compile(r"(?:#|[A-Z]?ID |(?=\d+(?:: | {2})))(\d+)[:|\s]+(.+)")
_RULE = re.compile(r"[\s|:+=-]+")
_GAP = re.compile(r"\s{2,}|\t")
_CSV_HEADING = re.compile(r"[A-Za-z_]+(?:,[A-Za-z_]+)+")
_IDENTIFIERS = re.compile(r"[a-z][\w.-]*(?:, ?[a-z][\w.-]*){2,}")

# A heading, the entries under it, and whether they are single `key: value` lines that may describe one thing.
Group = tuple[str, list[Record], bool]


@dataclass
class _Line:
    written: str
    indent: int
    is_bullet: bool
    text: str
    children: list["_Line"] = field(default_factory=list)

    @property
    def style(self) -> str:
        if self.is_bullet:
            return "bullet"
        if self.text.count("|") > 1 or " | " in self.text:
            return "row"
        if self.text.endswith(":") or self.text.startswith("# "):
            return "section" if self.children and not self.children[0].is_bullet else "heading"
        return "pair" if _PAIR.fullmatch(self.text) else "plain"

    def block(self) -> str:
        return "\n".join([self.written, *(child.block() for child in self.children)])

    def fields(self, key: str = "") -> list[Field]:
        """Its own fields and those of the lines under it. `key` is the label that it stands under."""
        if self.text.endswith(":"):
            return [each for child in self.children for each in child.fields(self.text[:-1])]
        own = [Field(each.key or key, each.value) for each in fields_of_line(self.text)]
        return own + [each for child in self.children for each in child.fields()]

    def record(self) -> Record:
        name = [Field("", _bare(self.text[:-1]))] if self.text.endswith(":") else []
        fields = [each for child in self.children for each in child.fields()] if name else self.fields()
        return Record((*name, *fields), self.block())


def groups_in(text: str, *, plain_lines: bool) -> Iterator[Group]:
    """Yield each run of like lines. Unmarked lines count as entries only with `plain_lines`."""
    if plain_lines and _IDENTIFIERS.fullmatch(text.strip()):
        yield "", [Record((Field("", name.strip()),), name) for name in text.split(",")], False
    else:
        yield from _groups(_nested(text), "", plain_lines)


def fields_of_line(text: str) -> list[Field]:
    """Read `Ana (id: 7)`, `Ana - ana@example.com`, `name: Ana, id: 7`, `#7 Ana` or `[FILE] notes.md`."""
    text = text[:MAX_LINE_CHARACTERS].replace("**", "")
    if tagged := _TAG.fullmatch(text):
        return [Field("type", tagged[1]), Field("", tagged[2])]
    number, text = numbered.groups() if (numbered := _NUMBERED.fullmatch(text)) else ("", text)
    parts = (part.strip() for piece in _PARTS.split(text) for part in _NEXT_PAIR.split(piece))
    pairs = [(part, _PAIR.fullmatch(part)) for part in parts if part]
    fields = [Field(pair["key"], _bare(pair["value"])) if pair else Field("", _bare(part)) for part, pair in pairs]
    return [Field("id", number), *fields] if number else fields


def _nested(text: str) -> list[_Line]:
    open_lines = [_Line("", -1, False, "")]
    for written in filter(str.strip, text.splitlines()):
        parts = _LINE.match(written)
        assert parts
        line = _Line(written, len(parts["indent"]), bool(parts["bullet"]), parts["text"][:MAX_LINE_CHARACTERS].strip())
        while len(open_lines) > MAX_DEPTH or not _is_inside(line, open_lines[-1]):
            open_lines.pop()
        open_lines[-1].children.append(line)
        open_lines.append(line)
    return open_lines[0].children


def _is_inside(line: _Line, above: _Line) -> bool:
    # YAML lets a key's list stand at the key's own indentation.
    is_its_list = line.is_bullet and not above.is_bullet and above.text.endswith(":")
    return line.indent + is_its_list > above.indent


def _groups(lines: list[_Line], title: str, plain_lines: bool) -> Iterator[Group]:
    for style, alike in groupby(lines, key=lambda line: line.style):
        run = list(alike)
        if style == "row":
            rows = [line for line in run if not _RULE.fullmatch(line.text)]
            yield title, _table(rows, [line.text.strip("|").split("|") for line in rows]), False
        elif _are_entries(run, style):
            records = [line.record() for line in run]
            yield title, records, all(len(record.fields) == 1 and record.fields[0].key for record in records)
        else:
            if style == "plain" and len(run) > 1:
                yield title, _columns(run) or [line.record() for line in run if plain_lines], False
            for line in run:
                title = line.text.strip("#: ")
                yield from _groups(line.children, title, plain_lines)


def _are_entries(run: list[_Line], style: str) -> bool:
    if style == "section":  # As `light.hall:` and `light.porch:`, above the same keys.
        return len(run) > 1 and len({line.children[0].text.partition(":")[0] for line in run}) == 1
    is_grouping = all(line.children and line.children[0].is_bullet for line in run)
    return style in ("bullet", "pair") and not is_grouping


def _columns(lines: list[_Line]) -> list[Record]:
    """Read CSV, or columns aligned under a heading in capitals."""
    for start, heading in enumerate(lines[:MAX_LINES_BEFORE_TABLE]):
        if heading.text.isupper() and _GAP.search(heading.text):
            return _table(lines[start:], [_GAP.split(line.text) for line in lines[start:]])
        if _CSV_HEADING.fullmatch(heading.text):
            rows = list(takewhile(lambda line: "," in line.text, lines[start:]))
            return _table(rows, [next(csv.reader([line.text])) for line in rows])
    return []


def _table(lines: list[_Line], rows: list[list[str]]) -> list[Record]:
    return [
        Record(tuple(Field(_bare(key), _bare(cell)) for key, cell in zip(rows[0], row, strict=False)), line.written)
        for line, row in zip(lines[1:], rows[1:], strict=True)
    ]


def _bare(value: str) -> str:
    value = value.strip()
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'`" else value
