"""Lines of one shape are one list. This finds the lines that are a field's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader
from needle_core.pipeline.extraction.rows import read_rows
from needle_core.text.labels import Fit, Label, read_label
from needle_core.text.layout import Layout, is_named
from needle_core.text.tables import BULLET, Row, Table, as_figure, find_table, unbulleted
from needle_core.text.words import Span, keywords

# Names that say nothing of what is listed, so that any table will do.
_ANY_LIST = frozenset(keywords("item line entry row product goods purchase list value"))


def tabled_list(reader: Reader, field: Field) -> Found | None:
    """Read a list from its table or from the lines under its heading, if the document has either."""
    layout, parts = reader.layout, field.item.inner or [field.item]
    section = _section(reader, field)
    is_the_only_list = sum(other.is_list for other in reader.fields) == 1
    is_general = set(keywords(field.name)) <= _ANY_LIST
    table = find_table(layout, section or layout.lines, lambda label: _is_taken(reader, field, label))
    has_columns = table is not None and (bool(table.header) or any(_has_amount(layout, row) for row in table.rows))
    if field.item.is_text and not has_columns:
        lines = section or (_bare_list(layout) if is_general and is_the_only_list else [])
        table = _one_to_a_line(reader, lines) if lines else None
    if table is None:
        return None
    table = _with_header(table, parts)
    is_titled = any(part.fit(read_label(title)) for title in table.header for part in parts)
    has_figures = any(part.is_number for part in field.item.inner)
    if not (section or is_titled or is_general or (is_the_only_list and (has_figures or _is_all(layout, table)))):
        return None
    return read_rows(reader, field, table)


def _one_to_a_line(reader: Reader, lines: Sequence[Span]) -> Table:
    """A list of texts. A bullet goes on over the indented lines under it."""
    layout, own, items, used = reader.layout, set(lines), list[Span](), set(lines)
    for above, line in pairwise([layout.lines[0], *layout.lines]):
        is_indented = layout.text[line.start - 1] in " \t" and not (BULLET.match(line.text) or is_named(line))
        if is_indented and items and items[-1].end == above.end and BULLET.match(items[-1].text):
            items[-1] = layout.span(items[-1].start, line.end)
            used.add(line)
        elif line in own:
            items.append(line)
    strays = [line for line in _around(reader, lines) if line not in used]
    if BULLET.match(items[0].text):  # Then a line without one may be the end of an item, or no item.
        strays += [item for item in items if not BULLET.match(item.text)]
    return Table(items, [[unbulleted(layout, item)] for item in items], strays=strays, mark="\n")


def _section(reader: Reader, field: Field) -> list[Span]:
    """The lines under a heading that names the field."""
    layout = reader.layout
    starts = [at for at, line in enumerate(layout.lines) if len(line.text) < 60 and _is_heading_of(field, line)]
    found = []
    for start, end in pairwise([*starts, len(layout.lines)]):
        for above, line in pairwise(layout.lines[start:end]):
            is_bullet = bool(BULLET.match(line.text))
            goes_on = is_bullet and bool(BULLET.match(above.text))
            has_ended = above is not layout.lines[start] and layout.is_apart(above, line) and not goes_on
            is_next = line.text.endswith(":") or any(_is_heading_of(other, line) for other in reader.fields)
            is_labelled = ":" in line.text and _is_taken(reader, field, read_label(line.text.partition(":")[0][:60]))
            if has_ended or (not is_bullet and (is_next or is_labelled or line.text.startswith("# "))):
                break
            found.append(line)
    return found if field.item.is_text or sum(other.is_list for other in reader.fields) > 1 else []


def _is_heading_of(field: Field, line: Span) -> bool:
    own, heading = set(keywords(field.name)), set(keywords(line.text[:60]))
    return bool(own) and (heading == own or (own < heading and line.text.endswith(":")))


def _is_taken(reader: Reader, field: Field, label: Label) -> bool:
    return any(other is not field and other.fit(label) > Fit.MENTION for other in reader.fields)


def _bare_list(layout: Layout) -> list[Span]:
    """Bullets, or a text of nothing but short lines."""
    bullets = [line for line in layout.lines if BULLET.match(line.text)]
    lines = layout.lines[1:] if layout.lines and layout.lines[0].text.endswith(":") else layout.lines
    return bullets or (lines if len(lines) > 1 and all(map(_is_short, lines)) else [])


def _around(reader: Reader, lines: Sequence[Span]) -> list[Span]:
    """The lines between a list's own, unless they are headings, and a short one that follows a plain list."""
    layout, own, start, end = reader.layout, set(lines), lines[0].start, lines[-1].start
    inner = [line for line in layout.lines if start < line.start < end and line not in own]
    below = [line for line in layout.lines if line.start > end][: not BULLET.match(lines[-1].text)]
    strays = [line for line in inner if not line.text.endswith(":")] + list(filter(_is_short, below))
    return [line for line in strays if not any(_is_heading_of(field, line) for field in reader.fields)]


def _is_short(line: Span) -> bool:
    return len(line.text.split()) <= 4 and not re.search("[,:.!?#]", line.text)


def _with_header(table: Table, parts: Sequence[Field]) -> Table:
    """A first row that names the fields is no item."""
    first = [cell.text for cell in table.rows[0]]
    is_named = any(part.fit(read_label(text[:60])) > Fit.MENTION for part in parts for text in first)
    if table.header or not is_named or len(table.rows) < 2 or len(first) < 2 or re.search(r"\d", "".join(first)):
        return table
    return replace(table, lines=table.lines[1:], rows=table.rows[1:], header=first)


def _is_all(layout: Layout, table: Table) -> bool:
    return len(table.rows) > 1 and len(table.rows[0]) > 1 and len(table.lines) >= len(layout.lines) - 1


def _has_amount(layout: Layout, row: Row) -> bool:
    return any(figure.is_amount for cell in row if (figure := as_figure(layout, cell)))
