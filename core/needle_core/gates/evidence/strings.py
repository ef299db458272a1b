"""Evidence for text. Ids and names must be there as written; free text needs only most of its words."""

import difflib
import re

from needle_core.gates.evidence.numbers import find_number
from needle_core.gates.evidence.profiles import Slot
from needle_core.gates.evidence.traces import Support
from needle_core.gates.reading.passages import Passage
from needle_core.text.lexicon import is_a, stem
from needle_core.text.words import Word, name_words, words

_LITERAL = re.compile(r"@|://|^[~.]?/|^\S+\.[A-Za-z]{1,4}$")  # Addresses and paths, where punctuation matters.
_NUMERAL = re.compile(r"-?(?!0\d)\d{1,15}(\.\d+)?")
_PHONE = re.compile(r"[\d\s()+-]{7,24}")
# Values that are known by their shape, by a word of their argument's name.
_SHAPES = {
    "email": re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
    "phone": re.compile(r"(?<![\w-])(?:\+\d[\d ().-]{6,18}\d|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})\b"),
    "url": re.compile(r"https?://\S*[\w/]"),
}


def find_string(value: str, slot: Slot, passage: Passage) -> Support | None:
    if _LITERAL.search(value) and not slot.is_free_text:
        literal = re.escape(re.sub(r"^https?://", "", value))
        if places := passage.places(re.compile(rf"(?<!\w){literal}(?!\w)", re.IGNORECASE)):
            return Support(passage, places)
        if " " not in value:
            return None
    own = words(value)
    if not own:
        return Support(passage, []) if value in passage.text else None
    letters = "".join(word.text for word in own)
    if places := passage.find(letters):
        return Support(passage, places)
    if _PHONE.fullmatch(value):
        spaced = re.compile(r"(?<!\d)" + r"[\s().-]{0,2}".join(letters) + r"(?!\d)")
        if places := passage.places(spaced):
            return Support(passage, places)
    if "," in value and (places := _each_item(value, passage)):
        return Support(passage, places, is_exact=False)
    if _NUMERAL.fullmatch(value):
        return find_number(float(value), slot, passage)
    if slot.is_free_text or len(own) > 5:
        return _paraphrase(own, passage)
    return _other_form(value, own[0], passage) if len(own) == 1 else _reordering(own, passage)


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
    if all(is_a(word.text, "pronoun", "indefinite") and word.text != "one" for word in own):
        return (slot.is_required or slot.names_a_thing) and (len(own) == 1 or not slot.is_free_text)
    content = [word for word in own if word.is_content and not (len(own) > 1 and is_a(word.text, "generic"))]
    # "Taxi" is a fair `vehicle` for `book_taxi`, but "lights" is no `room` for `turn_off_lights`.
    of_tool = name_words(slot.tool.name) if slot.names_a_thing or slot.is_free_text else ()
    names = {stem(word.text) for word in (*slot.name, *of_tool)}
    return bool(content) and all(stem(word.text) in names for word in content)


def is_miscopied(value: str, request: Passage) -> bool:
    """Whether the request has nearly this text."""
    tokens, size = request.text.lower().split()[:200], len(value.split())
    spans = [" ".join(tokens[start : start + size]).strip(".,;:!?\"'()") for start in range(len(tokens))]
    return len(value) < 80 and bool(difflib.get_close_matches(value.lower(), spans, n=1, cutoff=0.75))


def as_quoted(value: str, request: Passage) -> str:
    """Code in backticks is meant exactly, so restore any punctuation that a copy of it lost."""
    own = [word.text for word in words(value)]
    quoted = (code for code in re.findall(r"`([^`]+)`", request.text) if [word.text for word in words(code)] == own)
    return value if not own or f"`{value}`" in request.text else next(quoted, value)


def shaped_like(slot: Slot, passage: Passage) -> list[str]:
    """The passage's email addresses, phone numbers or links, if the argument is for one."""
    shape = _SHAPES.get(" ".join(word.text for word in slot.name if word.text not in ("address", "number")))
    return list(dict.fromkeys(shape.findall(passage.text))) if shape and "string" in slot.types else []


def _each_item(value: str, passage: Passage) -> list[range]:
    """Where the items of a comma-separated list are, if all of them are there."""
    found = [passage.find("".join(word.text for word in words(item))) for item in value.split(",")]
    return [place for places in found for place in places] if all(found) else []


def _other_form(value: str, word: Word, passage: Passage) -> Support | None:
    """A code stands for what it abbreviates, and a common word may change its ending. A name may not."""
    if value.istitle():
        places = passage.find(f"{word.text}s") or passage.find(word.text.removesuffix("s"))
        return Support(passage, places, is_exact=False) if places else None
    is_code = value.isupper() or len(value) <= 2
    found = passage.matching(word.senses if is_code or len(value) == 3 else [stem(word.text)])
    return Support.of_words(passage, found or (abbreviated(word.text, passage) if is_code else ()))


def _reordering(own: list[Word], passage: Passage) -> Support | None:
    """The same words, with nothing of substance between them. An id keeps its order too."""
    matches = [passage.matching([stem(word.text)]) for word in own if word.is_content]
    is_id = any(word.text[:1].isdigit() for word in own)
    for first in sorted(matches[0])[:50] if matches and all(matches) else ():
        near = [min(indices, key=lambda index: abs(index - first)) for indices in matches]
        place = range(min(near), max(near) + 1)
        if len(passage.content(place)) <= len(near) and (near == sorted(near) or not is_id):
            return Support(passage, [place], is_exact=False)
    return None


def _paraphrase(own: list[Word], passage: Passage) -> Support | None:
    """Most of the content words, and every number."""
    content = [word for word in own if word.is_content] or own
    matches = [passage.matching(word.senses) for word in content]
    lacking = [word for word, found in zip(content, matches, strict=True) if not found]
    if 2 * len(lacking) >= len(content) or any(word.text[:1].isdigit() for word in lacking):
        return None
    return Support.of_words(passage, set().union(*matches))
