"""Lines of one shape, as the rows and cells of a table."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, dropwhile, groupby, pairwise
from math import prod

from needle_core.text.labels import SUMS, Label, read_label
from needle_core.text.layout import Figure, Layout
from needle_core.text.words import Span

MAX_TAXES = 6
HIGHEST_TAX_RATE = 0.28
LAST_ROWS = 8  # A sum, and the payments and taxes that may follow it.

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
_RULES = ("|", "\t", ";", ",")  # The marks of a real table.
_BETWEEN = " \t\r\n.:@=*×–—-,"
_FILLER = re.compile(r"(?i)[\s.:@=*×–—,()|-]*(?:(?:x|ea|each|at|pcs?)\b[\s.:@=*×–—,()|-]*)*")
_TAX_CODE = re.compile(r"[\s.,;)|*]*(?:[A-Z]{1,2}|each|ea)?[\s.*]*")
_COUNT = re.compile(r"\d{1,3}(?: ?[x×])?\s+")
_DATA = re.compile(r"[\d@]")  # What a header does not have.
_SHORT_ROW = re.compile(r"\D+\d{1,4}")
_HEADING = re.compile(
    r"(?i)^\W*(?:tax )?(?:invoice|receipt|order|date(?= ?:))\b|\b(?:list|prices)\b"
    r"|^\d+ .* (?:st|street|rd|road|ave)\b"
)
# A reference, a date, a time, a ZIP code or a count of the rows.
_NO_PRICE = re.compile(
    r"#\d+|\b\d{1,4}([-/])\d\d?\1\d{2,4}(?: \d\d?:\d\d)?|\bat \d\d?:\d\d|, [A-Z]{2} \d{5}|\d+ items\b"
)
_RATE = re.compile(r"[\d.,]+ ?[A-Za-z]{0,3} ?@")
_SUMMARY = re.compile(r"(?i)\W*(?:average|avg|mean|median|overall|sum)\W*\d")
_WORDS = re.compile(r"[^\W_]")

Row = list[Span]


@dataclass(frozen=True)
class Table:
    """`rows` are the cells of `lines`."""

    lines: list[Span]
    rows: list[Row]
    header: list[str] = field(default_factory=list)
    strays: list[Span] = field(default_factory=list)  # Lines in another shape, which may be lost rows.
    mark: str = ""  # What parts its cells, if anything does.
    doubtful: list[Span] = field(default_factory=list)  # Lines that may be rows, or else sums, taxes or discounts.
    unmet: Span | None = None  # The line of a sum that the rows do not add up to.


def find_table(layout: Layout, lines: Sequence[Span], is_taken: Callable[[Label], bool]) -> Table | None:
    """Find the largest table among some lines. `is_taken` says which labels are of something else than a row."""
    if records := _records(layout, lines, is_taken):
        return records
    written = [line for line in lines if _WORDS.search(line.text)]
    lines, later = _above_the_sums(layout, written)
    closing = written[len(lines) :]
    free = [line for line in lines if not _is_another_fields(layout, line, is_taken)]
    unsummed = [line for line in free if not _is_sum(layout, line)]
    plain = [line for line in unsummed if not _is_detail(layout, line)]
    # Between the marks of a real table, "Email" or "Phone" is a cell like any other.
    celled = [line for line in unsummed if ":" not in line.text or not _is_detail(layout, line)]
    found = [_ruled(layout, celled if mark in _RULES else plain, mark) for mark in _CELL]
    found += [_priced(layout, plain), _counted(layout, plain), _bulleted(layout, plain)]
    best = max(filter(None, found), key=lambda table: len(table.rows) + len(table.header) / 2, default=None)
    if best is None:
        return None
    strays = [*best.strays, *_left_out(layout, best, [*unsummed, *later])]
    sums = [line for line in written if _is_sum(layout, line)]
    if _adds_up(layout, best, sums):  # Then the others are headings, or remarks.
        strays = [line for line in strays if _has_amount(layout, line)]
    elif closing and _is_unmet(layout, best, closing[0], has_sums=len(unsummed) < len(lines)):
        best = replace(best, unmet=closing[0])
    strays += _wrapped(written, best)
    inner = [line for line in free if _is_sum(layout, line)]
    doubtful = [*_sums_out_of_place(layout, best, inner, bool(closing)), *_rows_like_sums(layout, best, bool(closing))]
    return replace(best, strays=list(dict.fromkeys(strays)), doubtful=doubtful)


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


def _opening(layout: Layout, line: Span) -> str:
    """A line up to its first figure or colon."""
    ends = [figure.start - line.start for figure in layout.figures_in(line.start, line.end)[:1]]
    return line.text[: min([*ends, 80])].partition(":")[0]


def _opening_label(layout: Layout, line: Span) -> Label:
    return read_label(_opening(layout, line))


def _is_another_fields(layout: Layout, line: Span, is_taken: Callable[[Label], bool]) -> bool:
    return bool(re.search(r"[\d:]", line.text)) and is_taken(_opening_label(layout, line))


def _is_sum(layout: Layout, line: Span) -> bool:
    """Whether a line is a sum, or what is added to one or taken off."""
    label, figures = _opening_label(layout, line), layout.figures_in(line.start, line.end)
    is_taken_off = "discount" in label.meaning and any(figure.value < 0 for figure in figures)
    is_sum = label.means(*SUMS - {"paid"}) or (label.is_sum and not label.meaning.isdisjoint({"total", "subtotal"}))
    return bool(figures) and (is_sum or is_taken_off)


def _is_detail(layout: Layout, line: Span) -> bool:
    """Whether a line gives something such as a phone number. "Phone 499" may well be a row."""
    label = _opening_label(layout, line)
    is_given = label.is_known and re.search(r"[\d:]", line.text) and not _has_amount(layout, line)
    is_like_a_row = _SHORT_ROW.fullmatch(line.text) and label.meaning.isdisjoint({"number", "section", "quantity"})
    return bool(is_given and not is_like_a_row)


def _left_out(layout: Layout, table: Table, lines: list[Span]) -> list[Span]:
    """The lines that may be lost rows: those with an amount, among the rows, or next to them."""
    placed, first, last = set(table.lines), table.lines[0].start, table.lines[-1].start
    lines = [line for line in lines if first <= line.start <= last or not _is_detail(layout, line)]
    beside = [line for line in _neighbours(layout, lines, table.lines) if _may_be_a_row(table, line)]
    return [
        line
        for line in lines
        if line not in placed
        and not (table.header and all(title in line.text for title in table.header))
        and (_has_amount(layout, line) or ((first < line.start < last or line in beside) and line.text[-1] != ":"))
    ]


def _may_be_a_row(table: Table, beside: Span) -> bool:
    """It has a digit, and is no heading. By a real table, it may also have the mark, or be a last row cut short."""
    is_above = beside.start < table.lines[0].start
    if is_above and _HEADING.search(beside.text) and not re.search(r" \d{1,2}$", beside.text):
        return False
    is_short = not is_above and len(beside.text.split()) <= 2 and not re.search(r"(?i)^thank|[.!?]$", beside.text)
    is_celled = table.mark in _RULES and (table.mark in beside.text or is_short)
    return is_celled or bool(re.search(r"\d", _NO_PRICE.sub("", beside.text)))


def _wrapped(lines: list[Span], table: Table) -> list[Span]:
    """Lines that seem to begin a row: the next starts in lower case, as most rows do not."""
    placed, lower = set(table.lines), {line for line in table.lines if line.text.split()[0].islower()}
    pairs = pairwise(lines) if 2 * len(lower) <= len(placed) and not table.header else ()
    return [above for above, line in pairs if line in lower and above not in placed and above.text[-1].isalpha()]


def _sums_out_of_place(layout: Layout, table: Table, sums: list[Span], is_closed: bool) -> Iterator[Span]:
    """Sums that may be rows, as "Tax" is in a budget. Taxes follow the rows, and only a bill has a discount."""
    for line in sums:
        label = _opening_label(layout, line)
        is_above, is_below = line.start < table.lines[0].start, line.start > table.lines[-1].start
        if is_above and (label.means("total", "due") or re.search(r"\d{6}", line.text)):  # Or a tax number.
            continue
        if not (is_closed if "discount" in label.meaning else is_below or label.means("subtotal")):
            yield line


def _rows_like_sums(layout: Layout, table: Table, is_closed: bool) -> Iterator[Span]:
    """Rows that may be sums, by their words or by their amounts."""
    for line in table.lines:
        word = read_label("".join(re.findall(r"[^\W\d_]{2,}", _opening(layout, line))[-1:]))
        if word.means("subtotal", "total", "tax", "discount", "shipping") and _has_amount(layout, line):
            yield line
    last = table.lines[-1]
    if _SUMMARY.match(last.text) or (_opening_label(layout, last).means("paid") and not is_closed):
        yield last
    if is_closed:
        return
    column = _column(layout, table, -1)
    if (at := _unlabelled_sum([round(100 * figure.value) for figure in column])) and column[at].is_amount:
        yield next(line for line in table.lines if line.end >= column[at].end)


def _unlabelled_sum(cents: list[int]) -> int | None:
    """In any language, a sum is as much as the rows above it. It ends the list, or a payment or a tax bears it out."""
    for at, above in list(enumerate(accumulate(cents[:-1]), 1))[1:][-LAST_ROWS:]:
        later, is_counting = cents[at + 1 :], cents[: at + 1] == [cents[0] * times for times in (1, 2, 3)]
        is_borne_out = any(above in (one, other, abs(one - other), one + other) for one, other in pairwise(later))
        if cents[at] == above and not is_counting and (len(later) < 2 or is_borne_out):
            return at
    return None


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
    return Table(kept, [split[line] for line in kept], header, mark=mark)


def _neighbours(layout: Layout, lines: list[Span], rows: list[Span]) -> list[Span]:
    """The lines just above and below some rows, unless a blank line sets them apart as it does not the rows."""
    first, last = lines.index(rows[0]), lines.index(rows[-1])
    is_spaced = all(layout.is_apart(*pair) for pair in pairwise(rows))
    above = [line for line in lines[max(first - 1, 0) : first] if is_spaced or not layout.is_apart(line, rows[0])]
    return above + [line for line in lines[last + 1 : last + 2] if is_spaced or not layout.is_apart(rows[-1], line)]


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
    return Table(kept, rows, _titles(lines, kept[0], len(rows[0])), _misshapen(layout, kept, endings, width))


def _misshapen(layout: Layout, lines: list[Span], endings: dict[Span, list[Figure]], width: int) -> list[Span]:
    """Rows unlike the rest: with an amount too many, one cut in two, a rate for a name, or brackets for a minus."""
    has_amounts = any(endings[line][-1].is_amount for line in lines)
    bracketed = {line for line in lines if layout.text.startswith(")", endings[line][-1].end)}
    return [
        line
        for line in lines
        if sum(figure.is_amount for figure in endings[line]) > width
        or (has_amounts and len(endings[line]) > width and not endings[line][-1].is_amount)
        or _RATE.match(line.text)
        or (line in bracketed and len(bracketed) < len(lines))
    ]


def _are_numbered_names(layout: Layout, firsts: dict[Span, Figure]) -> bool:
    """Whether the first figure is what tells the rows apart, as in "Part 1" and "Part 2"."""
    names = {layout.text[unbulleted(layout, line).start : figure.start] for line, figure in firsts.items()}
    return 2 * len(names) <= len(firsts) and not any(figure.is_amount for figure in firsts.values())


def _column(layout: Layout, table: Table, index: int) -> list[Figure]:
    return [figure for row in table.rows if (figure := as_figure(layout, row[index]))]


def _adds_up(layout: Layout, table: Table, sums: list[Span]) -> bool:
    """Whether a figure below the rows is their sum, before or after the taxes and discounts of `sums`."""
    rows = [[figure for cell in row if (figure := as_figure(layout, cell))] for row in table.rows]
    columns = (_column(layout, table, index) for index in range(len(table.rows[0])))
    amounts = [column for column in columns if any(each.is_amount for each in column)] or [_column(layout, table, -1)]
    totals = {sum(figure.value for figure in column) for column in amounts}
    totals.add(sum(prod(figure.value for figure in row[-2:]) for row in rows if row))  # A count times a price.
    added, taken_off = [], 0.0
    for line in sums:
        label, value = _opening_label(layout, line), layout.figures_in(line.start, line.end)[-1].value
        if "discount" in label.meaning:
            taken_off += abs(value)
        elif not label.means("subtotal", "total", "due", "change"):
            added.append(value)
    changes = {more - less for more in (0, *accumulate(added[:MAX_TAXES])) for less in (0, taken_off)}
    below = layout.figures_in(table.lines[-1].end, len(layout.text))
    return any(
        abs(total + change - each.value) < 0.005 for total in totals - {0} for change in changes for each in below
    )


def _is_unmet(layout: Layout, table: Table, closing: Span, has_sums: bool) -> bool:
    """Whether a sum that the rows do not add up to speaks against them. A total may hold a tax that has no line."""
    column, stated = _column(layout, table, -1), layout.figures_in(closing.start, closing.end)[-1]
    may_hold_a_tax = not (has_sums or _opening_label(layout, closing).means("subtotal"))
    rows = sum(each.value for each in column)
    is_taxed = may_hold_a_tax and 0 < stated.value - rows < HIGHEST_TAX_RATE * rows
    return stated.is_amount and any(each.is_amount for each in column) and not is_taxed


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
