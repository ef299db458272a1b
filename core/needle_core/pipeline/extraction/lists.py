"""Lines of one shape are one list: every one is read, or the reading says that some were not."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from needle_core.engine.runtime import Floats
from needle_core.pipeline.extraction.columns import Columns, cell_value, readings
from needle_core.pipeline.extraction.excerpts import Excerpt
from needle_core.pipeline.extraction.fields import Field, Found, combined
from needle_core.pipeline.extraction.reader import Reader, shares
from needle_core.text.labels import Fit, Label, read_label
from needle_core.text.layout import Layout
from needle_core.text.tables import BULLET, Row, Table, as_figure, find_table, unbulleted
from needle_core.text.words import Span, Word, keywords, words
from needle_core.types.values import leaves

SAMPLE_ROWS = 3
NAME_WORDS = 12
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
        rows = [[unbulleted(layout, line)] for line in lines]
        table = Table(lines, rows, strays=_around(reader, lines), mark="\n") if lines else None
    if table is None:
        return None
    table = _with_header(table, parts)
    is_titled = any(part.fit(read_label(title)) for title in table.header for part in parts)
    has_figures = any(part.is_number for part in field.item.inner)
    if not (section or is_titled or is_general or (is_the_only_list and (has_figures or _is_all(layout, table)))):
        return None
    return _read(reader, field, table, parts)


def joined(field: Field, parts: Iterable[Found]) -> Found:
    """One list of the items of several, with their paths counted through."""
    items: list[object] = []
    moved = []
    for part in parts:
        moved.append(_shifted(part, field.name, len(items)))
        items += part.value or []
    return combined(items, moved)


def unread(field: Field, found: Found, lost: Sequence[Span]) -> Found:
    if not lost:
        return found
    others = f" and {len(lost) - 1} more like it" if len(lost) > 1 else ""
    message = f"The list of {field.name} may be incomplete: {lost[0].text!r:.80}{others} could not be read."
    return found.doubted(field.doubt("unserved", message))


def _read(reader: Reader, field: Field, table: Table, parts: Sequence[Field]) -> Found | None:
    layout = reader.layout
    ways = [] if _is_prose(layout, table) else readings(layout, table, parts)
    if not ways and not (len(table.rows) > 1 and field.item.inner):
        return None
    columns, confidence = _likeliest(reader, field, table, ways) if ways else ({}, 1.0)
    table, sureness = _without_a_header(reader, field, table, columns)
    items = [_copied(reader, field, table, row, columns) for row in table.rows]
    if len(items) == 1 and items[0] is None:
        return None
    hard = [index for index, item in enumerate(items) if item is None]
    heading = _heading(layout, table)
    excerpts = [Excerpt(reader.text, [*heading, *reader.around(*table.lines[index][1:]).parts]) for index in hard]
    lost = list(table.strays)
    for index, answer in zip(hard, reader.ask(excerpts, [replace(field, is_required=True)]), strict=True):
        items[index] = found = answer[field.name]
        if (
            not found.value
            or (heading and len(found.value) > 1)
            or _misses_an_amount(layout, table.lines[index], found)
        ):
            lost.append(table.lines[index])
    whole = joined(field, filter(None, items))
    if untitled := [part.name for part in parts if _is_untitled(part, table, whole)]:
        whole = whole.doubted(
            field.doubt("ambiguous", f"No column is titled {untitled[0]}: {', '.join(table.header)}.")
        )
    return unread(field, replace(whole, confidence=min(whole.confidence, confidence, sureness)), lost)


def _misses_an_amount(layout: Layout, line: Span, found: Found) -> bool:
    """Whether two values came from one place while a figure of the line went unread."""
    is_used_twice = len({place.start for place in found.places}) < len(found.places)
    return is_used_twice and not {each.value for each in layout.figures_in(line.start, line.end)} <= _numbers(found)


def _numbers(found: Found) -> set[object]:
    return {value for _, value in leaves(found.value)}


def _is_untitled(part: Field, table: Table, found: Found) -> bool:
    """One column of numbers looks like any other, so only its title can say what it holds."""
    is_read = any(isinstance(item, dict) and part.name in item for item in found.value)
    is_titled = any(part.fit(label) or label.fit(part.label) for label in map(read_label, table.header))
    return part.is_number and bool(table.header) and is_read and not is_titled


def _without_a_header(reader: Reader, field: Field, table: Table, columns: Columns) -> tuple[Table, float]:
    """In a table of nothing but words, the model says whether the first row is a header."""
    if table.header or len(table.rows) < 2 or len(columns) < 2 or re.search(r"[\d@]", table.lines[0].text):
        return table, 1.0
    items = [_item(reader.layout, field, row, columns) for row in table.rows[:SAMPLE_ROWS]]
    chances = _chances(reader, field, table, [items, items[1:]])
    headed = replace(table, lines=table.lines[1:], rows=table.rows[1:])
    return headed if chances.argmax() else table, float(chances.max())


def _chances(reader: Reader, field: Field, table: Table, rivals: Sequence[list[object]]) -> Floats:
    """How likely the model finds each of some readings of the first rows."""
    start = (_heading(reader.layout, table) or table.lines)[0].start
    text = reader.around(start, table.lines[:SAMPLE_ROWS][-1].end).text
    return shares(reader.compare(text, [replace(field, is_required=True)], [{field.name: each} for each in rivals]))


def _likeliest(reader: Reader, field: Field, table: Table, ways: list[Columns]) -> tuple[Columns, float]:
    """Where the header and the types leave a choice, the model makes it on the first rows."""
    if len(ways) == 1:
        return ways[0], 1.0
    rivals = [[_item(reader.layout, field, row, way) for row in table.rows[:SAMPLE_ROWS]] for way in ways]
    if all(rival == rivals[0] for rival in rivals):
        return ways[0], 1.0 / len(ways)
    chances = _chances(reader, field, table, rivals)
    return ways[int(chances.argmax())], float(chances.max())


def _item(layout: Layout, field: Field, row: Row, columns: Columns) -> object:
    values = {part.name: cell_value(layout, part, column.of(layout, row)) for part, column in columns.items()}
    return (
        {name: value for name, value in values.items() if value is not None} if field.item.inner else values[field.name]
    )


def _copied(reader: Reader, field: Field, table: Table, row: Row, columns: Columns) -> Found | None:
    """A row as a list of one item, or None if it takes a model to read it."""
    layout, inner = reader.layout, field.item.inner
    unplaced = [part for part in inner if part.name not in {each.name for each in columns}]
    unused = {*range(len(row))} - {index for column in columns.values() for index in column}
    if not columns or _may_hold(table, unplaced, unused):
        return None
    cells = {}
    for part, column in columns.items():
        cell = column.of(layout, row)
        if not cell.text and not part.is_required:
            continue
        value, figure = cell_value(layout, part, cell), as_figure(layout, cell)
        if value is None or (part.is_text and not table.mark and _holds_more(layout, cell, unplaced, table)):
            return None
        unit = re.findall(r"[(\[](\w+)[)\]]", table.header[column.first]) if table.header else []
        found = (
            reader.copy(part, figure, *unit[:1]) if figure and part.is_number else Found(value, [part.evidence(cell)])
        )
        cells[part.name] = found.moved(part.name, f"{field.name}.0.{part.name}" if inner else f"{field.name}.0")
    values = {name: found.value for name, found in cells.items()}
    return combined([values if inner else values[field.name]], cells.values())


def _may_hold(table: Table, unplaced: Sequence[Field], unused: set[int]) -> bool:
    """Whether a column that was not read could be that of a field that got none."""
    if not table.header:
        return bool(unplaced and unused)
    return any(part.fit(read_label(table.header[index])) for part in unplaced for index in unused)


def _holds_more(layout: Layout, name: Span, unplaced: Sequence[Field], table: Table) -> bool:
    """Whether the words of a row, which no mark divides, may be more than one value."""
    figures = layout.figures_in(name.start, name.end)
    has_inner_figure = any(name.start < figure.start and figure.end < name.end for figure in figures)
    if any(figure.is_amount for figure in figures) or (has_inner_figure and len(table.rows) == 1):
        return True
    return any(figures if part.is_number else re.search(r"[,;|(]|\s\s| [-–] ", name.text) for part in unplaced)


def _is_prose(layout: Layout, table: Table) -> bool:
    """Whether the rows are sentences, as in "Anna is 31", whose words are not all part of a value."""
    if table.header or len(table.rows[0]) == 1 or table.mark not in ("", ", "):
        return False
    for cells in zip(*table.rows, strict=True):
        texts = [(cell.text, words(cell.text)) for cell in cells if not as_figure(layout, cell)]
        texts = [(text, own) for text, own in texts if len(own) > 1]
        endings = {text[own[-1].start :] for text, own in texts}
        if len(texts) == len(cells) > 1 and len(endings) == 1 and endings.pop().islower():
            return True
        if 2 * sum(_is_a_sentence(text, own) for text, own in texts) >= len(cells):
            return True
    return False


def _is_a_sentence(text: str, own: Sequence[Word]) -> bool:
    glue = [word for word in own if not word.is_content and text[word.start].islower() and len(word.text) > 1]
    verbs = ("is", "was", "are", "were", "has", "have", "had")
    is_linked = any(word is own[-1] or word.text in verbs for word in glue)
    return is_linked or own[0].text in ("i", "we", "he", "she", "they", "please") or len(own) > NAME_WORDS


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


def _heading(layout: Layout, table: Table) -> list[Span]:
    """The header's line, if there is one."""
    above = (line for line in reversed(layout.lines) if line.start < table.lines[0].start)
    return (
        [line for line in above if all(title in line.text for title in table.header)][:1]
        if table.header and table.mark != ":"
        else []
    )


def _is_all(layout: Layout, table: Table) -> bool:
    return len(table.rows) > 1 and len(table.rows[0]) > 1 and len(table.lines) >= len(layout.lines) - 1


def _has_amount(layout: Layout, row: Row) -> bool:
    return any(figure.is_amount for cell in row if (figure := as_figure(layout, cell)))


def _shifted(found: Found, name: str, offset: int) -> Found:
    def path(argument: str | None) -> str:
        return re.sub(rf"(?<=^{re.escape(name)}\.)\d+", lambda index: str(int(index[0]) + offset), argument or name)

    evidence = [replace(each, argument=path(each.argument)) for each in found.evidence]
    return replace(
        found, evidence=evidence, findings=[replace(each, argument=path(each.argument)) for each in found.findings]
    )
