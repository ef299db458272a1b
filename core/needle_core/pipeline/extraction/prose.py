"""What the words around a number or a date say against it, however it was found."""

import re
from collections.abc import Iterator, Sequence

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader

_REVISION = re.compile(
    r"""(?ix) [^\d.\n]{0,30}?
    \b(?: now | actually | instead | I[ ]mean | make[ ]that | but[ ](?:it['’]s|it[ ]is|is) | correction
        | (?:reduced|raised|cut|changed|corrected|moved|postponed|rescheduled|increased|dropped|rose|fell)[ ]to )\b
    (?: \W+ (?:it['’]s|it|is|only|just|costs?|on|at|to) \b ){0,3} \W{1,3} (?P<later>\d+)"""
)
_DENIAL = re.compile(r"(?i)(?:\bnot|n['’]t|\binstead of|\b(?:down|up|reduced|moved) from) \W?$")
_EARLIER = re.compile(r"(?i)(?<![a-z])(?:old|origin|previous|former|was)")
_BOUND = re.compile(
    r"(?i)\b(?<!just )(?:(?<!payable )(?<!paid )over|under|up to|at (?:least|most)|(?:more|less|fewer) than"
    r"|in (?:his|her|my|their)) \W?$"
)
_LIMIT = re.compile(r"(?i)max|min|limit|budget|cap|threshold|least|most|high|low|under|over|up.?to")
_BRACKETED = re.compile(r"(?<=[A-Za-z] )\([$€£]?\d+[.,][\d.,]{2,20}\)(?=  |[\t\r\n]|$)")
_DURATION = re.compile(r"(?i)\d+[ -](?:(?:day|week|month)s?|years? (?:ago|older|younger|at|in|of(?! age)))\b")
_LASTING = re.compile(r"(?i)\b(?:for|after|spent|past|last) $")
_IN_WORDS = re.compile(r"(?i)\b(?:dollars?|euros?|pounds?|cents?|only) \(\W?$")


def checked_in_context(reader: Reader, field: Field, found: Found, others: Sequence[Found]) -> Found:
    if found.findings or not found.places or not (field.is_number or field.is_date):
        return found
    objection = next(_objections(reader.text, field, found, others), None)
    message = f"{found.places[0].text} may not be the {field.name}: {objection}."
    return found.doubted(field.doubt("contradicted", message)) if objection else found


def _objections(text: str, field: Field, found: Found, others: Sequence[Found]) -> Iterator[str]:
    start, end = found.places[0].start, found.places[0].end
    before, later = text[max(start - 20, 0) : start], _REVISION.match(text, end)
    is_revised = later and not any(other.touches(*later.span("later")) for other in others)
    if (is_revised or _DENIAL.search(before)) and not _EARLIER.search(field.name):
        yield "the text takes it back"
    if not field.is_number:
        return
    if _BOUND.search(before) and not _LIMIT.search(f"{field.name} {field.schema.get('description', '')}"):
        yield "it is only a bound"
    if "(" in before[-2:] and not _IN_WORDS.search(before) and _BRACKETED.match(text, text.rindex("(", 0, start)):
        yield "its brackets may be a minus"
    if field.name.lower() == "age":
        if _DURATION.match(text, start) or (
            _LASTING.search(before) and re.match(r"\d+ years?\b(?! old)", text[start:])
        ):
            yield "it is a length of time"
        if re.fullmatch(r"(?:19|20)\d\d", text[start:end]):
            yield "it is a year"
