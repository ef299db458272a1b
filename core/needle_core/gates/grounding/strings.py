"""Text. Ids and names must be there as written; free text needs only most of its words."""

import re
from datetime import timedelta
from typing import NamedTuple

from needle_core.gates.grounding.numbers import find_number
from needle_core.gates.grounding.support import Support
from needle_core.gates.slots import Slot
from needle_core.text.lexicon import stem
from needle_core.text.passage import Passage
from needle_core.text.words import Word, name_words, senses_of, words

_LITERAL = re.compile(r"@|://|^[~.]?/|^\S+\.[A-Za-z]{1,4}$")  # Addresses and paths, where punctuation matters.
_TOKEN = re.compile(r"(?=.*\d)[!-~]+")  # Such as an id, which has no paraphrase.
_NUMERAL = re.compile(r"-?(?!0\d)\d{1,15}(\.\d+)?")
_DIALLED = re.compile(r"[\d\s()+-]{7,24}")
_ADDRESSES = re.compile(r"(?i)^(?!.*\b(?:or|names?)\b).*\b(?:e-?mail address|emails\b)")
_PARTS = ("hours", "minutes", "seconds")
_DURATIONS = (  # As in "01:30:00", "1h30m" and "PT90M".
    re.compile(r"(\d{1,6}):(\d\d):(\d\d)"),
    re.compile(r"(?i)(?:PT)?(?=\d)(?:(\d{1,6})h ?)?(?:(\d{1,6})m ?)?(?:(\d{1,6})s)?"),
)


class Shape(NamedTuple):
    """A kind of value that is known by its look."""

    name: str
    asked_by: re.Pattern[str]  # In an argument's name.
    pattern: re.Pattern[str]

    @property
    def is_one_word(self) -> bool:
        return self.name in ("an email address", "a link")


SHAPES = tuple(
    Shape(name, re.compile(asked_by), re.compile(pattern))
    for name, asked_by, pattern in (
        ("an email address", r"\bemails?( address)?$", r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"),
        ("a phone number", r"\bphone( number)?$", r"(?<![\w-])[+(]?\d(?:[ ().-]{0,2}\d){4,18}\b"),
        ("a link", r"\burls?$", r"(?:\w{1,10}://|\b[\w-]{1,63}\.(?=\w\w))\S*[\w/]"),
        ("a time zone such as Europe/Oslo", r"^iana", r"\b[A-Z]\w{1,20}/[\w/+-]+|\b[A-Z]{3}\b"),
        ("SQL", r"\bsql\b", r"(?is)\b(?:select|insert|update|delete|create|alter|drop|with|pragma|show|explain)\b.+"),
    )
)


def find_string(value: str, slot: Slot, passage: Passage) -> Support | None:
    if _LITERAL.search(value) and not slot.is_for("free_text"):
        literal = re.escape(re.sub(r"^https?://", "", value))
        places = passage.places(re.compile(rf"(?<!\w)(?:https?://)?{literal}(?!\w)", re.IGNORECASE))
        if places or " " not in value:
            return Support.at(passage, places)
    if any(mark in value and mark not in passage.text for mark in "{}<>"):
        return None
    own = words(value)
    if not own:
        return Support(passage, []) if value in passage.text else None
    letters = "".join(word.text for word in own)
    if places := passage.find(letters):
        return Support(passage, places)
    if _DIALLED.fullmatch(value):
        spaced = re.compile(r"(?<!\d)" + r"[\s().-]{0,2}".join(letters) + r"(?!\d)")
        if places := passage.places(spaced):
            return Support(passage, places)
    if _NUMERAL.fullmatch(value):
        return find_number(float(value), slot, passage)
    if (slot.is_for("free_text") or len(own) > 5) and not _TOKEN.fullmatch(value):
        return _paraphrase(own, passage)
    return _other_form(value, own[0], passage) if len(own) == 1 else _reordering(own, passage)


def find_duration(value: str, passage: Passage) -> Support | None:
    """ "90 minutes", for an argument that wants it written in another way."""
    match = next(filter(None, (pattern.fullmatch(value) for pattern in _DURATIONS)), None)
    length = match and timedelta(**{unit: int(part or 0) for unit, part in zip(_PARTS, match.groups(), strict=True)})
    return Support.at(passage, [place for place, each in passage.durations if each == length])


def shape_of(slot: Slot) -> Shape | None:
    name = " ".join(word.text for word in slot.name)
    is_sql = name.endswith(("query", "statement")) and "sql" in f"{slot.description} {slot.tool.description}".lower()
    name = "email" if slot.is_for("addressee") and _ADDRESSES.search(slot.description) else name
    name = "sql" if is_sql else "iana" if "IANA" in slot.description else name
    return next((shape for shape in SHAPES if shape.asked_by.search(name)), None)


def abbreviated(letters: str, passage: Passage) -> set[int]:
    """The weekday or capitalised word that these letters start, or the words whose initials they are."""
    if not (2 <= len(letters) <= 4 and letters.isalpha()):
        return set()
    words = list(enumerate(passage.words))
    initials = "".join(word.text[:1] if passage.is_capitalised(index) else " " for index, word in words)
    spelt = {index for match in re.finditer(letters, initials) for index in range(*match.span())}
    started = (index for index, word in words if word.is_content and word.text.startswith(letters))
    return spelt or {at for at in started if passage.word_at(at).endswith("day") or (at and passage.is_capitalised(at))}


def is_placeholder(value: str, slot: Slot) -> bool:
    """A pronoun, or the argument's own name, copied for want of a value: "it", "my order"."""
    if slot.offers(value) or not re.fullmatch("[a-z][a-z ]{0,30}", value):
        return False
    own = words(value)
    if all(word.is_a("pronoun", "indefinite") and word.text != "one" for word in own):
        return (slot.is_required or slot.is_for("entity")) and (len(own) == 1 or not slot.is_for("free_text"))
    content = [word for word in own if word.is_content and not (len(own) > 1 and word.is_a("light_verb"))]
    # "Taxi" is a fair `vehicle` for `book_taxi`, but "lights" is no `room` for `turn_off_lights`.
    of_tool = name_words(slot.tool.name) if slot.is_for("entity", "free_text") else ()
    names = {stem(word.text) for word in (*slot.name, *of_tool)}
    if own[0].text in ("some", "any"):  # "Some music" is no title for `play_song`.
        return bool(content) and all(word.senses & senses_of(name_words(slot.tool.name)) for word in content)
    return bool(content) and all(stem(word.text) in names for word in content)


def _other_form(value: str, word: Word, passage: Passage) -> Support | None:
    """A code stands for what it abbreviates, and a common word may change its ending. A name may not."""
    if value.istitle():
        return Support.at(passage, passage.find(f"{word.text}s") or passage.find(word.text.removesuffix("s")), False)
    is_code = value.isupper() or len(value) <= 2
    found = passage.matching(word.senses if is_code or len(value) == 3 else [stem(word.text)])
    found |= passage.matching([f"{word.text}s"])
    return Support.of_words(passage, found or (abbreviated(word.text, passage) if is_code else ()))


def _reordering(own: list[Word], passage: Passage) -> Support | None:
    """The same words, with nothing of substance between them. An id keeps its order too."""
    is_id = any(word.text[:1].isdigit() for word in own)
    matches = [passage.matching([stem(word.text)]) for word in own if word.is_content or (is_id and len(word.text) < 3)]
    for first in sorted(matches[0])[:50] if matches and all(matches) else ():
        near = [min(indices, key=lambda index: abs(index - first)) for indices in matches]
        place = range(min(near), max(near) + 1)
        if len(passage.content(place)) <= len(near) and (near == sorted(near) or not is_id):
            return Support(passage, [place], is_exact=False)
    return None


def _paraphrase(own: list[Word], passage: Passage) -> Support | None:
    """Most of the content words, and every number and negation. What it leaves out stays to be accounted for."""
    negators = {index for index, word in enumerate(passage.words) if word.is_a("negator")}
    content = [word for word in own if word.is_content] or own
    matches = [negators if word.is_a("negator") else passage.matching([stem(word.text)]) for word in content]
    lacking = [word for word, found in zip(content, matches, strict=True) if not found]
    if 2 * len(lacking) >= len(content) or any(word.text[:1].isdigit() or word.is_a("negator") for word in lacking):
        return None
    return Support.of_words(passage, set().union(*matches))
