"""Cutting long lists down to the entries that a request names, so that a small model need not search them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from needle_core.decoding.shortlist import earlier_request
from needle_core.text.mentions import Mention, mentions
from needle_core.text.records import (
    listings_of,
    read_result,
    read_system_text,
    split_entries,
    split_system_text,
    structured,
)
from needle_core.tools.schemas import compact_json
from needle_core.types.conversation import Call, Conversation, Turn, current_request
from needle_core.types.records import Listing, Record

LONG_CHARACTERS = 600
MAX_ENTRIES = 6  # Of the system text. Its lists describe what exists, while a result's may all be wanted.
MAX_DEPTH = 8


def focused(conversation: Conversation, long: int = LONG_CHARACTERS) -> Conversation:
    """Leave out the entries that the request does not name, from each text of more than `long` characters."""
    sizes = [[len(compact_json(result)) for result in turn.results] for turn in conversation.history]
    if max([len(conversation.system), *(size for turn in sizes for size in turn)]) <= long:
        return conversation
    listings = listings_of(conversation)
    named = _named(current_request(conversation), listings) or _named(earlier_request(conversation), listings)

    def narrowed(turn: Turn, sizes: list[int]) -> Turn:
        pairs = zip(turn.results, sizes, strict=True)
        return replace(turn, results=tuple(_result(each, named) if size > long else each for each, size in pairs))

    system = _system(conversation.system, named) if len(conversation.system) > long else conversation.system
    return Conversation(conversation.request, tuple(map(narrowed, conversation.history, sizes)), system)


def _named(request: str, listings: Sequence[Listing]) -> dict[Record, None]:
    """The entries that the request names, with the clearest first."""
    found: list[Mention] = [mention for _, each in mentions(request, listings) for mention in each]
    found.sort(key=lambda mention: (not mention.is_whole, bool(mention.rivals)))
    return dict.fromkeys(mention.record for mention in found)


def _system(system: str, named: dict[Record, None]) -> str:
    listed = {record for each in read_system_text(system) if _is_inventory(each) for record in each.records}
    dropped = listed - set([record for record in named if record in listed][:MAX_ENTRIES])
    return (
        "\n".join(text for text, record in split_system_text(system) if text and record not in dropped)
        if dropped
        else system
    )


def _is_inventory(listing: Listing) -> bool:
    """A few short bullets are facts, which a request may need without naming them."""
    return len(listing.records) > (1 if len(listing.records[0].fields) > 1 else MAX_ENTRIES)


def _result(result: object, named: dict[Record, None]) -> object:
    """A list of which nothing is named stays whole."""
    # An entry that was read with its call may have gained a field at its end, such as its path.
    wanted = {fields for record in named for fields in (record.fields, record.fields[:-1])}
    listings = [each for each in read_result(result, Call("")) if any(one.fields in wanted for one in each.records)]
    dropped = {compact_json(one.original) for each in listings for one in each.records if one.fields not in wanted}
    return _without(result, dropped, 0) if dropped else result


def _without(value: object, dropped: set[str], depth: int) -> object:
    data = structured(value)
    if isinstance(data, str) and "\n" in data:
        parts = split_entries(data, read_result(data, Call("")))
        return "\n".join(text for text, record in parts if text and not (record and compact_json(text) in dropped))
    if depth <= MAX_DEPTH and isinstance(data, Mapping):
        items = ((key, item) for key, item in data.items() if compact_json(structured(item)) not in dropped)
        return {key: _without(item, dropped, depth + 1) for key, item in items}
    if depth <= MAX_DEPTH and isinstance(data, list | tuple):
        return [_without(item, dropped, depth + 1) for item in data if compact_json(structured(item)) not in dropped]
    return value
