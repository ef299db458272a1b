"""A number belongs to its label. Where several claim to be it, the document's own sums may settle which."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader
from needle_core.text.labels import Fit
from needle_core.text.layout import Entry
from needle_core.text.words import Span

# The most figures between two totals that may explain their difference.
MAX_ADJUSTMENTS = 6
_NUMBERING = re.compile(r"\d+\.(?:\d+\.?)*\s+[A-Z]")


def labelled_figure(reader: Reader, field: Field) -> Found | None:
    """The figure under a field's label, if the document has one."""
    claims = [entry for entry in _claims(reader, field) if entry.is_bare and field.fit(entry.label) > Fit.MENTION]
    if field.label.means("total", "due", "amount"):
        claims = _as_the_sums_have_it(reader, field, claims)
    if not claims:
        return None
    best = max((field.fit(entry.label), entry.label.is_final) for entry in claims)
    claims = [entry for entry in claims if (field.fit(entry.label), entry.label.is_final) == best]
    return _with_rivals(_copy(reader, field, claims[-1]), field, claims)


def checked_figure(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    """Hold the model's number against the labels. `others` are the values of the other fields."""
    entries = reader.layout.labelled_figures
    own = [entry for entry in entries if _value(entry) == found.value or found.touches(*entry.value[1:])]
    mentions = [entry for entry in _claims(reader, field) if not _is_taken(entry, others)]
    if agreed := [entry for entry in own if entry in mentions]:
        if _value(agreed[0]) == found.value:
            found = replace(found, evidence=[field.evidence(agreed[0].value)])
        return _with_rivals(replace(found, confidence=1.0), field, [*mentions, agreed[0]])
    if own and not _accounted_for(reader, field, own) < {entry.value for entry in own}:
        found = found.doubted(field.doubt("contradicted", f"{own[0].value.text} is not given as the {field.name}."))
    is_sound = found.value is not None and not found.findings
    amounts = [entry for entry in mentions if entry.is_bare and entry.figure and entry.figure.is_amount]
    if amounts and not is_sound:
        return _with_rivals(_copy(reader, field, amounts[-1]), field, amounts)
    if is_sound and own and (amounts or _is_amount(own[0]) or field.label.is_sum):
        # No label says which amount is meant, so any that nothing else accounts for is as good.
        taken = _accounted_for(reader, field, entries)
        if not any(entry.label.is_known for entry in own):
            taken |= {entry.value for entry in entries if entry.label.is_known}
        free = (entry for entry in entries if _is_amount(entry) and entry.value not in taken)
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
        and (field.schema["type"] == "number" or _value(entry).is_integer())
    ]


def _as_the_sums_have_it(reader: Reader, field: Field, claims: list[Entry]) -> list[Entry]:
    """Keep the total that was paid. Or else drop those that a later one corrects, and any after the payment."""
    entries = reader.layout.labelled_figures
    if any(map(_is_amount, claims)):
        claims = list(filter(_is_amount, claims))  # The others count things.
    payments = [entry for entry in entries if entry.label.means("paid")]
    if not field.label.means("due") and payments:
        claims = [entry for entry in claims if entry.start < payments[-1].start] or claims
        if paid := _paid(entries, payments, claims):
            return [entry._replace(label=field.label) for entry in paid]
    corrected = (index for index in range(1, len(claims)) if _corrects(reader, claims[index], claims[index - 1]))
    dropped = {index - 1 for index in corrected}
    return [entry for index, entry in enumerate(claims) if index not in dropped]


def _paid(entries: Sequence[Entry], payments: Sequence[Entry], claims: Sequence[Entry]) -> list[Entry]:
    """The figures that are the payment less the change: totals, or else what follows them under a misread label."""
    changes = [entry for entry in entries if entry.label.means("change")]
    tendered = [entry for entry in payments if changes and entry.start < changes[0].start]
    if len(changes) != 1 or not tendered:
        return []
    price = abs(_value(tendered[-1])) - abs(_value(changes[0]))
    equal = [entry for entry in entries if _is_close(_value(entry), price) and entry.start < tendered[-1].start]
    later = (entry for entry in equal if not claims or entry.start > claims[-1].start)
    return [entry for entry in equal if entry in claims] or [entry for entry in later if not entry.label.is_known]


def _corrects(reader: Reader, later: Entry, earlier: Entry) -> bool:
    """Whether the figures between two totals, such as a tax or a rounding, lead from one to the other."""
    between = reader.layout.entries_in(earlier.value.end, later.value.start)
    if len(between) > MAX_ADJUSTMENTS or any(entry.label.means("paid") for entry in between):
        return False
    change = _value(later) - _value(earlier)
    signs = product((-1, 0, 1), repeat=len(between))
    sums = (sum(sign * _value(entry) for sign, entry in zip(each, between, strict=True)) for each in signs)
    is_restated = _is_close(change, 0) and earlier.label.is_final
    return not is_restated and any(_is_close(change, each) for each in sums)


def _accounted_for(reader: Reader, field: Field, entries: Sequence[Entry]) -> set[Span]:
    return {entry.value for entry in entries if _is_of_another(reader, field, entry)}


def _is_of_another(reader: Reader, field: Field, entry: Entry) -> bool:
    """Whether a figure numbers a clause, or stands under a label that means something else."""
    if field.fit(entry.label):
        return False
    if {"section", "street"} & entry.label.meaning and not _is_amount(entry) and "number" not in field.label.meaning:
        return True
    if not entry.label.meaning:
        return bool(_NUMBERING.match(reader.text, entry.value.start))
    is_another_field = any(other.fit(entry.label) == Fit.SAME for other in reader.fields)
    return is_another_field or (field.label.is_sum and entry.label.is_known and not entry.label.means("paid"))


def _with_rivals(found: Found, field: Field, entries: Sequence[Entry]) -> Found:
    rivals = list({_value(entry): entry.value.text for entry in entries}.values())
    if len(rivals) < 2:
        return found
    return found.doubted(field.doubt("ambiguous", f"The {field.name} could be {' or '.join(rivals[-4:])}."))


def _copy(reader: Reader, field: Field, entry: Entry) -> Found:
    return reader.copy(field, entry.figure) if entry.figure else Found()


def _is_taken(entry: Entry, others: Sequence[Found]) -> bool:
    return any(other.touches(entry.value.start, entry.value.end) for other in others)


def _is_amount(entry: Entry) -> bool:
    return bool(entry.figure and entry.figure.is_amount)


def _value(entry: Entry) -> float:
    return entry.figure.value if entry.figure else 0.0


def _is_close(one: float, other: float) -> bool:
    return abs(one - other) < 0.005
