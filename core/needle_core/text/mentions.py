"""Which entries of a list a request names: by name, by alias, by a word that sets one apart, or by position."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from needle_core.text.records import last_word, names_of
from needle_core.text.words import Word, keywords, stem, words
from needle_core.types.records import Listing, Record

MAX_FIELD_CHARACTERS = 200  # A longer value is prose, and would match almost any request.
MAX_REQUEST_WORDS = 300

# "Turn on the lamp" does not name whatever is on now.
_STATES = frozenset({"on", "off", "open", "closed", "locked", "unlocked", "true", "false", "yes", "no"})
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_POSITION = re.compile(
    rf"\bthe (?P<which>{'|'.join(_ORDINALS)}|last|\d\d?(?:st|nd|rd|th))\b(?: (?P<noun>\w+))?"
    r"(?P<qualified> (?:that|which|who|from the (?:end|bottom))\b)?",
    re.IGNORECASE,
)
_ANY_ENTRY = frozenset(keywords("item entry result option match hit row"))

Spans = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Mention:
    """A place in the request that names an entry."""

    record: Record
    spans: Spans  # The characters of the words that name it.
    is_whole: bool  # Whether they are a whole name, an alias or its position, and not just a telling word.
    by_position: bool = False
    rivals: tuple[Record, ...] = ()  # The entries that the same words fit as well.


@dataclass(frozen=True)
class _Run:
    """Neighbouring words of the request that one entry has."""

    entry: int
    places: frozenset[int]
    is_whole: bool
    support: int  # How many of the entry's words the whole request has.

    def beats(self, other: "_Run") -> bool:
        if self.places == other.places:
            return (self.is_whole, self.support) > (other.is_whole, other.support)
        return self.places > other.places

    def contests(self, other: "_Run") -> bool:
        """Both halves of "garage light" name something, if there are a garage door and a hall light."""
        touches = any(place + step in other.places for place in self.places for step in (-1, 0, 1))
        return self.entry != other.entry and touches and (other.is_whole or not self.is_whole)


def mentions(request: str, listings: Sequence[Listing]) -> list[tuple[Listing, list[Mention]]]:
    """Pair each list with the mentions of its entries. Positions count in the first list that has several."""
    counted = next((listing for listing in listings if len(listing.records) > 1), None)
    return [
        (
            listing,
            by_words(request, listing)
            + _by_small_words(request, listing)
            + (_by_position(request, listing) if listing is counted else []),
        )
        for listing in listings
    ]


def by_words(text: str, listing: Listing) -> list[Mention]:
    """Return the entries that fit some words of the text at least as well as any other entry does."""
    said, runs = _telling_words(text), _runs(text, listing)
    # Many entries share a run such as "light", so each distinct run is judged once.
    kinds = {replace(run, entry=-1) for run in runs}
    best = {kind for kind in kinds if not any(other.beats(kind) for other in kinds)}
    runs = [run for run in runs if replace(run, entry=-1) in best]
    rivals = {kind: [run.entry for run in runs if kind.contests(run)][:8] for kind in best}
    return [
        Mention(
            record := listing.records[run.entry],
            tuple((said[place].start, said[place].end) for place in sorted(run.places)),
            run.is_whole,
            rivals=tuple(
                listing.records[entry] for entry in rivals[replace(run, entry=-1)] if listing.records[entry] != record
            ),
        )
        for run in runs
    ]


def _runs(text: str, listing: Listing) -> list[_Run]:
    stems = [stem(word.text) for word in _telling_words(text)]
    holders = _holders(listing)
    places: dict[int, list[int]] = defaultdict(list)
    for place, word in enumerate(stems):
        for entry in holders.get(word, ()):
            places[entry].append(place)
    runs = []
    for entry, own in places.items():
        names = _names(listing.records[entry])
        starts = [index for index, place in enumerate(own) if place - 1 not in own[index - 1 : index]]
        for start, end in zip(starts, [*starts[1:], len(own)], strict=True):
            found = {stems[place] for place in own[start:end]}
            is_whole = any(name <= found for name in names)
            if is_whole or not all(word.isdigit() or len(word) < 2 for word in found):
                runs.append(_Run(entry, frozenset(own[start:end]), is_whole, len({stems[place] for place in own})))
    return runs


def _by_small_words(request: str, listing: Listing) -> list[Mention]:
    """A name such as "To Do" has no word that tells, so it must stand whole, after a preposition or "the"."""
    return [
        Mention(record, (match.span(1),), is_whole=True)
        for name, record in _small_names(listing)
        for match in re.finditer(rf"(?i)\b(?:in|into|to|from|under|the) ({re.escape(name)})\b", request)
    ]


@lru_cache(maxsize=32)
def _small_names(listing: Listing) -> list[tuple[str, Record]]:
    names = ((name, record) for record in listing.records for name in names_of(record))
    return [(name, record) for name, record in names if " " in name and words(name) and not _spellings(name)[0]]


def _by_position(request: str, listing: Listing) -> list[Mention]:
    found = []
    for match in _POSITION.finditer(request):
        which, noun = match["which"].lower(), (match["noun"] or "one").lower()
        # "The last message" may mean the newest, and "the 3rd" is a date.
        nouns = _ANY_ENTRY if which == "last" else _ANY_ENTRY | _kinds(listing)
        if (
            match["qualified"]
            or not (noun == "one" or stem(noun) in nouns)
            or (which[0].isdigit() and not match["noun"])
        ):
            continue
        number = _ORDINALS.index(which) + 1 if which in _ORDINALS else len(listing.records)
        number = int(which[:-2]) if which[0].isdigit() else number
        if 0 < number <= len(listing.records):
            found.append(Mention(listing.records[number - 1], (match.span(),), is_whole=True, by_position=True))
    return found


def _kinds(listing: Listing) -> set[str]:
    """What the entries are, by the list's title, or by a type that they all state."""
    types = {value for record in listing.records for key, value in record.fields if last_word(key) in ("type", "kind")}
    return set(keywords(" ".join([listing.title, *(types if len(types) == 1 else ())])))


@lru_cache(maxsize=64)
def _telling_words(text: str) -> list[Word]:
    """Content words, and the conjunctions that part one name from the next."""
    return [word for word in words(text) if word.is_content or word.text in ("and", "or", "to")][:MAX_REQUEST_WORDS]


@lru_cache(maxsize=32)
def _holders(listing: Listing) -> dict[str, list[int]]:
    holders = defaultdict(list)
    for entry, record in enumerate(listing.records):
        values = {value for _, value in record.fields if len(value) <= MAX_FIELD_CHARACTERS}
        spellings = [each for value in values if value.lower() not in _STATES for each in _spellings(value)]
        for word in frozenset().union(*spellings):
            holders[word].append(entry)
    return holders


def _names(record: Record) -> list[frozenset[str]]:
    ids = [value for key, value in record.fields if last_word(key) == "id" and not value.isdigit()]
    return [name for value in (*names_of(record), *ids) for name in _spellings(value) if name]


@lru_cache(maxsize=16_384)
def _spellings(value: str) -> tuple[frozenset[str], frozenset[str]]:
    """The stems of `CrashLoop` as one word, and as two."""
    return frozenset(stem(word.text) for word in words(value) if word.is_content), frozenset(keywords(value))
