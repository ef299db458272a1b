"""Which column of a table holds which field."""

import re
from collections.abc import Sequence
from itertools import islice, product
from typing import Any, NamedTuple

from needle_core.pipeline.extraction.fields import Field
from needle_core.pipeline.extraction.texts import named_option
from needle_core.text.labels import Fit, read_label
from needle_core.text.layout import Figure, Layout
from needle_core.text.tables import Row, Table, as_figure
from needle_core.text.words import Span

MAX_READINGS = 24
MAX_TRIED = 5_000


class Column(NamedTuple):
    """One cell of each row, or two that may be one, as in "Route 66"."""

    first: int
    last: int

    def of(self, layout: Layout, row: Row) -> Span:
        return layout.span(row[self.first].start, row[self.last].end)


Columns = dict[Field, Column]


def cell_value(layout: Layout, field: Field, cell: Span) -> Any:
    """A cell as a field's value, or None if it takes more than copying."""
    if field.is_number:
        figure = as_figure(layout, cell)
        is_fit = figure is not None and (field.schema["type"] == "number" or figure.value.is_integer())
        return figure.value if figure and is_fit else None
    if field.schema.get("format") == "date" and re.fullmatch(r"\d{4}-\d\d-\d\d", cell.text):
        return cell.text
    return (" ".join(cell.text.split()) or None) if field.is_text else named_option(field, cell.text)


def readings(layout: Layout, table: Table, fields: Sequence[Field]) -> list[Columns]:
    """The ways to give the most fields a column each, as far as the header and the cells' types allow."""
    allowed = [_allowed(layout, table, field, fields) for field in fields]
    choices = [columns + [None] * (not field.is_required) for field, columns in zip(fields, allowed, strict=True)]
    found = []
    for chosen in islice(product(*choices), MAX_TRIED):
        columns = {field: column for field, column in zip(fields, chosen, strict=True) if column}
        cells = [cell for column in columns.values() for cell in {*column}]
        if columns and len(cells) == len(set(cells)):
            found.append(columns)
    most = max(map(len, found), default=0)
    found = [columns for columns in found if len(columns) == most]
    return found if len(found) <= MAX_READINGS else []


def _allowed(layout: Layout, table: Table, field: Field, fields: Sequence[Field]) -> list[Column | None]:
    indices = range(len(table.rows[0]))
    fitting = [index for index in indices if _holds(layout, field, _cells(table, index))]
    if table.header:
        labels = list(map(read_label, table.header))
        fits = {index: field.fit(labels[index]) for index in fitting}
        fits = {at: fit for at, fit in fits.items() if all(other.fit(labels[at]) <= fit for other in fields)}
        if best := max(fits.values(), default=Fit.NONE):
            return [Column(index, index) for index, fit in fits.items() if fit == best]
        # A title that says something else is only overruled when nothing else is left.
        fitting = list(fits) if field.is_required or len(indices) == len(fields) else []
    figures = {index: [as_figure(layout, cell) for cell in _cells(table, index)] for index in indices}
    if field.is_number:
        is_counted = field.schema["type"] == "integer" or field.label.means("quantity")
        amounts = [index for index in fitting if any(each and each.is_amount for each in figures[index])]
        fitting = [index for index in fitting if (index in amounts) != is_counted] or (
            [] if is_counted and not field.is_required else fitting
        )
        fitting = [index for index in fitting if not (field.is_per_unit and _is_a_product(figures, index))]
    elif field.is_text:
        words = [index for index in fitting if not all(figures[index])]
        if not table.mark:
            whole = [at for at in words if at + 1 < indices[-1] and _may_be_part_of_a_name(layout, table, at + 1)]
            return [*(Column(index, index) for index in words), *(Column(index, index + 1) for index in whole)]
        fitting = words
    return [Column(index, index) for index in fitting]


def _is_a_product(figures: dict[int, list[Figure | None]], index: int) -> bool:
    """Whether a column is the one before it times a count."""
    values = [[each.value if each else 1 for each in figures[at]] for at in range(index + 1)]
    rows = [row for row in zip(*values, strict=False) if len(row) > 2 and row[-1] != row[-2]]
    return bool(rows) and all(any(abs(count * row[-2] - row[-1]) < 0.011 for count in row[:-2]) for row in rows)


def _cells(table: Table, index: int) -> list[Span]:
    return [row[index] for row in table.rows if row[index].text]


def _holds(layout: Layout, field: Field, cells: list[Span]) -> bool:
    """Whether most of a column suits a field."""
    if field.is_text and "email" in field.label.meaning:
        return 2 * sum("@" in cell.text for cell in cells) > len(cells)
    return 2 * sum(cell_value(layout, field, cell) is not None for cell in cells) > len(cells)


def _may_be_part_of_a_name(layout: Layout, table: Table, index: int) -> bool:
    """Whole numbers after the words, unless they are counts that multiply the next column into the last."""
    rows = [[figure for cell in row[index:] if (figure := as_figure(layout, cell))] for row in table.rows]
    multiplies = all(len(row) > 2 and abs(row[0].value * row[1].value - row[-1].value) < 0.011 for row in rows)
    return not (table.header or multiplies or any(row[0].is_amount for row in rows))
