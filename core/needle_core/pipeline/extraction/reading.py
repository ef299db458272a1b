"""Reading a schema's values from a text: by its layout where that settles them, and otherwise by the model."""

from needle_core.decoding.answering import Options
from needle_core.gates.confidence import calibration_of
from needle_core.gates.form import check_form
from needle_core.models.model import Model
from needle_core.pipeline.extraction.asking import read_by_model, sentence_by_sentence
from needle_core.pipeline.extraction.fields import Field, Found, Values, unread
from needle_core.pipeline.extraction.figures import checked_figure, labelled_figure
from needle_core.pipeline.extraction.judging import checked_choice, is_judgement, judge
from needle_core.pipeline.extraction.lists import tabled_list
from needle_core.pipeline.extraction.omissions import omissions
from needle_core.pipeline.extraction.prose import checked_in_context
from needle_core.pipeline.extraction.reader import Reader
from needle_core.pipeline.extraction.texts import checked_text, continued, labelled_text
from needle_core.types.conversation import Call, Conversation, check_text
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

MAX_DOCUMENT_CHARACTERS = 200_000


def read_document(model: Model, text: str, tool: Tool, system: str, options: Options) -> Proposal:
    """Propose the one call of the tool that holds the text's values."""
    check_text("text", text, MAX_DOCUMENT_CHARACTERS)
    reader = Reader(model, text, tool, system, options)
    if not text.strip():
        return _proposal(reader, {})
    settled = {field.name: found for field in reader.fields if (found := _by_layout(reader, field))}
    judged = [field for field in reader.fields if field.name not in settled and is_judgement(reader, field)]
    settled |= {field.name: judge(reader, field) for field in judged if field.is_required}
    values = settled | read_by_model(reader, settled)
    for field in reader.fields:
        if field in judged and not field.is_required:  # The model says whether there is anything to judge.
            values[field.name] = Found() if values.get(field.name, Found()).value is None else judge(reader, field)
        elif field.name not in settled:
            values[field.name] = _checked(reader, field, values)
    for field in reader.fields:
        others = _others(field, values)
        found = continued(reader, field, values[field.name], others)
        values[field.name] = checked_in_context(reader, field, found, others)
    return _proposal(reader, values)


def _others(field: Field, values: Values) -> list[Found]:
    return [other for name, other in values.items() if name != field.name]


def _by_layout(reader: Reader, field: Field) -> Found | None:
    if field.is_list:
        return tabled_list(reader, field)
    return labelled_figure(reader, field) if field.is_number else labelled_text(reader, field)


def _checked(reader: Reader, field: Field, values: Values) -> Found:
    """Hold what the model read against the document's layout."""
    found, others = values.get(field.name, Found()), _others(field, values)
    if field.is_list or isinstance(found.value, list | dict):
        lost = omissions(reader, field, found, others)
        if lost and field.is_list:
            again = sentence_by_sentence(reader, field, [*found.places, *lost])
            if not (again.findings or omissions(reader, field, again, others)) and again.value:
                return again
        return unread(field, found, lost)
    check = checked_figure if field.is_number else checked_text
    return checked_choice(reader, field, check(reader, field, found, others))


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
        repairs=[repair for found in values.values() for repair in found.repairs],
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
