"""A number belongs to its label. Where several claim to be it, the document's own sums may settle which."""

import re
from collections.abc import Sequence
from dataclasses import replace

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader
from needle_core.pipeline.extraction.sums import Sums
from needle_core.pipeline.extraction.texts import claims as text_claims
from needle_core.pipeline.extraction.texts import is_blank
from needle_core.text.labels import Fit
from needle_core.text.layout import Entry
from needle_core.text.words import Span

BILL_LINES = 8  # A text this long has other numbers that look like a total.

_RANGE = re.compile(r"(?:[-–]| to | or )[$€£]?\d[\d,]{0,12}(?![\d,]*[-/])")
_OWED = re.compile(r"(?i)(?<![a-z])(?:due|owed|to.pay|payable)\b")
_NUMBERING = re.compile(r"\d+\.(?:\d+\.?)*\s+[A-Z]")


def labelled_figure(reader: Reader, field: Field) -> Found | None:
    """The figure under a field's label, if the document has one."""
    claims = [entry for entry in _claims(reader, field) if entry.is_bare and field.fit(entry.label) > Fit.MENTION]
    if field.label.means("total", "due", "amount"):
        claims = Sums(reader.layout).totals(claims, is_owed=field.label.means("due"))
    if not claims:
        return Found() if any(is_blank(entry.value.text) for entry in text_claims(reader, field)) else None
    best = max((field.fit(entry.label), entry.label.is_final) for entry in claims)
    claims = [entry for entry in claims if (field.fit(entry.label), entry.label.is_final) == best]
    found = _with_rivals(_copy(reader, field, claims[-1]), field, claims)
    return _held_to_the_sums(reader, field, found, claims[-1])


def checked_figure(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """Hold the model's number against the labels. `others` are the values of the other fields."""
    found = _held_to_the_labels(reader, field, found, others)
    for place in found.places[:1]:
        span = _RANGE.match(reader.text, place.end)
        if span and not any(other.touches(*span.span()) for other in others):
            return found.doubted(field.doubt("ambiguous", f"The {field.name} is a range: {place.text}{span[0]}."))
    entries = (entry for entry in reader.layout.labelled_figures if found.touches(entry.value.start, entry.value.end))
    entry = next(entries, None)
    if _is_only_a_guess(reader, field, found, entry):
        return found.doubted(field.doubt("ambiguous", f"No label or sum says that {found.value} is the {field.name}."))
    return _held_to_the_sums(reader, field, found, entry) if entry else found


def _is_only_a_guess(reader: Reader, field: Field, found: Found, entry: Entry | None) -> bool:
    """A bill's total that has no label, and too few rows above it to be checked against."""
    if not field.label.means("total") or found.value is None or found.findings or (entry and field.fit(entry.label)):
        return False
    return len(reader.layout.lines) >= BILL_LINES and not (entry and Sums(reader.layout).can_check(entry))


def _held_to_the_labels(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    entries = reader.layout.labelled_figures
    own = [entry for entry in entries if entry.number == found.value or found.touches(*entry.value[1:])]
    mentions = [entry for entry in _claims(reader, field) if not _is_taken(entry, others)]
    if agreed := [entry for entry in own if entry in mentions]:
        if agreed[0].number == found.value:
            found = replace(found, evidence=[field.evidence(agreed[0].value)])
        return _with_rivals(replace(found, confidence=1.0), field, [*mentions, agreed[0]])
    if own and not _accounted_for(reader, field, own) < {entry.value for entry in own}:
        found = found.doubted(field.doubt("contradicted", f"{own[0].value.text} is not given as the {field.name}."))
    is_sound = found.value is not None and not found.findings
    amounts = [entry for entry in mentions if entry.is_bare and entry.is_amount]
    if amounts and not is_sound:
        return _with_rivals(_copy(reader, field, amounts[-1]), field, amounts)
    if is_sound and own and (amounts or own[0].is_amount or field.label.is_sum):
        # No label says which amount is meant, so any that nothing else accounts for is as good.
        taken = _accounted_for(reader, field, entries)
        if not any(entry.label.is_known for entry in own):
            taken |= {entry.value for entry in entries if entry.label.is_known}
        free = (entry for entry in entries if entry.is_amount and entry.value not in taken)
        rivals = amounts or [entry for entry in free if not _is_taken(entry, others)]
        return _with_rivals(found, field, [*rivals, own[0]])
    return found


def _claims(reader: Reader, field: Field) -> list[Entry]:
    """The figures whose label has the field's words, and is not better suited to another field."""
    return [
        entry
        for entry in reader.layout.labelled_figures
        if (fit := field.fit(entry.label))
        and all(other.fit(entry.label) <= fit for other in reader.fields if other.is_number)
        and (field.schema["type"] == "number" or entry.number.is_integer())
    ]


def _held_to_the_sums(reader: Reader, field: Field, found: Found, entry: Entry) -> Found:
    if field.label.means("tax") and "tax" in field.name.lower() and (other := Sums(reader.layout).other_tax(entry)):
        return found.doubted(field.doubt("ambiguous", f"There are two taxes: {entry.value.text}, {other.value.text}."))
    if not field.label.means("total") or found.findings:
        return found
    sums = Sums(reader.layout)
    objection = sums.objection(entry, is_labelled=field.fit(entry.label) > Fit.MENTION)
    if not _OWED.search(f"{field.name} {field.schema.get('description', '')}"):
        objection = "it is what is left after a payment" if sums.is_a_remainder(entry) else objection
    elif left := sums.left_of(entry):
        objection = f"{left.value.text} is left to pay"
    message = f"The {field.name} may not be {entry.value.text}: {objection}."
    return found.doubted(field.doubt("ambiguous", message)) if objection else found


def _accounted_for(reader: Reader, field: Field, entries: Sequence[Entry]) -> set[Span]:
    return {entry.value for entry in entries if _is_of_another(reader, field, entry)}


def _is_of_another(reader: Reader, field: Field, entry: Entry) -> bool:
    """Whether a figure numbers a clause, or stands under a label that means something else."""
    if field.fit(entry.label):
        return False
    if {"section", "street"} & entry.label.meaning and not entry.is_amount and "number" not in field.label.meaning:
        return True
    if not entry.label.meaning:
        return bool(_NUMBERING.match(reader.text, entry.value.start))
    is_another_field = any(other.fit(entry.label) == Fit.SAME for other in reader.fields)
    return is_another_field or (field.label.is_sum and entry.label.is_known and not entry.label.means("paid"))


def _with_rivals(found: Found, field: Field, entries: Sequence[Entry]) -> Found:
    rivals = list({entry.number: entry.value.text for entry in entries}.values())
    if len(rivals) < 2:
        return found
    return found.doubted(field.doubt("ambiguous", f"The {field.name} could be {' or '.join(rivals[-4:])}."))


def _copy(reader: Reader, field: Field, entry: Entry) -> Found:
    return reader.copy(field, entry.figure) if entry.figure else Found()


def _is_taken(entry: Entry, others: Sequence[Found]) -> bool:
    return any(other.touches(entry.value.start, entry.value.end) for other in others)
