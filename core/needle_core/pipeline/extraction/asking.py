"""The fields that the layout leaves open, read by a model from a text that may be longer than it can attend to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from needle_core.pipeline.extraction.excerpts import Excerpt
from needle_core.pipeline.extraction.fields import Field, Found, Values, joined
from needle_core.pipeline.extraction.reader import Reader
from needle_core.pipeline.extraction.texts import claims
from needle_core.text.words import Span
from needle_core.types.results import Evidence

# From this confidence, a value that the model only gave when asked again is kept.
SURE = 0.6
OPENING = 4  # The sentences at the head of a long text that are shown if there is room.


def read_by_model(reader: Reader, settled: Values) -> Values:
    """Read the other fields together."""
    if reader.fields and len(settled) == len(reader.fields):
        return {}
    # A settled field is still shown, so that its value is not given to another.
    shown = [
        field
        for field in reader.fields
        if field.name not in settled or (settled[field.name].places and not field.is_list)
    ]
    chunks = reader.sentences.chunks(reader.sentences.all)
    if len(chunks) > 1:
        return _read_long(reader, chunks, shown, settled)
    (values,) = reader.ask(chunks, shown, ignoring=settled)
    return values | _overlooked(reader, chunks[0], settled | values)


def sentence_by_sentence(reader: Reader, field: Field, places: Sequence[Span | Evidence]) -> Found:
    """A small model stops a list early, but seldom within one sentence."""
    sentences = {each for place in places for each in reader.sentences.between(place.start, place.end)}
    excerpts = [Excerpt(reader.text, [each]) for each in sorted(sentences, key=lambda each: each.start)]
    return joined(field, (answer[field.name] for answer in reader.ask(excerpts, [replace(field, is_required=True)])))


def _read_long(reader: Reader, chunks: list[Excerpt], shown: list[Field], settled: Values) -> Values:
    """Find the sentences that matter, by their words or else chunk by chunk, and read those with the opening.

    A chunk that lacks a field tempts a small model to fill it with something else, so only lists are taken from
    the chunks themselves.
    """
    sentences, wanted = reader.sentences, [field for field in shown if field.name not in settled]
    leads = {field.name: _naming(reader, field) for field in wanted if not field.is_list}
    known = [*settled, *(name for name, naming in leads.items() if naming)]
    searched = [] if reader.fields and len(known) == len(reader.fields) else chunks
    parts = defaultdict[str, list[Found]](list)
    for answer in reader.ask(searched, [replace(field, is_required=False) for field in shown], ignoring=known):
        for name, found in answer.items():
            parts[name].append(found)
    lists = {field.name: joined(field, parts.pop(field.name, ())) for field in wanted if field.is_list}
    if wanted and len(lists) == len(wanted):
        return lists
    for name, founds in parts.items():
        places = [place for found in sorted(founds, key=lambda found: -found.confidence) for place in found.places]
        leads[name] = [each for place in places[:2] for each in sentences.between(place.start, place.end)]
    in_turn = [
        sentences.all[0],
        *(each for row in zip_longest(*leads.values()) for each in row if each),
        *sentences.all[1:OPENING],
    ]
    done = [*settled, *lists]  # Their sentences may not be among those shown.
    asked = [replace(field, is_required=False) if field.name in done else field for field in shown]
    return reader.ask(sentences.chunks(in_turn)[:1], asked, ignoring=done)[0] | lists


def _overlooked(reader: Reader, text: Excerpt, values: Values) -> Values:
    """Ask again for the optional fields that were left out, as required ones, which the model may decline to give."""
    lacking = [field for field in reader.fields if not field.is_required and values[field.name].value is None]
    lacking = [field for field in lacking if field.is_text or field.is_number or field.is_date]
    if not (lacking and reader.model.family.declines_to_guess):
        return {}
    given = [field for field in reader.fields if values[field.name].places and not field.is_list]
    asked = [replace(field, is_required=True) for field in reader.fields if field in lacking or field in given]
    (again,) = reader.ask([text], asked, ignoring=[field.name for field in given])
    taken, added = list(values.values()), {}
    for name, found in sorted(again.items(), key=lambda pair: -pair[1].confidence):
        is_new = not any(other.touches(place.start, place.end) for other in taken for place in found.places)
        if found.places and is_new and not found.findings and found.confidence >= SURE:
            added[name] = found
            taken.append(found)
    return added


def _naming(reader: Reader, field: Field) -> list[Span]:
    labelled = [reader.sentences.between(entry.start, entry.value.end) for entry in claims(reader, field)]
    return [sentence for each in labelled for sentence in each] or reader.sentences.naming(field.name)
