"""A name, a date or an option belongs to its label, and an issuer's name to the head of the page."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.issuer import checked_issuer, is_a_name, is_issuer, letterhead
from needle_core.pipeline.extraction.reader import Reader
from needle_core.text.labels import Fit, Label, read_label
from needle_core.text.layout import Entry
from needle_core.text.letterhead import LEGAL_FORM, NAME_WORDS
from needle_core.text.tables import as_figure
from needle_core.text.words import Span, fold, keywords
from needle_core.types.results import Repair

# What is easily taken for the other, such as the two ends of a letter or a sale.
_SIDES = (({"vendor", "sender"}, {"customer", "recipient"}), ({"phone", "mobile"}, {"fax"}))
# Fields that run to the end of their line, whatever is on it.
_RUNNING = frozenset(keywords("address subject title description note summary comment reason"))
_TOWN = re.compile(r"[^\d@:#]{0,50}\b(?:\d{4,6}(?:-\d{4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z][A-Z\d])\b[^\d@:]{0,30}")
_WRAPPED = re.compile(r"[a-z']+[,.]?(?: |$)")
_ONE_THING = re.compile(r"[^\s\"<>(),;]+|[^\sa-z\d\"<(][^\s\d,;.]*(?: [^\sa-z\d\"<(|–—-][^\s\d,;.]*){0,6}\.?")


def labelled_text(reader: Reader, field: Field) -> Found | None:
    """The text under a field's label, if there is no doubt where it ends."""
    entries = claims(reader, field)
    if not entries:
        return letterhead(reader, field) if is_issuer(field) else None
    span = _without_full_stop(reader, entries[0].value)
    if is_left_blank(field, span.text):
        return _with_rivals(reader, Found(), field, entries)
    words = set(keywords(span.text))
    names_another = any(other is not field and set(keywords(other.name)) & words for other in reader.fields)
    is_whole = _ONE_THING.fullmatch(span.text) and not names_another and not (entries[0].more and _runs_on(field))
    value = span.text if field.is_text and is_whole else named_option(field, span.text)
    return None if value is None else _with_rivals(reader, Found(value, [field.evidence(span)]), field, entries)


def checked_text(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """Hold the model's value against the labels. `others` are the values of the other fields."""
    entries, found = claims(reader, field), _trimmed(reader, field, found, others)
    if not entries:
        found = checked_issuer(reader, field, found) if is_issuer(field) else found
        return _unless_taken(reader, field, _where_it_belongs(reader, field, found), others)
    entry = entries[0]
    start, end = entry.value.start, max(entry.value.end, entry.more)
    is_shared = any(other.touches(start, end) for other in others)
    if field.is_text and _runs_on(field) and not (is_shared or entry.more or '"' in entry.value.text):
        is_whole_line = entry.start in (line.start for line in reader.layout.lines)
        if is_whole_line and len(reader.layout.lines) > 1:
            return _with_rivals(reader, Found(entry.value.text, [field.evidence(entry.value)]), field, entries)
    if found.findings or not _stands_in(reader, found, start, end):
        (alone,) = reader.ask([reader.around(entry.start, end)], [replace(field, is_required=True)])
        if alone[field.name].value is not None:
            found = _trimmed(reader, field, alone[field.name], others)
        elif is_blank(entry.value.text):
            return Found()
        elif not found.findings:
            message = f"The text gives {entry.value.text!r:.80} as the {field.name}, which could not be read."
            return found.doubted(field.doubt("contradicted", message))
    if found.places and (not field.is_text or found.value == _without_full_stop(reader, entry.value).text):
        found = replace(found, confidence=1.0)
    return _with_rivals(reader, found, field, entries)


def continued(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """A running text goes on over lines that start in lower case, and an address as far as its postcode."""
    if not (field.is_text and _runs_on(field) and found.places and isinstance(found.value, str)):
        return found
    layout, place, is_address = reader.layout, found.places[0], "address" in field.label.meaning
    index = next((at for at, line in enumerate(layout.lines) if line.end == place.end), None)
    block = [] if index is None else layout.block(index)
    block = list(takewhile(lambda line: not any(other.touches(line.start, line.end) for other in others), block))
    if is_address:
        ends = (at for at, line in enumerate(block[:3], 1) if _TOWN.fullmatch(line.text) and is_a_name(line.text))
        block = [line for line in block[: next(ends, 0)] if not read_label(line.text).is_known]
    else:
        block = list(takewhile(lambda line: _WRAPPED.match(line.text), block))
    if not block:
        return found
    texts = [found.value, *(line.text for line in block)]
    value = ", ".join(text.rstrip(",") for text in texts) if is_address else " ".join(texts)
    return replace(found, value=value, evidence=[field.evidence(layout.span(place.start, block[-1].end))])


def claims(reader: Reader, field: Field) -> list[Entry]:
    """The texts whose labels fit a field best, unless they fit another better."""
    fitting = [
        (field.fit(entry.label), entry) for entry in reader.layout.labelled_texts if _suits(reader, field, entry)
    ]
    best = max([Fit.STAND_IN, *(fit for fit, _ in fitting)])
    found = (entry for fit, entry in fitting if fit == best)
    return [entry for entry in found if all(other.fit(entry.label) <= best for other in reader.fields)]


def is_left_blank(field: Field, text: str) -> bool:
    """Whether an optional field is given as "n/a" or the like."""
    return (not field.is_required or field.is_nullable) and is_blank(text) and named_option(field, text) is None


def named_option(field: Field, text: str) -> object:
    """The option or flag that a text spells out, or None."""
    spelt = {re.sub(r"[\W_]", "", fold(str(option))): option for option in field.options}
    if field.schema.get("type") == "boolean":
        spelt = {"yes": True, "true": True, "no": False, "false": False}
    exact = (option for option in field.options if option == text)
    return next(exact, spelt.get(re.sub(r"[\s_.-]", "", fold(text))))


def _with_the_letterhead(reader: Reader, field: Field, found: Found, entry: Entry) -> Found:
    """On a bill, "Store" may name a branch and "Company" the customer."""
    label = reader.text[entry.start : entry.value.start]
    head = letterhead(reader, field) if is_issuer(field) and re.match(r"(?i)\W*(?:store|shop|company)", label) else None
    if head is None or head.findings or fold(head.value) in fold(entry.value.text):
        return found
    return found.doubted(
        field.doubt("ambiguous", f"The {field.name} could be {head.value!r} or {entry.value.text!r:.60}.")
    )


def _trimmed(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """A value does not include its sentence's full stop, nor another field's value after a comma."""
    if not (field.is_text and isinstance(found.value, str) and found.places):
        return found
    start = found.places[0].start
    is_long = len(found.value.split()) > NAME_WORDS or "address" in field.label.meaning
    if is_long or not reader.text.startswith(found.value, start):
        return found
    span = reader.layout.span(start, start + len(found.value))
    for place in (place for other in others for place in other.places if start < place.start < span.end):
        if reader.text[start : place.start].rstrip().endswith((",", "|", " -")):
            span = reader.layout.span(start, min(place.start, span.end), " ,|-")
    if span.text.count(".") == 1 and not _runs_on(field):
        span = _without_full_stop(reader, span)
    return replace(found, value=span.text, evidence=[field.evidence(span)])


def _where_it_belongs(reader: Reader, field: Field, found: Found) -> Found:
    """Doubt a value that is only a label, or stands under that of another field or of the other party."""
    for place in found.places[:1]:
        before = " ".join(reader.text[max(place.start - 30, 0) : place.start].split()[-2:])
        is_misplaced = before.replace(" ", "").isalpha() and _is_other_side(field, read_label(before))
        for entry in reader.layout.labelled_texts:
            if entry.value.start <= place.start < max(entry.value.end, entry.more):
                is_named = entry.label.is_known and field.label.is_known
                is_named = is_named or any(other.fit(entry.label) == Fit.SAME for other in reader.fields)
                is_all = entry.value.text == place.text and not field.fit(entry.label)
                is_misplaced |= (is_all and is_named) or _is_other_side(field, entry.label)
        is_misplaced |= field.label.means("vendor", "customer") and _is_a_priced_row(reader, place.start)
        is_its_name = field.is_text and fold(place.text) == fold(field.name.replace("_", " "))
        if is_its_name or (is_misplaced and reader.text.count(place.text) == 1):
            return found.doubted(field.doubt("contradicted", f"{place.text!r:.80} is not given as the {field.name}."))
    return found


def _is_a_priced_row(reader: Reader, offset: int) -> bool:
    """Whether a place is on one of several lines that end in an amount."""
    layout = reader.layout
    rows = [line for line in layout.lines if any(each.is_amount for each in layout.figures_in(line.end - 1, line.end))]
    return len(rows) > 2 and any(line.start <= offset < line.end for line in rows)


def _unless_taken(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """Words that stand once are the value of one field: the one that is surer of them."""
    surer = any(other.value == found.value and other.confidence > found.confidence for other in others)
    if not (field.is_text and found.places and surer and reader.text.count(found.places[0].text) == 1):
        return found
    if not field.is_required:
        return Found(repairs=[Repair("dropped_argument", field.tool.name, field.name, found.value)])
    return found.doubted(field.doubt("ambiguous", f"{found.value!r:.80} is given for {field.name} and another field."))


def _is_other_side(field: Field, label: Label) -> bool:
    pairs = (pair for sides in _SIDES for pair in (sides, sides[::-1]))
    return any(field.label.meaning & own and label.meaning & other and not label.meaning & own for own, other in pairs)


def _stands_in(reader: Reader, found: Found, start: int, end: int) -> bool:
    is_copied = isinstance(found.value, str) and found.value in reader.text[start:end]
    return found.value is not None and (found.touches(start, end) or is_copied)


def _with_rivals(reader: Reader, found: Found, field: Field, entries: Sequence[Entry]) -> Found:
    rivals = list({fold(entry.value.text): f"{entry.value.text!r:.60}" for entry in entries}.values())
    if len(rivals) < 2:
        return _with_the_letterhead(reader, field, found, entries[0])
    return found.doubted(field.doubt("ambiguous", f"The {field.name} could be {' or '.join(rivals[:4])}."))


def _without_full_stop(reader: Reader, span: Span) -> Span:
    """An abbreviation such as "Inc." keeps its own where it stands on a line by itself."""
    is_abbreviated = any(form.end() == len(span.text) for form in LEGAL_FORM.finditer(span.text))
    opens_its_line = reader.text[max(span.start - 4, 0) : span.start].rstrip(" \t")[-1:] in "\n:"
    ends_its_line = reader.text[span.end : span.end + 1] in "\r\n"
    is_kept = is_abbreviated and opens_its_line and ends_its_line and len(reader.layout.lines) > 1
    return span if is_kept else reader.layout.span(span.start, span.start + len(span.text.rstrip(".")))


def _suits(reader: Reader, field: Field, entry: Entry) -> bool:
    """A date is no amount, and a firm's name no number."""
    if is_issuer(field):
        return is_a_name(entry.value.text)
    figure = as_figure(reader.layout, entry.value) if field.is_date else None
    return not (figure and figure.is_amount)


def _runs_on(field: Field) -> bool:
    return bool(field.label.meaning & _RUNNING)


def is_blank(text: str) -> bool:
    return fold(text).strip("-–—?. ") in ("", "n/a", "none", "unknown", "tbd", "null")
