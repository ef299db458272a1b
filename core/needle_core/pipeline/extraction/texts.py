"""A name, a date or an option belongs to its label, and an issuer's name to the head of the page."""

import re
from collections.abc import Sequence
from dataclasses import replace

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader, shares
from needle_core.text.labels import Fit, Label, read_label
from needle_core.text.layout import Entry
from needle_core.text.letterhead import LEGAL_FORM, NAME_WORDS, issuer_names
from needle_core.text.tables import as_figure
from needle_core.text.words import Span, fold, keywords
from needle_core.types.results import Repair

# The two ends of a letter or a sale.
_SIDES = (frozenset({"vendor", "sender"}), frozenset({"customer", "recipient"}))
# Fields that run to the end of their line, whatever is on it.
_RUNNING = frozenset(keywords("address subject title description note summary comment reason"))
_ONE_THING = re.compile(r"[^\s\"<>(),;]+|[^\sa-z\d\"<(][^\s\d,;.]*(?: [^\sa-z\d\"<(|–—-][^\s\d,;.]*){0,6}\.?")


def labelled_text(reader: Reader, field: Field) -> Found | None:
    """The text under a field's label, if there is no doubt where it ends."""
    entries = claims(reader, field)
    if not entries:
        return _issuer(reader, field) if field.is_text and field.label.means("vendor", "company") else None
    span = _without_full_stop(reader, entries[0].value)
    words = set(keywords(span.text))
    names_another = any(other is not field and set(keywords(other.name)) & words for other in reader.fields)
    is_whole = _ONE_THING.fullmatch(span.text) and not names_another and not (entries[0].more and _runs_on(field))
    value = span.text if field.is_text and is_whole else named_option(field, span.text)
    return None if value is None else _with_rivals(Found(value, [field.evidence(span)]), field, entries)


def checked_text(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """Hold the model's value against the labels. `others` are the values of the other fields."""
    entries, found = claims(reader, field), _trimmed(reader, field, found, others)
    if not entries:
        return _unless_taken(reader, field, _where_it_belongs(reader, field, found), others)
    entry = entries[0]
    start, end = entry.value.start, max(entry.value.end, entry.more)
    is_shared = any(other.touches(start, end) for other in others)
    if field.is_text and _runs_on(field) and not (is_shared or entry.more or '"' in entry.value.text):
        is_whole_line = entry.start in (line.start for line in reader.layout.lines)
        if is_whole_line and len(reader.layout.lines) > 1:
            return _with_rivals(Found(entry.value.text, [field.evidence(entry.value)]), field, entries)
    if found.findings or not _stands_in(reader, found, start, end):
        (alone,) = reader.ask([reader.around(entry.start, end)], [replace(field, is_required=True)])
        if alone[field.name].value is not None:
            found = _trimmed(reader, field, alone[field.name], others)
        elif _is_blank(entry.value.text):
            return Found()
        elif not found.findings:
            message = f"The text gives {entry.value.text!r:.80} as the {field.name}, which could not be read."
            return found.doubted(field.doubt("contradicted", message))
    if found.places and (not field.is_text or found.value == _without_full_stop(reader, entry.value).text):
        found = replace(found, confidence=1.0)
    return _with_rivals(found, field, entries)


def claims(reader: Reader, field: Field) -> list[Entry]:
    """The texts whose labels fit a field best, unless they fit another better."""
    entries = reader.layout.labelled_texts
    fitting = [
        (field.fit(entry.label), entry) for entry in entries if not (field.is_date and _is_amount(reader, entry))
    ]
    best = max([Fit.STAND_IN, *(fit for fit, _ in fitting)])
    found = (entry for fit, entry in fitting if fit == best)
    return [entry for entry in found if all(other.fit(entry.label) <= best for other in reader.fields)]


def named_option(field: Field, text: str) -> object:
    """The option or flag that a text spells out, or None."""
    spelt = {re.sub(r"[\W_]", "", fold(str(option))): option for option in field.options}
    if field.schema.get("type") == "boolean":
        spelt = {"yes": True, "true": True, "no": False, "false": False}
    exact = (option for option in field.options if option == text)
    return next(exact, spelt.get(re.sub(r"[\s_.-]", "", fold(text))))


def _issuer(reader: Reader, field: Field) -> Found | None:
    names = issuer_names(reader.layout)
    if len(names) < 2:
        return Found(_one_line(names[0]), [field.evidence(names[0])]) if names else None
    rivals = [{field.name: _one_line(name)} for name in names]
    chances = shares(reader.compare(reader.around(0, len(reader.text)).text, [field], rivals))
    best = names[int(chances.argmax())]
    return Found(_one_line(best), [field.evidence(best)], confidence=float(chances.max()))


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
    return any(field.label.meaning & own and label.meaning & other for own, other in (_SIDES, _SIDES[::-1]))


def _stands_in(reader: Reader, found: Found, start: int, end: int) -> bool:
    is_copied = isinstance(found.value, str) and found.value in reader.text[start:end]
    return found.value is not None and (found.touches(start, end) or is_copied)


def _with_rivals(found: Found, field: Field, entries: Sequence[Entry]) -> Found:
    rivals = list({fold(entry.value.text): f"{entry.value.text!r:.60}" for entry in entries}.values())
    if len(rivals) < 2:
        return found
    return found.doubted(field.doubt("ambiguous", f"The {field.name} could be {' or '.join(rivals[:4])}."))


def _without_full_stop(reader: Reader, span: Span) -> Span:
    """An abbreviation such as "Inc." keeps its own where it stands on a line by itself."""
    is_abbreviated = any(form.end() == len(span.text) for form in LEGAL_FORM.finditer(span.text))
    opens_its_line = reader.text[max(span.start - 4, 0) : span.start].rstrip(" \t")[-1:] in "\n:"
    ends_its_line = reader.text[span.end : span.end + 1] in "\r\n"
    is_kept = is_abbreviated and opens_its_line and ends_its_line and len(reader.layout.lines) > 1
    return span if is_kept else reader.layout.span(span.start, span.start + len(span.text.rstrip(".")))


def _is_amount(reader: Reader, entry: Entry) -> bool:
    figure = as_figure(reader.layout, entry.value)
    return figure is not None and figure.is_amount


def _runs_on(field: Field) -> bool:
    return bool(field.label.meaning & _RUNNING)


def _is_blank(text: str) -> bool:
    return fold(text).strip("-–—?. ") in ("", "n/a", "none", "unknown", "tbd", "null")


def _one_line(span: Span) -> str:
    return " ".join(span.text.split())
