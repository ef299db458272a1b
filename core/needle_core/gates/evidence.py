"""Tracing one value to the words that support it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from needle_core.gates.lexicon import ON, UP, is_a, opposites, stem, word_set
from needle_core.gates.passages import Passage, Sources
from needle_core.gates.polarity import DENIALS, is_denied, polar_words
from needle_core.gates.profiles import Slot, profile
from needle_core.gates.quantities import Quantity
from needle_core.gates.text import Word, fold, name_words, words

_LITERAL = re.compile(r"@|://|^[~.]?/|^\S+\.[A-Za-z]{1,4}$")  # Addresses and paths, where punctuation matters.
_DOWNWARDS = re.compile(
    r"(?i:\b(?:back\w*|rewind|south|west|los[est]+|less|below)\b)|\d°? ?[SW]\b|\w ?[-−] \d|x[²³]?-\d"
)
_ARTICLES = word_set("a an past last next coming whole")
_FLAG_WORDS = word_set("include enable enabled allow state status value active power mode")
_EXTREMES = {
    "maximum": re.compile(r"(?i)\b(?:max(?:imum)?|full(?:y)?|all the way|highest|[a-z]{3,}est|as \w+ as|completely)\b"),
    "minimum": re.compile(r"(?i)\b(?:min(?:imum)?|all the way|lowest|[a-z]{3,}est|as \w+ as|off|mute|none|no)\b"),
}


@dataclass(frozen=True)
class Support:
    """Every place in one passage that supports a value."""

    passage: Passage
    places: list[range]
    is_exact: bool = True

    @property
    def indices(self) -> set[int]:
        return {index for place in self.places for index in place}


def trace(value: Any, slot: Slot, sources: Sources) -> Support | None:
    """Find a string, number or boolean in the most trusted passage that has it."""
    for passage in sources:
        if isinstance(value, bool):
            support = _boolean(value, slot, passage) if passage.source in ("request", "history") else None
        elif isinstance(value, str):
            support = option(value, slot, passage) if value in slot.options else _string(value, slot, passage)
        else:
            support = _number(value, slot, passage)
        is_choice = not isinstance(value, int | float) and slot.offers(value)
        if support is None and is_choice and passage.source == "request":
            support = option(value, slot, passage)
        # In a long system text or result, some word is bound to resemble an option.
        if (
            support
            and is_believable(support)
            and (support.is_exact or not is_choice or passage.source in ("request", "history"))
        ):
            return support
    return None


def is_believable(support: Support) -> bool:
    """A result's field counts when it is the value, or is one token. Otherwise it is prose."""
    passage = support.passage
    return passage.source != "result" or " " not in passage.text or len(support.indices) >= len(passage.words)


def option(value: str, slot: Slot, passage: Passage) -> Support | None:
    """An enum's option is named by its words, their synonyms, or a word that no other option has."""
    own = name_words(value)
    if len(own) == 1 and own[0].text in ("on", "off"):
        return _support(passage, polar_words(passage, own[0].senses), is_exact=False)
    if places := passage.find("".join(word.text for word in own)):
        return Support(passage, places)
    shared = {
        sense for other in slot.options if other != value for word in name_words(str(other)) for sense in word.senses
    }
    telling = {sense for word in own if word.is_content for sense in word.senses} - shared
    found = polar_words(passage, telling) | (_abbreviated(own[0].text, passage) if len(own) == 1 else set())
    if not found and len(own) > 1 and all(passage.matching(word.senses) for word in own):
        found = passage.matching(sense for word in own for sense in word.senses)
    return _support(passage, found, is_exact=False)


def converted(quantity: Quantity, slot: Slot) -> tuple[float, ...]:
    """A quantity's readings in the unit that the argument asks for."""
    wanted, given = slot.unit, quantity.unit
    if given and given.dimension == "percent":
        most = slot.keyword("maximum")
        is_whole = "integer" in slot.types or (most is not None and most > 1)
        return quantity.values + (() if is_whole else tuple(value / 100 for value in quantity.values))
    if wanted and given and wanted.dimension == given.dimension:
        return tuple(value * given.size / wanted.size for value in quantity.values)
    if wanted and wanted.dimension == "money" and wanted.size < 1:
        return quantity.values + tuple(value / wanted.size for value in quantity.values)
    if wanted and given and (given.dimension, wanted.dimension) == ("months", "time"):
        days = [value * (365 * given.size / 12 if given.size > 1 else 30) for value in quantity.values]
        return tuple(day * 86400 / wanted.size for day in days)
    return quantity.values


def _string(value: str, slot: Slot, passage: Passage) -> Support | None:
    if _LITERAL.search(value) and not slot.is_free_text:
        bare = re.sub(r"^https?://", "", value)
        found = re.finditer(rf"(?<!\w){re.escape(bare)}(?!\w)", passage.text, re.IGNORECASE)
        if places := [place for match in found if (place := passage.place(*match.span()))]:
            return Support(passage, places)
        if " " not in value:
            return None
    own = words(value)
    if not own:
        return Support(passage, []) if value in passage.text else None
    letters = "".join(word.text for word in own)
    if places := passage.find(letters) or (passage.find(letters.replace(".", "")) if letters.count(".") > 1 else []):
        return Support(passage, places)
    is_number = re.fullmatch(r"-?(?!0\d)\d{1,15}(\.\d+)?", value)
    if is_number and (support := _number(float(value), slot, passage)):
        return support
    if re.fullmatch(r"[\d\s()+-]{7,}", value):  # A phone number written with dots.
        found = re.finditer(r"(?<!\d)" + r"[\s().-]{0,2}".join(letters) + r"(?!\d)", passage.text)
        return _support(passage, [index for match in found for index in passage.place(*match.span())])
    if is_number:
        return None
    return _paraphrase(own, slot, passage) if slot.is_free_text or len(own) > 5 else _inflection(value, own, passage)


def _inflection(value: str, own: list[Word], passage: Passage) -> Support | None:
    """A name may change its endings and order, and a code may stand for it, but no word may be added."""
    if len(own) == 1 and not value.istitle():
        found = passage.matching(own[0].senses) if len(value) < 4 or value.isupper() else set()
        found = found or passage.matching([stem(own[0].text)]) or _abbreviated(own[0].text, passage)
        return _support(passage, found, is_exact=False)
    matches = [passage.matching([stem(word.text)]) for word in own if word.is_content]
    if not matches or not all(matches) or value.istitle() and len(own) == 1 and not _is_plural(own[0], passage):
        return None
    for first in sorted(matches[0]):
        near = [min(indices, key=lambda index: abs(index - first)) for indices in matches]
        between = range(min(near), max(near) + 1)
        has_digits = any(word.text[0].isdigit() for word in own)
        if sum(passage.words[index].is_content for index in between) <= len(near) and (
            near == sorted(near) or not has_digits
        ):
            return Support(passage, [between], is_exact=False)
    return None


def _is_plural(word: Word, passage: Passage) -> bool:
    return bool(passage.find(f"{word.text}s") or passage.find(word.text.removesuffix("s")))


def _paraphrase(own: list[Word], slot: Slot, passage: Passage) -> Support | None:
    """Free text needs most of its content words, and all of its numbers."""
    content = [word for word in own if word.is_content] or own
    matches = [passage.matching(word.senses) for word in content]
    if any(word.text[0].isdigit() and not found for word, found in zip(content, matches, strict=True)):
        return None
    is_enough = sum(map(bool, matches)) > len(content) / 2
    return _support(passage, set().union(*matches), is_exact=False) if is_enough else None


def _abbreviated(letters: str, passage: Passage) -> set[int]:
    """The capitalised words that these letters are the start, or the initials, of: "Mon", "NY"."""
    if not (2 <= len(letters) <= 4 and letters.isalpha()):
        return set()
    initials = "".join(
        fold(passage.text[word.start])[:1] if passage.text[word.start].isupper() else " " for word in passage.words
    )
    found = {index for match in re.finditer(letters, initials) for index in range(*match.span())}
    return found or {
        index
        for index, word in enumerate(passage.words)
        if word.text.startswith(letters)
        and word.is_content
        and (word.text.endswith("day") or (index and initials[index] != " "))
    }


def _number(value: float, slot: Slot, passage: Passage) -> Support | None:
    if abs(value) > 1e14:  # Too long for a float to tell from its neighbours.
        if places := passage.find(str(value)):
            return Support(passage, places)
        if isinstance(value, int) and str(value)[-3:] != "000":
            return None
    signs = (1, -1) if value < 0 and (passage.matching(opposites([UP])) or _DOWNWARDS.search(passage.text)) else (1,)
    stated = [
        (place, quantity)
        for place, quantity in passage.quantities
        if any(
            math.isclose(value, sign * reading, rel_tol=1e-15 if abs(value) > 1e6 else 1e-9)
            for reading in converted(quantity, slot)
            for sign in signs
        )
    ]
    if definite := [
        place for place, quantity in stated if passage.word_at(place.start) not in _ARTICLES or len(place) > 1
    ]:
        return Support(passage, definite)
    places = _calendar_parts(value, slot, passage)
    for bound, pattern in _EXTREMES.items():
        if value == slot.keyword(bound) and passage.source == "request":
            places += [passage.place(*match.span()) for match in pattern.finditer(passage.text)]
    if not places and slot.unit is None and passage.source == "request":  # A duration, in a unit that nothing names.
        places = [
            place
            for place, quantity in passage.quantities
            if quantity.unit
            and quantity.unit.dimension == "time"
            and quantity.values[0] * quantity.unit.size in (value, 60 * value)
        ]
    if passage.source == "request" and any(is_a(word.text, "count") for word in slot.name):
        places = places or [place for place, _ in stated]  # "A pizza" is one, but "a payment" is not of 1.
    return Support(passage, places, is_exact=False) if places else None


def _calendar_parts(value: float, slot: Slot, passage: Passage) -> list[range]:
    """An hour, minute, day, month or year given as an argument of its own."""
    for part in (word.text.removesuffix("s") for word in slot.name):
        moments: list[Any] = passage.times if part in ("hour", "minute") else []
        moments = passage.dates if part in ("day", "month", "year") else moments
        if places := [
            place for place, moment in moments if any(getattr(when, part) == value for when in moment.values)
        ]:
            return places
    return []


def _boolean(value: bool, slot: Slot, passage: Passage) -> Support | None:
    return _support(passage, [index for index, said in stated_booleans(slot, passage).items() if said == value], False)


def stated_booleans(slot: Slot, passage: Passage) -> dict[int, bool]:
    """The words that speak of a flag, and what each says it is."""
    named = flag_subject(slot)
    subject = {sense for word in named for sense in word.senses}
    switches = dict.fromkeys(polar_words(passage, [ON]), True) | dict.fromkeys(
        polar_words(passage, opposites([ON])), False
    )
    if not subject or ON in subject:
        return switches
    is_inverted = any(word.text in DENIALS for word in slot.name)  # As in `skip_tests`.
    telling = subject - profile(slot.tool).purpose if len(named) > 1 else subject
    stated = {}
    for senses, meaning in ((opposites(subject), False), (telling or subject, True)):
        for index in polar_words(passage, senses):
            clause = passage.clause_of(index)
            switch = min(switches.keys() & clause, key=lambda other: abs(other - index), default=index)
            is_off = meaning and abs(switch - index) <= 3 and not switches.get(switch, True) and switch != index
            stated[index] = meaning ^ (is_off or is_denied(passage, index)) ^ is_inverted
    return stated


def flag_subject(slot: Slot) -> list[Word]:
    """The words of a flag's name that say what it is about. `enabled` has none."""
    plain = (word for word in slot.name if word.is_content and word.text not in _FLAG_WORDS | DENIALS)
    return [word for word in plain if not is_a(word.text, "generic")]


def _support(passage: Passage, indices: Iterable[int], is_exact: bool = True) -> Support | None:
    places = [range(index, index + 1) for index in sorted(indices)]
    return Support(passage, places, is_exact) if places else None
