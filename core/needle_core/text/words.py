"""Words and clauses, with their places in the text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from needle_core.text.lexicon import FUNCTION_WORDS, Senses, classes, phrases, senses, stem

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Scripts whose words run together.
_LETTERS = rf"(?:[^\W\d_{_UNSPACED}][\u0300-\u036f]*)+"
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[a-z]+n['’]t\b|{_LETTERS}|[{_UNSPACED}$€£¥₹₩%&]", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SEPARATORS = re.compile(r"[\W_]+")
_TITLES = r"(?<!\b[MDSJ][rst])(?<!\bMrs)(?<!\b[A-Za-z])"
_SENTENCE_BREAK = re.compile(rf"(?:{_TITLES}\.|[!?;…]|\.\.+)[\"”']?(?=\s|$)|\n")
_CLAUSE_BREAK = re.compile(
    rf"{_SENTENCE_BREAK.pattern}|[,:](?=\s)|\s[-–]+\s|—|\s(?=(?i:and|but|then|plus|also|as well as|because|&)\s)"
)
_QUOTATION = re.compile(
    r"""```[\w+-]{0,20} (?P<fenced>\r?\n [^`]+ ```)  # The name of its language is no part of it.
      | "[^"]+" | “[^“”]+” | `[^`]+` | (?<!\w)['‘] (?:[^'‘’]|(?<=\w)['’](?=\w))+ ['’](?!\w)""",
    re.VERBOSE,
)


class Span(NamedTuple):
    text: str
    start: int
    end: int


class Word(NamedTuple):
    text: str  # Folded.
    start: int
    end: int
    senses: Senses
    is_content: bool
    classes: frozenset[str]

    @property
    def is_participle(self) -> bool:
        return (
            len(self.text) > 4
            and self.text.endswith(("ed", "ing"))
            and not self.text.endswith(("eed", "thing", "ring"))
        )

    def is_a(self, *names: str) -> bool:
        """Whether it is in any of these classes of the lexicon."""
        return not self.classes.isdisjoint(names)


def fold(text: str) -> str:
    """Lower case, without accents or apostrophes."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f’]", "", unicodedata.normalize("NFKD", text))
    return text.casefold().replace("'", "").replace("&", "and")


def words(text: str) -> list[Word]:
    """Each word of a phrase such as "kick off" takes the meaning of the whole."""
    found = [(word, match) for match in _WORD.finditer(text) if (word := fold(match[0]))]
    entries = [word for word, _ in found]
    for at, first in enumerate(entries):
        if phrase := next((each for each in phrases().get(first, ()) if entries[at : at + len(each)] == each), None):
            entries[at : at + len(phrase)] = ["_".join(phrase)] * len(phrase)
    return [
        Word(word, *match.span(), _senses(word, entry), word not in FUNCTION_WORDS, classes(entry) or classes(word))
        for (word, match), entry in zip(found, entries, strict=True)
    ]


def _senses(word: str, entry: str) -> Senses:
    return senses(word) if entry == word else senses(entry) | {stem(word)} - {"off", "on", "up", "down"}


def split_identifier(name: str) -> list[str]:
    """The parts of `getHTTPCode`, `get_code` or `api.get-code`, as they are written."""
    return _SEPARATORS.sub(" ", _CAMEL_HUMP.sub(" ", name)).split()


def in_words(identifier: str) -> str:
    return " ".join(split_identifier(identifier)).lower()


def keywords(text: str) -> list[str]:
    """The stems of a text's content words, with identifiers taken apart."""
    return [stem(word.text) for word in words(_CAMEL_HUMP.sub(" ", text)) if word.is_content]


@lru_cache(maxsize=8192)
def name_words(name: str) -> tuple[Word, ...]:
    """The words of an identifier or a description."""
    return tuple(words(_CAMEL_HUMP.sub(" ", name)))


def senses_of(words: Iterable[Word]) -> Senses:
    return frozenset(sense for word in words if word.is_content for sense in word.senses)


def quotations(text: str) -> list[Span]:
    """Quotes around a whole text, as when it is pasted, quote nothing."""
    found = list(_QUOTATION.finditer(text))
    if len(found) == 1 and not _WORD.search(text[: found[0].start()] + text[found[0].end() :]):
        found = list(_QUOTATION.finditer(text, found[0].start() + 1, found[0].end() - 1))
    return [Span(match[match.lastgroup or 0], *match.span(match.lastgroup or 0)) for match in found]


def clauses(text: str) -> list[Span]:
    """Split at punctuation and before conjunctions, but never inside a quotation."""
    return _split(text, _CLAUSE_BREAK)


def sentences(text: str) -> list[Span]:
    return _split(text, _SENTENCE_BREAK)


def _split(text: str, breaks: re.Pattern[str]) -> list[Span]:
    characters = list(text)
    for quotation in quotations(text):
        characters[quotation.start : quotation.end] = "_" * len(quotation.text)
    masked = "".join(characters)
    ends = [match.end() for match in breaks.finditer(masked)]
    parts = (Span(text[start:end], start, end) for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [
        Span(part.text.strip(), part.end - len(part.text.lstrip()), part.start + len(part.text.rstrip()))
        for part in parts
        if _WORD.search(part.text)
    ]
