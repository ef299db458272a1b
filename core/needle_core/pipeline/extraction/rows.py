"""A table's rows as the items of a list. Code copies the cells, and the model reads the rows that it cannot."""

import re
from collections.abc import Sequence
from dataclasses import replace

from needle_core.engine.runtime import Floats
from needle_core.pipeline.extraction.columns import Columns, cell_value, readings
from needle_core.pipeline.extraction.excerpts import Excerpt
from needle_core.pipeline.extraction.fields import Field, Found, combined, joined, unread
from needle_core.pipeline.extraction.reader import Reader, shares
from needle_core.pipeline.extraction.texts import is_left_blank
from needle_core.text.labels import read_label
from needle_core.text.layout import Layout
from needle_core.text.tables import Row, Table, as_figure
from needle_core.text.words import Span, Word, words
from needle_core.types.values import leaves

SAMPLE_ROWS = 3
NAME_WORDS = 12
_UNIT = re.compile(r"[(\[](?:in )?(\w+?)(?:(?<=lion|sand)s)?[)\]]")  # In a title, as in "Sales (in millions)".


def read_rows(reader: Reader, field: Field, table: Table) -> Found | None:
    """Return the list, or None if the table turns out to be of something else."""
    ways = [] if _is_prose(reader.layout, table) else readings(reader.layout, table, field.item.inner or [field.item])
    if not ways and not (len(table.rows) > 1 and field.item.inner):
        return None
    columns, confidence = _likeliest(reader, field, table, ways) if ways else ({}, 1.0)
    table, sureness = _without_a_header(reader, field, table, columns)
    items = {
        line: _copied(reader, field, table, row, columns) for line, row in zip(table.lines, table.rows, strict=True)
    }
    if list(items.values()) == [None]:
        return None
    asked = _by_model(reader, field, table, [line for line, item in items.items() if item is None])
    whole = joined(field, filter(None, (items | asked).values()))
    if untitled := [part.name for part in field.item.inner if _is_untitled(part, table, whole)]:
        message = f"No column is titled {untitled[0]}: {', '.join(table.header)}."
        whole = whole.doubted(field.doubt("ambiguous", message))
    whole = _held_to_the_sums(reader.layout, field, table, whole)
    lost = [line for line, found in asked.items() if not _is_whole(reader.layout, table, line, found)]
    return unread(field, replace(whole, confidence=min(whole.confidence, confidence, sureness)), table.strays + lost)


def _held_to_the_sums(layout: Layout, field: Field, table: Table, found: Found) -> Found:
    """A list holds no sum, tax or discount, and adds up to the sum under it."""
    priced = {part.name for part in field.item.inner if part.label.means("price")}
    prices = [value for path, value in leaves(found.value) if path[-1] in priced and isinstance(value, int | float)]
    if doubtful := [line.text for line in table.doubtful] + [price for price in prices if price < 0]:
        message = f"{doubtful[0]!r:.80} may be one of the {field.name}, or else a sum, a tax or a discount."
        return found.doubted(field.doubt("ambiguous", message))
    if table.unmet:
        return found.doubted(field.doubt("unserved", f"The {field.name} do not add up to {table.unmet.text!r:.80}."))
    counts = {part.name for part in field.item.inner if part.label.means("quantity")}
    has_several = any(path[-1] in counts and value != 1 for path, value in leaves(found.value))
    if prices and has_several and any(part.is_per_unit for part in field.item.inner):
        below = layout.entries_in(table.lines[-1].end, len(layout.text))
        if any(entry.label.means("subtotal", "total") and abs(entry.number - sum(prices)) < 0.005 for entry in below):
            return found.doubted(field.doubt("contradicted", "The prices are of whole rows, and not of one unit."))
    return found


def _by_model(reader: Reader, field: Field, table: Table, lines: list[Span]) -> dict[Span, Found]:
    """Each row is read alone, under the header."""
    heading = _heading(reader.layout, table)
    excerpts = [Excerpt(reader.text, [*heading, *reader.around(line.start, line.end).parts]) for line in lines]
    answers = reader.ask(excerpts, [replace(field, is_required=True)])
    return {line: answer[field.name] for line, answer in zip(lines, answers, strict=True)}


def _is_whole(layout: Layout, table: Table, line: Span, found: Found) -> bool:
    """Whether a row gave an item, its header gave none, and no figure was read twice in place of another."""
    has_a_title = any(place.end <= line.start and place.text in table.header for place in found.places)
    if not found.value or has_a_title or (table.header and len(found.value) > 1):
        return False
    stated = {figure.value for figure in layout.figures_in(line.start, line.end)}
    is_used_twice = len({place.start for place in found.places}) < len(found.places)
    return not is_used_twice or stated <= {value for _, value in leaves(found.value)}


def _is_untitled(part: Field, table: Table, found: Found) -> bool:
    """One column of numbers looks like any other, so only its title can say what it holds."""
    is_read = any(isinstance(item, dict) and part.name in item for item in found.value)
    is_titled = any(part.fit(label) or label.fit(part.label) for label in map(read_label, table.header))
    return part.is_number and bool(table.header) and is_read and not is_titled


def _likeliest(reader: Reader, field: Field, table: Table, ways: list[Columns]) -> tuple[Columns, float]:
    """Where the header and the types leave a choice, the model makes it on the first rows."""
    if len(ways) == 1:
        return ways[0], 1.0
    rivals = [[_item(reader.layout, field, row, way) for row in table.rows[:SAMPLE_ROWS]] for way in ways]
    if all(rival == rivals[0] for rival in rivals):
        return ways[0], 1.0 / len(ways)
    chances = _chances(reader, field, table, rivals)
    return ways[int(chances.argmax())], float(chances.max())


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


def _item(layout: Layout, field: Field, row: Row, columns: Columns) -> object:
    values = {part.name: cell_value(layout, part, column.of(layout, row)) for part, column in columns.items()}
    if not field.item.inner:
        return values[field.name]
    return {name: value for name, value in values.items() if value is not None}


def _copied(reader: Reader, field: Field, table: Table, row: Row, columns: Columns) -> Found | None:
    """A row as a list of one item, or None if it takes a model to read it."""
    layout, inner = reader.layout, field.item.inner
    unplaced = [part for part in inner if part.name not in {each.name for each in columns}]
    unused = {*range(len(row))} - {index for column in columns.values() for index in column}
    if not columns or _may_hold(table, unplaced, unused):
        return None
    cells: dict[str, Found] = {}
    for part, column in columns.items():
        cell = column.of(layout, row)
        if is_left_blank(part, cell.text):
            cells |= {part.name: Found()} if part.is_required else {}
            continue
        value, figure = cell_value(layout, part, cell), as_figure(layout, cell)
        if value is None or (part.is_text and not table.mark and _holds_more(layout, cell, unplaced, table)):
            return None
        unit = _UNIT.findall(table.header[column.first]) if table.header else []
        found = Found(value, [part.evidence(cell)])
        if figure and part.is_number:
            found = reader.copy(part, figure, *unit[:1])
        cells[part.name] = found.moved(f"{field.name}.0.{part.name}" if inner else f"{field.name}.0")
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


def _heading(layout: Layout, table: Table) -> list[Span]:
    """The header's line, if there is one."""
    if not table.header or table.mark == ":":
        return []
    above = (line for line in reversed(layout.lines) if line.start < table.lines[0].start)
    return [line for line in above if all(title in line.text for title in table.header)][:1]
