"""Fields that a text implies and does not state, such as a sentiment. The model's options are compared."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from needle_core.engine.runtime import Floats
from needle_core.models.embedder import Embedder
from needle_core.pipeline.extraction.fields import Field, Found, fields_of
from needle_core.pipeline.extraction.reader import Reader, shares
from needle_core.text.labels import Fit
from needle_core.text.words import Span, keywords, split_identifier, words

MAX_OPTIONS = 160
MAX_CHUNKS = 4
MAX_SCALE = 10
# A model's log probabilities are far too sure of a judgement. The other weight makes one of a cosine.
MODEL_WEIGHT, ENCODER_WEIGHT = 0.4, 14
ENGLISH_SHARE = 0.12  # Of a text's words, that are English articles, pronouns and the like.

_VERDICTS = frozenset(keywords("rating stars score satisfaction sentiment quality"))
_JUDGED = _VERDICTS | frozenset(
    keywords(
        """tone mood emotion category classification label topic theme genre intent priority urgency severity
        language department queue risk difficulty aggressiveness politeness formality toxicity spam complaint
        recommend"""
    )
)
_ASKS_FOR_ONE = re.compile(
    r"(?i)^(?:\w+ )?how (?!many|much|old|long|far|tall|big|often)"
    r"|\b(?:issue|ticket|request|problem|document|message)[ _]?(?:type|kind)"
)
# A small model cannot rank numerals, so it chooses among words that are spread over the scale.
_GRADES = ["terrible", "bad", "okay", "good", "excellent"]
_SENTIMENTS = ["positive", "neutral", "negative"]
_OWN = ("request", "default")
_DENIAL = re.compile(r"(?i)(?:\bnot|\bnever|n['’]t|\bno longer|\byet to) (?:(?:yet|been|be|being|\w+ly) )*$")
_LANGUAGES = ["English", "Spanish", "French", "German", "Italian", "Portuguese", "Dutch", "Russian", "Chinese"]
_MARK = re.compile(
    r"""(?ix) (?<![\w/.]) (?P<mark>\d{1,3}(?:\.\d)?|zero|one|two|three|four|five|six|seven|eight|nine|ten)
    (?: [ ]?(?:/|out[ ]of)[ ]?(?P<top>\d{1,3}|five|ten)\b(?![/.]\d) | [ -]stars?\b ) | [★⭐]"""
)


def is_judgement(reader: Reader, field: Field) -> bool:
    """Whether a field asks for an opinion, from a closed set, that the text does not give itself."""
    description = field.schema.get("description", "")
    asks = _JUDGED & {*keywords(field.name), *keywords(description)[:2]}
    if not (asks or _ASKS_FOR_ONE.search(description) or _ASKS_FOR_ONE.search(field.name)):
        return False
    if re.search(rf"{_pattern(field.name)}\W? ?(?:[:=]|(?:is|was|of) )", reader.text):
        return False
    if _scale(field):
        has_figure = any(field.fit(entry.label) for entry in reader.layout.labelled_figures)
        return not (has_figure or (_is_verdict(field) and _MARK.search(reader.text)))
    return 1 < len(_options(field)) <= MAX_OPTIONS


def judge(reader: Reader, field: Field) -> Found:
    if scale := _scale(field):
        return _on_a_scale(reader, field, scale)
    options = _options(field)
    if field.label.means("languag") and (english := _english(reader.text, options)):
        return Found(english)
    likelihoods = _likelihoods(reader, field, options)
    chances = shares(MODEL_WEIGHT * likelihoods + ENCODER_WEIGHT * _similarities(reader, field, options))
    # Options that the model would hardly write even together suggest that none fits.
    fitness = min(2 * float(np.exp(likelihoods).sum()), 1.0)
    return Found(options[int(chances.argmax())], confidence=float(chances.max()) * fitness)


def checked_choice(reader: Reader, field: Field, found: Found) -> Found:
    """A fact is no matter of opinion: an option must be stated, and a mark must be on the field's own scale."""
    if (scale := _scale(field)) and _is_verdict(field):
        marks = list(_MARK.finditer(reader.text))
        rivals = list({mark["mark"].lower(): mark[0] for mark in marks if mark["mark"]}.values())
        is_labelled = any(field.fit(entry.label) == Fit.SAME for entry in reader.layout.labelled_texts)
        if len(rivals) > 1 and not is_labelled and sum(bool(_scale(each)) for each in reader.fields) == 1:
            return found.doubted(field.doubt("ambiguous", f"The {field.name} could be {' or '.join(rivals[:4])}."))
        for mark in marks:
            if mark["top"] and {"five": "5", "ten": "10"}.get(mark["top"].lower(), mark["top"]) != str(scale[-1]):
                message = f'"{mark[0]}" is not on the scale of {field.name}, {scale[0]} to {scale[-1]}.'
                return found.doubted(field.doubt("out_of_range", message))
    if len(field.options) < 2 or found.findings or any(each.source not in _OWN for each in found.evidence):
        return found
    if not found.places and (field.is_required or found.value not in (None, field.schema.get("default"))):
        found = _spelt_out(reader, field) or found
        if not found.places and (found.value is not None or not field.is_nullable):
            options = ", ".join(map(str, field.options[:10]))
            message = f"The text names none of the options of {field.name}: {options}."
            return Found(findings=[field.doubt("out_of_range", message)])
    for place in found.places[:1]:
        if _DENIAL.search(reader.text, max(place.start - 30, 0), place.start) and not re.match(
            "(?i)no|un", str(found.value)
        ):
            return found.doubted(
                field.doubt("contradicted", f"The text denies that the {field.name} is {found.value}.")
            )
    return found


def _spelt_out(reader: Reader, field: Field) -> Found | None:
    """The one option that the text has word for word."""
    spelt = {option: _pattern(option) for option in field.options[:MAX_OPTIONS] if len(str(option)) > 3}
    matches = {option: match for option, form in spelt.items() if (match := re.search(form, reader.text))}
    founds = [Found(option, [field.evidence(Span(match[0], *match.span()))]) for option, match in matches.items()]
    return founds[0] if len(founds) == 1 else None


def _pattern(name: object) -> str:
    return rf"(?i)\b{'[ _-]'.join(map(re.escape, split_identifier(str(name))))}\b"


def _on_a_scale(reader: Reader, field: Field, scale: Sequence[int]) -> Found:
    """The mean of the model's grades. It counts as right to within a quarter of the scale."""
    grades: list[Any] = _GRADES if _is_verdict(field) else [False, True]
    chances = shares(_likelihoods(reader, field, grades))
    places = np.linspace(0, 1, len(grades))
    mean = float(chances @ places)
    index = round(mean * (len(scale) - 1))
    is_near = abs(places - index / (len(scale) - 1)) <= 0.25
    return Found(scale[index], confidence=float(chances[is_near].sum()))


def _likelihoods(reader: Reader, field: Field, options: list[Any]) -> Floats:
    """The mean over chunks that are spread across the text."""
    if options != field.options:
        is_flag = options == [False, True]
        written = {"type": "boolean"} if is_flag else {"type": "string", "enum": options}
        field = replace(field, written=field.written if field.schema.get("type") == "boolean" else written)
    chunks = reader.sentences.chunks(reader.sentences.all)
    spread = [chunks[index] for index in sorted({*np.linspace(0, len(chunks) - 1, MAX_CHUNKS, dtype=int)})]
    asked, rivals = [replace(field, is_required=True)], [{field.name: option} for option in options]
    return np.mean([reader.compare(chunk.text, asked, rivals) for chunk in spread], axis=0)


def _similarities(reader: Reader, field: Field, options: list[Any]) -> Floats:
    """The encoder's second opinion. It knows which topic a word belongs to far better than a small decoder."""
    if not reader.model.family.consults_encoder or not all(isinstance(option, str) for option in options):
        return np.zeros(len(options), np.float32)
    named = [" ".join(split_identifier(f"{option} {field.name}")) for option in options]
    encoder = Embedder("minilm", reader.options.threads, reader.options.device)
    vectors = encoder.embed([reader.around(0, len(reader.text)).text, *named])
    return vectors[1:] @ vectors[0]


def _english(text: str, options: list[Any]) -> Any:
    """The option for English, if the text is plainly in it. A model takes a review of a paella to be in Spanish."""
    own = words(text[:2_000])
    is_english = sum(not word.is_content and len(word.text) > 2 for word in own) > ENGLISH_SHARE * len(own)
    names_one = any(re.search(_pattern(option), text) for option in options if len(str(option)) > 3)
    english = (option for option in options if str(option).lower() in ("english", "en"))
    return next(english, None) if is_english and not names_one else None


def _options(field: Field) -> list[Any]:
    if field.schema.get("type") == "boolean":
        return [False, True]
    is_of_the_text = {"text", "written"} & {*keywords(field.schema.get("description", ""))} or any(
        other.label.means("sentiment") for other in fields_of(field.tool, field.tool.parameters)
    )
    if field.is_text and field.label.means("languag") and is_of_the_text:
        return _LANGUAGES
    return _SENTIMENTS if field.is_text and field.label.means("sentiment") else field.options


def _scale(field: Field) -> Sequence[int]:
    """The whole numbers that a field allows, by its schema or by a description such as "from 1 to 10"."""
    if field.options:
        is_numbers = len(field.options) > 1 and all(type(option) is int for option in field.options)
        return sorted(field.options) if is_numbers else ()
    described = re.search(r"\b(\d) ?(?:to|-|–|and) ?(\d{1,3})\b", field.schema.get("description", ""))
    low, high = map(int, described.groups()) if described else (None, None)
    low, high = field.schema.get("minimum", low), field.schema.get("maximum", high)
    if not field.is_number or low is None or high is None or not 1 <= high - low <= MAX_SCALE:
        return ()
    return range(round(low), round(high) + 1)


def _is_verdict(field: Field) -> bool:
    """Whether it says how good something is, and not how much of a quality it has."""
    own = set(keywords(field.name))
    return bool(own & _VERDICTS) and not own & (_JUDGED - _VERDICTS)
