"""Reading a schema's values from a text: by its layout where that settles them, and otherwise by the model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from needle_core.decoding.answering import Options
from needle_core.gates.confidence import calibration_of
from needle_core.gates.form import check_form
from needle_core.models.model import Model
from needle_core.pipeline.extraction.excerpts import Excerpt
from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.figures import checked_figure, labelled_figure
from needle_core.pipeline.extraction.judging import checked_choice, is_judgement, judge
from needle_core.pipeline.extraction.lists import joined, tabled_list, unread
from needle_core.pipeline.extraction.omissions import omissions
from needle_core.pipeline.extraction.reader import Reader
from needle_core.pipeline.extraction.texts import checked_text, claims, labelled_text
from needle_core.text.words import Span
from needle_core.types.conversation import Call, Conversation, check_text
from needle_core.types.results import Evidence, Proposal
from needle_core.types.tool import Tool

MAX_DOCUMENT_CHARACTERS = 200_000
# From this confidence, a value that the model only gave when asked again is kept.
SURE = 0.6

Values = dict[str, Found]


def read_document(model: Model, text: str, tool: Tool, system: str, options: Options) -> Proposal:
    """Propose the one call of the tool that holds the text's values."""
    check_text("text", text, MAX_DOCUMENT_CHARACTERS)
    reader = Reader(model, text, tool, system, options)
    if not text.strip():
        return _proposal(reader, {})
    settled = {field.name: found for field in reader.fields if (found := _by_layout(reader, field))}
    judged = [field for field in reader.fields if field.name not in settled and is_judgement(reader, field)]
    settled |= {field.name: judge(reader, field) for field in judged if field.is_required}
    values = settled | _by_model(reader, settled)
    for field in reader.fields:
        if field in judged and not field.is_required:  # The model says whether there is anything to judge.
            values[field.name] = Found() if values.get(field.name, Found()).value is None else judge(reader, field)
        elif field.name not in settled:
            values[field.name] = _checked(reader, field, values)
    return _proposal(reader, values)


def _by_layout(reader: Reader, field: Field) -> Found | None:
    if field.is_list:
        return tabled_list(reader, field)
    return labelled_figure(reader, field) if field.is_number else labelled_text(reader, field)


def _by_model(reader: Reader, settled: Values) -> Values:
    """Read the other fields together. Of a long text, the model sees the opening and the sentences that matter.

    A chunk that lacks a field tempts a small model to fill it with something else, so only lists are taken from
    the chunks themselves.
    """
    wanted = [field for field in reader.fields if field.name not in settled]
    if reader.fields and not wanted:
        return {}
    shown = [field for field in reader.fields if field in wanted or (settled[field.name].places and not field.is_list)]
    sentences = reader.sentences
    chunks = sentences.chunks(sentences.all)
    if len(chunks) == 1:
        values = reader.ask(chunks, shown, ignoring=settled)[0]
        return values | _overlooked(reader, chunks[0], settled | values)
    leads = {field.name: _naming(reader, field) for field in wanted if not field.is_list}
    unsought = [*settled, *(name for name, sentences in leads.items() if sentences)]
    optional = [replace(field, is_required=False) for field in shown]
    parts = defaultdict[str, list[Found]](list)
    for answer in (
        reader.ask(chunks, optional, ignoring=unsought) if len(unsought) < len(reader.fields) or not wanted else ()
    ):
        for name, found in answer.items():
            parts[name].append(found)
    lists = {field.name: joined(field, parts.pop(field.name, ())) for field in wanted if field.is_list}
    for name, founds in parts.items():
        places = [place for found in sorted(founds, key=lambda found: -found.confidence) for place in found.places]
        leads[name] = [each for place in places[:2] for each in sentences.between(place.start, place.end)]
    if wanted and len(lists) == len(wanted):
        return lists
    in_turn = [sentences.all[0], *(each for row in zip_longest(*leads.values()) for each in row if each)]
    return reader.ask(sentences.chunks(in_turn)[:1], shown, ignoring=[*settled, *lists])[0] | lists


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


def _checked(reader: Reader, field: Field, values: Values) -> Found:
    """Hold what the model read against the document's layout."""
    found = values.get(field.name, Found())
    others: Sequence[Found] = [other for name, other in values.items() if name != field.name]
    if field.is_list or isinstance(found.value, list | dict):
        lost = omissions(reader, field, found, others)
        if lost and field.is_list:
            again = _sentence_by_sentence(reader, field, [*found.places, *lost])
            if not (again.findings or omissions(reader, field, again, others)) and again.value:
                return again
        return unread(field, found, lost)
    check = checked_figure if field.is_number else checked_text
    return checked_choice(reader, field, check(reader, field, found, others))


def _sentence_by_sentence(reader: Reader, field: Field, places: Sequence[Span | Evidence]) -> Found:
    """A small model stops a list early, but seldom within one sentence."""
    sentences = {each for place in places for each in reader.sentences.between(place.start, place.end)}
    excerpts = [Excerpt(reader.text, [each]) for each in sorted(sentences, key=lambda each: each.start)]
    return joined(field, (answer[field.name] for answer in reader.ask(excerpts, [replace(field, is_required=True)])))


def _proposal(reader: Reader, values: Values) -> Proposal:
    model, tool = reader.model, reader.tool
    values = {field.name: Found() for field in reader.fields} | values
    read = {name: found.value for name, found in values.items() if found.value is not None}
    findings = [*reader.faults, *(finding for found in values.values() for finding in found.findings)]
    arguments = dict(read)
    for field in (field for field in reader.fields if field.is_required and field.name not in read):
        if field.is_nullable or "default" in field.schema:
            arguments[field.name] = field.schema.get("default")
        elif not values[field.name].findings:
            findings.append(field.doubt("missing", f"The text gives no value for {field.name}."))
    call = Call(tool.name, arguments)
    faults = check_form([call], [tool])
    confidences = {name: values[name].confidence for name in read}
    return Proposal(
        calls=[] if faults else [call],
        confidence=min(confidences.values(), default=1.0),
        reasoning="\n".join(dict.fromkeys(answer.reasoning for answer in reader.answers if answer.reasoning)),
        findings=list(dict.fromkeys(findings or faults)),
        evidence=[evidence for found in values.values() for evidence in found.evidence],
        repairs=list(dict.fromkeys(repair for found in values.values() for repair in found.repairs)),
        ended=next((answer.ended for answer in reader.answers if answer.ended != "calls"), "calls"),
        model=model.name,
        input_tokens=sum(answer.input_tokens for answer in reader.answers),
        output_tokens=sum(answer.output_tokens for answer in reader.answers),
        field_confidence=confidences,
        partial=read,
        digest=model.digest,
        calibration=calibration_of(model),
        tools=(tool,),
        conversation=Conversation(reader.text, system=reader.system),
    )
