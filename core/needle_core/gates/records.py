"""An id is grounded only by its own entry: judging a value against the lists in a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal

from needle_core.text.lexicon import stem
from needle_core.text.mentions import Mention, Spans, by_words, mentions
from needle_core.text.records import last_word, names_of, shape_of
from needle_core.text.words import keywords, words
from needle_core.types.records import Field, Listing, Record
from needle_core.types.tool import Schema

MISCOPIED = 0.8  # How alike a value and an entry's id must be for one to be a slip in copying the other.

_KINDS = frozenset({"domain", "type", "kind", "class"})
_NUMBERING = frozenset(keywords("number index handle uid pid iid"))  # A whole number under such a name is an id.

Outcome = Literal["grounded", "replace", "ambiguous", "unnamed"]
_BEST_FIRST: tuple[Outcome, ...] = ("grounded", "replace", "ambiguous", "unnamed")


@dataclass(frozen=True)
class RecordMatch:
    """How a value stands to the entry that it comes from.

    grounded: the request names that entry. replace: it names one entry, whose `value` the argument needs instead.
    ambiguous: its words fit several entries. unnamed: the value is from an entry that it does not name.
    """

    outcome: Outcome
    value: str | int
    source: Literal["system", "result"]
    entries: tuple[str, ...]  # The entry's name, for a message; if ambiguous, its rivals' too.
    spans: Spans = ()  # The request's characters that name the entry.
    is_whole: bool = False  # Whether they are a whole name, alias or position, and not just a telling word.
    fields: tuple[Field, ...] = ()  # The entry's.
    title: str = ""  # Its list's.


def match_record(
    request: str, listings: Sequence[Listing], argument: str, schema: Schema, value: object
) -> RecordMatch | None:
    """Judge one scalar of a call. None means that no list has a say, so the value needs other grounds."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        return None
    is_choice = "enum" in schema or "const" in schema
    if is_choice and last_word(argument) not in _KINDS:  # An entry's state is no reason to set that state.
        return None
    slot = _Slot(request, argument, schema, value)
    matches = [match for listing, named in mentions(request, listings) if (match := slot.judge(listing, named))]
    matches = [match for match in matches if match.outcome == "grounded" or not is_choice]
    return min(matches, key=lambda match: _BEST_FIRST.index(match.outcome), default=None)


class _Slot:
    """An argument, and the value that the model gave it."""

    def __init__(self, request: str, argument: str, schema: Schema, value: str | int) -> None:
        self.request, self.value, self.text = request, value, str(value)
        self.name = keywords(argument.replace("filepath", "file_path"))
        self.described = {*self.name, *keywords(f"{schema.get('format', '')} {schema.get('description', '')}")}
        if isinstance(value, int) and not _NUMBERING.isdisjoint(self.name[-1:]):
            self.described.add("id")
        self.is_stated = _spelling(self.text) in _spelling(request)

    def judge(self, listing: Listing, named: list[Mention]) -> RecordMatch | None:
        owners = [record for record in listing.records if self._is_in(record)]
        mention, needed = self._meant(listing, named, owners)
        if mention is None:
            # A lone entry, or what all entries share, is a plain fact. So is what the user spelled out.
            if self.is_stated or len(owners) in (0, len(listing.records)) or self._is_label_of(owners[0]):
                return None
            return RecordMatch("unnamed", self.value, listing.source, (_title(owners[0]),))
        rivals = [rival for rival in mention.rivals if needed not in _values(rival)]
        if self._is_shared(needed, mention.record, listing):
            return self._as_attribute(mention.record, listing, is_implied=needed == self.text and not rivals)
        if needed == self.text and self.is_stated and (rivals or not mention.is_whole) and not self._is_name(mention):
            return None
        outcome: Outcome = "ambiguous" if rivals else "grounded" if needed == self.text else "replace"
        value = int(needed) if isinstance(self.value, int) and needed.isdecimal() else needed
        entries = tuple(dict.fromkeys(map(_title, (mention.record, *rivals))))
        named_by = (mention.spans, mention.is_whole, mention.record.fields, listing.title)
        return RecordMatch(outcome, self.value if rivals else value, listing.source, entries, *named_by)

    def _is_shared(self, needed: str, record: Record, listing: Listing) -> bool:
        """Whether this is an attribute, such as a kind or a room, that other entries have too."""
        others = (other for other in listing.records if other != record)
        return needed not in names_of(record) and any(needed in _values(other) for other in others)

    def _as_attribute(self, record: Record, listing: Listing, is_implied: bool) -> RecordMatch | None:
        """It accounts only for its own words: a call with just `domain="light"` reaches every light."""
        if self.is_stated and self.text not in names_of(record):
            return None
        own = set(keywords(self.text))
        spans = tuple((word.start, word.end) for word in words(self.request) if stem(word.text) in own)
        is_grounded = is_implied or (len(spans) >= len(own) > 0 and self.text not in names_of(record))
        outcome: Outcome = "grounded" if is_grounded else "unnamed"
        return RecordMatch(outcome, self.value, listing.source, (_title(record),), spans if is_grounded else ())

    def _meant(self, listing: Listing, named: list[Mention], owners: list[Record]) -> tuple[Mention | None, str]:
        """Return the mention that the value stands for, and what the argument needs from its entry."""
        named = sorted(named, key=lambda mention: (bool(mention.rivals), not mention.is_whole))
        for mention in named:
            if mention.record in owners:
                return mention, (self._is_name(mention) and self._needed(mention.record)) or self.text
        # Small models count badly, so a position outranks their choice of entry.
        clear = [mention for mention in named if not mention.rivals]
        if owners and not self.is_stated and len(clear) == 1 and clear[0].by_position:
            keys = [key for key, value in owners[0].fields if value == self.text]
            counterparts = [value for key, value in clear[0].record.fields if key in keys]
            return (clear[0], counterparts[0]) if len(counterparts) == 1 else (None, "")
        for mention in () if owners or "new" in self.name else named:
            needed = self._needed(mention.record)
            # The system text lists all there is, so "the lamp" must be one of its lamps.
            is_vague = mention.rivals and listing.source == "system" and self._shares_a_word(mention.record)
            if needed and (is_vague or self._stands_for(mention.record, needed, listing) or self._is_slip_for(needed)):
                return mention, needed
        return None, ""

    def _needed(self, record: Record) -> str | None:
        """Return the one field of an entry that the argument asks for."""
        if self.name[-1:] == ["name"]:
            names = names_of(record)
            return self.text if self.text in names else next(iter(names), None)
        labelled = {value for key, value in record.fields if key and self._asks_for(key)}
        shaped = {value for key, value in record.fields if self._asks_for_shape(key, value)}
        fitting = labelled or shaped
        return fitting.pop() if len(fitting) == 1 else None

    def _asks_for(self, key: str) -> bool:
        """`channel_id` asks for `id` and for `channelId`, but not for `team_id`."""
        own = keywords(key)
        return bool(own) and self.name[-len(own) :] == own

    def _asks_for_shape(self, key: str, value: str) -> bool:
        shape = shape_of(value)
        return shape in self.described and (shape != "id" or last_word(key) in ("", "id")) and "." not in key

    def _stands_for(self, record: Record, needed: str, listing: Listing) -> bool:
        """A part of a name leads to an id. It never leads to a longer name, since it may name something else."""
        said = set(keywords(self.text))
        if needed in names_of(record) or shape_of(needed) == "path":
            return any(said == set(keywords(name)) for name in names_of(record))
        is_part = any(said <= set(keywords(name)) for name in names_of(record))
        return is_part and any(mention.record == record for mention in by_words(self.text, listing))

    def _shares_a_word(self, record: Record) -> bool:
        return not set(keywords(self.text)).isdisjoint(keywords(" ".join(names_of(record))))

    def _is_slip_for(self, needed: str) -> bool:
        return not self.is_stated and bool(shape_of(needed) and get_close_matches(self.text, [needed], 1, MISCOPIED))

    def _is_in(self, record: Record) -> bool:
        if isinstance(self.value, int):  # Small numbers turn up everywhere.
            return self._needed(record) == self.text
        return self.text in _values(record)

    def _is_name(self, mention: Mention) -> bool:
        return self.text in names_of(mention.record)

    def _is_label_of(self, record: Record) -> bool:
        """Whether the entry is really a fact with the argument's name, as `latitude: 52` is."""
        return any(keywords(name)[-1:] == self.name[-1:] for name in names_of(record))


def _values(record: Record) -> list[str]:
    return [*(value for _, value in record.fields), *names_of(record)]


def _title(record: Record) -> str:
    return [*names_of(record), *_values(record), ""][0][:80]


@lru_cache(maxsize=16)  # Every value of a call is looked for in the same request.
def _spelling(text: str) -> str:
    return f" {' '.join(word.text for word in words(text))} "
