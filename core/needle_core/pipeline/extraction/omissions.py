"""What a list that the model wrote leaves out: the parts of the text that look just like its items."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader
from needle_core.text.layout import is_named
from needle_core.text.tables import BULLET
from needle_core.text.words import Span, clauses, keywords
from needle_core.types.results import Evidence

_IN_A_LIST = re.compile(r"\.\d+(?:\.|$)")


def omissions(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> list[Span]:
    """`others` are the values of the other fields, which account for their own parts of the text."""
    items = [place for place in found.places if _IN_A_LIST.search(place.argument)]
    if not items:
        is_empty = field.is_list and field.is_required and not found.value
        lines = [line for line in reader.layout.lines if BULLET.match(line.text)] if is_empty else []
        return _unused(lines, [place for other in others for place in other.places])
    lost = [*_figures(reader, items), *_neighbours(reader, items)]
    # A value is traced to its first place only, so its repeats are counted off.
    spare = [place.text for place in items]
    for text in {(place.start, place.end): place.text for place in items}.values():
        spare.remove(text)
    unused = _unused(lost, [place for each in (found, *others) for place in each.places])
    return [span for span in unused if not _is_repeat(span, spare)]


def _figures(reader: Reader, items: Sequence[Evidence]) -> list[Span]:
    """If each item has a figure, any other figure of that kind may be an item's."""
    layout = reader.layout
    kinds = {figure.is_amount for item in items for figure in layout.figures_in(item.start, item.end + 1)}
    return [entry.value for entry in layout.labelled_figures if entry.is_amount in kinds and not entry.label.is_known]


def _neighbours(reader: Reader, items: Sequence[Evidence]) -> list[Span]:
    """The lines, or the parts between commas, that follow or precede an item and have its shape."""
    lost = []
    for parts in (reader.layout.lines, [each for line in reader.layout.lines for each in _parts(line)]):
        covered = dict.fromkeys(range(len(parts)), 0)
        for item in items:
            covered[max(bisect_right(parts, item.start, key=lambda part: part.start) - 1, 0)] += len(item.text)
        is_item = [2 * size >= len(parts[index].text) for index, size in covered.items()]
        for index, (one, other) in enumerate(pairwise(parts)):
            if is_item[index] != is_item[index + 1] and _are_alike(reader, one, other):
                lost.append(other if is_item[index] else one)
    return lost


def _parts(line: Span) -> list[Span]:
    return [Span(text, line.start + start, line.start + end) for text, start, end in clauses(line.text)]


def _are_alike(reader: Reader, one: Span, other: Span) -> bool:
    if reader.layout.is_apart(one, other) or one.text.endswith((":", ".", "!", "?")) or other.text.endswith(":"):
        return bool(BULLET.match(one.text) and BULLET.match(other.text))
    sizes = sorted(len(keywords(part.text)) for part in (one, other))
    is_same_kind = bool(BULLET.match(one.text)) == bool(BULLET.match(other.text)) and _label(one) == _label(other)
    return is_same_kind and sizes[0] > 0 and sizes[1] <= 2 * sizes[0] + 1


def _label(part: Span) -> str:
    return part.text.partition(":")[0] if is_named(part) else ""


def _unused(spans: Sequence[Span], places: Sequence[Evidence]) -> list[Span]:
    used = {at for place in places for at in range(place.start, place.end)}
    return [span for span in dict.fromkeys(spans) if used.isdisjoint(range(span.start, span.end))]


def _is_repeat(span: Span, spare: list[str]) -> bool:
    repeated = next((text for text in spare if text and text in span.text), None)
    if repeated is not None:
        spare.remove(repeated)
    return repeated is not None
