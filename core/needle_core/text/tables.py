"""Lines of one shape, as the rows and cells of a table."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, groupby, pairwise

from needle_core.text.labels import Label, read_label
from needle_core.text.layout import Figure, Layout
from needle_core.text.words import Span

BULLET = re.compile(r"(?:[-*•·–+]|\d{1,3}[.)])\s+(?:\[[ xX]\]\s+)?")
_CELL = {  # By what parts the cells, likeliest first.
    "|": r"[^|]+|(?<=\|)(?=\|)",
    "\t": r"[^\t]+|(?<=\t)(?=\t)",
    ";": r"[^;]+|(?<=;)(?=;)",
    ",": r'"[^"]*"|[^,]+|(?<=,)(?=,)',
    ", ": r"(?:[^,]|,(?! ))+",
    "  ": r"\S+(?: \S+)*",
    " - ": r"(?:(?! [-–—] )(?<! (?=[-–—] )).)+",
}
_BETWEEN = " \t\r\n.:@=*×–—-,"
_FILLER = re.compile(r"(?i)[\s.:@=*×–—,()|-]*(?:(?:x|ea|each|at|pcs?)\b[\s.:@=*×–—,()|-]*)*")
_TAX_CODE = re.compile(r"[\s.,;)|*]*(?:[A-Z]{1,2}|each|ea)?[\s.*]*")
_COUNT = re.compile(r"\d{1,3}(?: ?[x×])?\s+")
_DATA = re.compile(r"[\d@]")  # What a header does not have.
_WORDS = re.compile(r"[^\W_]")

Row = list[Span]


@dataclass(frozen=True)
class Table:
    """`rows` are the cells of `lines`. `strays` stand among them in another shape, so they may be lost rows."""

    lines: list[Span]
    rows: list[Row]
    header: list[str] = field(default_factory=list)
    strays: list[Span] = field(default_factory=list)
    mark: str = ""  # What parts its cells, if anything does.


def find_table(layout: Layout, lines: Sequence[Span], is_taken: Callable[[Label], bool]) -> Table | None:
    """Find the largest table among some lines. `is_taken` says which labels are of something else than a row."""
    if records := _records(layout, lines, is_taken):
        return records
    written = [line for line in lines if _WORDS.search(line.text)]
    lines, later = _above_the_sums(layout, written)
    is_closed = len(lines) < len(written)
    open_lines = [line for line in lines if not _is_claimed(layout, line, is_taken)]
    found = [_ruled(layout, open_lines, mark) for mark in _CELL]
    found += [_priced(layout, open_lines), _counted(layout, open_lines), _bulleted(layout, open_lines)]
    best = max(filter(None, found), key=lambda table: len(table.rows) + len(table.header) / 2, default=None)
    if best is None:
        return None
    placed, first, last = set(best.lines), best.lines[0].start, best.lines[-1].start
    titles = set(best.header)
    strays = [
        line
        for line in (*open_lines, *later)
        if line not in placed
        and not (titles and all(title in line.text for title in titles))
        and (_has_amount(layout, line) or (first < line.start < last and not line.text.endswith(":")))
    ]
    strays = [*best.strays, *strays]
    if _adds_up(layout, best.rows):  # Then the others are headings, or remarks.
        strays = [line for line in strays if _has_amount(layout, line)]
    # A last row called "Card" or "Cash" may be a payment.
    strays += [line for line in best.lines[-1:] if _opening_label(layout, line).means("paid") and not is_closed]
    return replace(best, strays=list(dict.fromkeys(strays)))


def as_figure(layout: Layout, cell: Span) -> Figure | None:
    """The figure that a cell consists of."""
    figures = layout.figures_in(cell.start, cell.end)
    return figures[0] if figures and figures[0].text == cell.text else None


def _records(layout: Layout, lines: Sequence[Span], is_taken: Callable[[Label], bool]) -> Table | None:
    """Groups of labelled values, each opened by the same label. The labels are the header."""
    inside = (entry for entry in layout.labelled_texts if lines and lines[0].start <= entry.start < lines[-1].end)
    entries = [entry for entry in inside if not entry.is_trailing and not is_taken(entry.label)]
    counts = Counter(entry.label for entry in entries)
    entries = list(dropwhile(lambda entry: counts[entry.label] < 2, entries))
    starts = [index for index, entry in enumerate(entries) if entry.label == entries[0].label]
    groups = [entries[start:end] for start, end in pairwise([*starts, len(entries)])]
    if len(groups) < 2 or any(
        len({entry.label for entry in group}) != len(group) or len(group) < 2 for group in groups
    ):
        return None
    if all(as_figure(layout, entry.value) for entry in entries):  # A price list that repeats itself.
        return None
    titles = {entry.label: layout.span(entry.start, entry.value.start, " \t\r\n:=-*").text for entry in entries}
    cells = [{entry.label: entry.value for entry in group} for group in groups]
    rows = [[each.get(label, Span("", 0, 0)) for label in titles] for each in cells]
    spans = [layout.span(group[0].start, group[-1].value.end) for group in groups]
    return Table(spans, rows, list(titles.values()), mark=":")


def _opening_label(layout: Layout, line: Span) -> Label:
    ends = [figure.start - line.start for figure in layout.figures_in(line.start, line.end)[:1]]
    return read_label(line.text[: min([*ends, 80])].partition(":")[0])


def _is_claimed(layout: Layout, line: Span, is_taken: Callable[[Label], bool]) -> bool:
    """Whether a line is another field's, a sum, or a detail such as a phone number."""
    label = _opening_label(layout, line)
    if _has_amount(layout, line):
        return is_taken(label) or label.means("subtotal", "total", "due", "tax", "rounding", "change", "tip")
    return bool(re.search(r"[\d:]", line.text)) and (is_taken(label) or label.is_known)


def _has_amount(layout: Layout, line: Span) -> bool:
    is_misread = re.search(r"(?<![\d.])\d+[.,](?:\d[A-Za-z]|[A-Z]\d)\s*$", line.text[-30:])
    return bool(is_misread) or any(figure.is_amount for figure in layout.figures_in(line.start, line.end))


def _above_the_sums(layout: Layout, lines: list[Span]) -> tuple[list[Span], list[Span]]:
    """Rows end at the last subtotal, or else at the first total. Also return what stands between two totals."""
    priced = [index for index, line in enumerate(lines) if layout.figures_in(line.start, line.end)]
    labels = {index: _opening_label(layout, lines[index]) for index in priced}
    rows = [index for index, label in labels.items() if not label.is_known and _has_amount(layout, lines[index])]
    below = {index: label for index, label in labels.items() if rows and index > rows[0]}
    if subtotals := [index for index, label in below.items() if label.means("subtotal")]:
        return lines[: subtotals[-1]], []
    if totals := [index for index, label in below.items() if label.means("total", "due")]:
        return lines[: totals[0]], [lines[index] for index in rows if totals[0] < index < totals[-1]]
    return lines, []


def unbulleted(layout: Layout, line: Span) -> Span:
    bullet = BULLET.match(line.text)
    return layout.span(line.start + bullet.end(), line.end) if bullet else line


def _cells(layout: Layout, line: Span, mark: str) -> Row:
    inner = unbulleted(layout, line)
    if mark == "," and ", " in re.sub(r'"[^"]*"', "", inner.text):
        return [inner]
    places = (match.span() for match in re.finditer(_CELL[mark], inner.text))
    cells = [layout.span(inner.start + start, inner.start + end, ' \t"*') for start, end in places]
    cuts_a_figure = mark == "," and any(" " in each.text for each in cells[:1]) and _has_decimal_comma(layout, inner)
    return [inner] if cuts_a_figure else [cell for cell in cells if mark != " - " or cell.text not in "-–—"]


def _has_decimal_comma(layout: Layout, line: Span) -> bool:
    """Whether a figure such as "1,200.00" or "2,50" follows a space, as no cell of a CSV file does."""
    figures = layout.figures_in(line.start, line.end)
    return any("," in figure.text and layout.text[figure.start - 1].isspace() for figure in figures)


def _ruled(layout: Layout, lines: list[Span], mark: str) -> Table | None:
    """Lines that one mark parts into the same number of cells."""
    split = {line: cells for line in lines if len(cells := _cells(layout, line, mark)) > 1}
    if len(split) < 2:
        return None
    ((width, _),) = Counter(map(len, reversed(split.values()))).most_common(1)
    runs = [list(run) for fits, run in groupby(lines, lambda line: len(split.get(line, ())) == width) if fits]
    longest = max(runs, key=len)
    kept = [line for run in runs if run is longest or len(run) > 1 or run[0].start > longest[0].start for line in run]
    if len(longest) < 2:
        return None
    header = [cell.text for cell in split[kept[0]]]
    columns = zip(*(split[line] for line in kept[1:]), strict=True)
    differs = any(2 * sum(bool(_DATA.search(cell.text)) for cell in cells) > len(cells) for cells in columns)
    if (differs and not _DATA.search(kept[0].text)) or "---" in layout.text[kept[0].end : kept[1].start]:
        kept = [line for line in kept if [cell.text for cell in split[line]] != header]
    else:
        header = []
    if not kept:
        return None
    beside = [line for line in _neighbours(layout, lines, kept) if line in split and re.search(r"\d", line.text)]
    return Table(kept, [split[line] for line in kept], header, beside, mark)


def _neighbours(layout: Layout, lines: list[Span], rows: list[Span]) -> list[Span]:
    """The lines just above and below some rows, unless a blank line sets them apart."""
    first, last = lines.index(rows[0]), lines.index(rows[-1])
    above = [line for line in lines[max(first - 1, 0) : first] if not layout.is_apart(line, rows[0])]
    return above + [line for line in lines[last + 1 : last + 2] if not layout.is_apart(rows[-1], line)]


def _last_figures(layout: Layout, line: Span) -> list[Figure]:
    """The figures that end a line, after some words."""
    line, found = unbulleted(layout, line), list[Figure]()
    for figure in reversed(layout.figures_in(line.start, line.end)):
        gap = layout.text[figure.end : found[0].start if found else line.end]
        if not (_FILLER if found else _TAX_CODE).fullmatch(gap):
            break
        found.insert(0, figure)
    return found if found and re.search(r"[^\W\d_]", layout.text[line.start : found[0].start]) else []


def _priced(layout: Layout, lines: list[Span]) -> Table | None:
    """Lines of words and then figures. Those that all of them end in are the columns, and others are words."""
    endings = {line: figures for line in lines if (figures := _last_figures(layout, line))}
    kept = list(endings)
    if amounts := [index for index, line in enumerate(kept) if endings[line][-1].is_amount]:
        inner = kept[amounts[0] : amounts[-1] + 1]
        kept = inner if all(endings[line][-1].is_amount for line in inner) and len(inner) > 1 else kept
    if not kept:
        return None
    # Such as "Tea 3" above "Cake 4.50", which "Table 12" cannot be told from.
    beside = [line for line in _neighbours(layout, lines, kept) if line in endings]
    beside = [line for line in beside if len(endings[line][-1].text) < 4 and not re.search("[:#]", line.text)]
    width = min(len(endings[line]) for line in kept)
    if width > 1 and _are_numbered_names(layout, {line: endings[line][-width] for line in kept}):
        width -= 1
    bodies = [unbulleted(layout, line) for line in kept]
    counts = [_COUNT.match(body.text) for body in bodies]
    rows = []
    for line, body, count in zip(kept, bodies, counts, strict=True):
        cells = [figure.span for figure in endings[line][-width:]]
        has_count = count is not None and (all(counts) or not count[0].strip().isdigit())
        start = body.start + (count.end() if count and has_count else 0)
        name = layout.span(start, cells[0].start, _BETWEEN)
        name = layout.span(name.start, name.start + len(name.text.removesuffix(" x").removesuffix(" (")))
        counted = layout.span(body.start, start, " \t\r\nx×")
        rows.append([counted, name, *cells])
    if not any(row[0].text for row in rows):
        rows = [row[1:] for row in rows]
    beside += [line for line in kept if sum(each.is_amount for each in endings[line]) > width]
    return Table(kept, rows, _titles(lines, kept[0], len(rows[0])), beside)


def _are_numbered_names(layout: Layout, firsts: dict[Span, Figure]) -> bool:
    """Whether the first figure is what tells the rows apart, as in "Part 1" and "Part 2"."""
    names = {layout.text[unbulleted(layout, line).start : figure.start] for line, figure in firsts.items()}
    return 2 * len(names) <= len(firsts) and not any(figure.is_amount for figure in firsts.values())


def _adds_up(layout: Layout, rows: list[Row]) -> bool:
    """Whether a figure below the rows is the sum of their last column."""
    total = sum(figure.value for row in rows if (figure := as_figure(layout, row[-1])))
    below = layout.figures_in(rows[-1][-1].end, len(layout.text))
    return bool(total) and any(abs(figure.value - total) < 0.005 for figure in below)


def _titles(lines: list[Span], first: Span, width: int) -> list[str]:
    """The line above the first row, if it has a word for each column."""
    index = lines.index(first)
    titles = lines[index - 1].text.split() if index else []
    return titles if len(titles) == width > 2 and all(title.isalpha() for title in titles) else []


def _counted(layout: Layout, lines: list[Span]) -> Table | None:
    """Lines of a count and then words."""
    rows = {}
    for line in lines:
        body = unbulleted(layout, line)
        if count := _COUNT.match(body.text):
            rows[line] = [
                layout.span(body.start, body.start + count.end(), " \t\r\nx×"),
                layout.span(body.start + count.end(), body.end),
            ]
    kept = list(rows)
    return Table(kept, list(rows.values()), strays=_neighbours_alike(layout, lines, kept)) if len(kept) > 1 else None


def _neighbours_alike(layout: Layout, lines: list[Span], rows: list[Span]) -> list[Span]:
    """An item without a count has the bullet of the others, or follows them."""
    beside = _neighbours(layout, lines, rows)
    return [line for line in beside if BULLET.match(line.text) or line.start > rows[0].start]


def _bulleted(layout: Layout, lines: list[Span]) -> Table | None:
    kept = [line for line in lines if BULLET.match(line.text)]
    return Table(kept, [[unbulleted(layout, line)] for line in kept]) if kept else None
