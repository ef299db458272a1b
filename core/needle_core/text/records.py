"""Reading tool results and the system text into lists of records."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from needle_core.text.outline import fields_of_line, groups_in
from needle_core.text.words import split_identifier
from needle_core.types.conversation import Call, Conversation
from needle_core.types.records import Field, Listing, Record

MAX_DEPTH = 8
MAX_ENTRIES = 5_000  # A longer list is left unread. Reading part of it would miss an entry's namesakes.
SENTENCE_WORDS = 7

_NAME_KEYS = frozenset({"name", "names", "alias", "aliases", "title", "label", "subject", "summary", "username"})
_ID_KEYS = frozenset({"id", "uid", "uuid", "key", "ref", "sku"})
_ADDED_DATE = re.compile(r"\A(date: \S+ \w+;) ")
_FOLDER = re.compile(r"(?i)^(?:dir|directory|folder)?_?path$|^dir(?:ectory)?$")
_JSON_LIST = re.compile(r'\[\s*\{\s*"')
_SHAPES = {
    "email": re.compile(r"[^@\s]+@[^@\s]+\.\w+"),
    "url": re.compile(r"\w+://\S+"),
    "path": re.compile(r"(?:~?/|[A-Za-z]:\\).*"),
    "phone": re.compile(r"\+\d[\d ()-]{5,}|\(?\d{3}[ )-][\d -]{4,}"),
    "id": re.compile(r"(?![\d.:-]+$)(?=.*[\d_./])[\w./:-]+(?<!\.)|\d+"),
}


def listings_of(conversation: Conversation) -> tuple[Listing, ...]:
    """Return a conversation's lists: those of the newest result first, and those of the system text last."""
    found: list[Listing] = []
    for turn in conversation.history:
        calls = turn.calls if len(turn.calls) == len(turn.results) else (Call(""),) * len(turn.results)
        for call, result in zip(calls, turn.results, strict=True):
            found[:0] = read_result(result, call)
    return (*found, *read_system_text(conversation.system))


def read_result(result: object, call: Call) -> list[Listing]:
    """Return the lists in what a call returned."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    texts = ((key, value) for key, value in arguments.items() if isinstance(value, str) and value not in ("", "."))
    folders = [value for key, value in texts if shape_of(value) == "path" or _FOLDER.search(key)]
    return [
        Listing(
            tuple(_inside(folders[0], record) for record in each.records) if len(folders) == 1 else each.records,
            f"{each.title} {call.name}".strip(),
        )
        for each in _in_value(result, "", 0)
    ]


@lru_cache(maxsize=16)
def read_system_text(system: str) -> tuple[Listing, ...]:
    """Return the lists in a system text. A list of instructions is prose."""
    listings = _in_text(_as_lines(system), "", plain_lines=False)
    return tuple(replace(each, source="system") for each in listings if not all(map(_is_sentence, each.records)))


@lru_cache(maxsize=16)
def split_system_text(system: str) -> tuple[tuple[str, Record | None], ...]:
    """Cut a system text into its entries and the text between them."""
    return tuple(split_entries(_as_lines(system), read_system_text(system)))


def split_entries(text: str, listings: Iterable[Listing]) -> Iterator[tuple[str, Record | None]]:
    """Cut a text into the lines of each entry that was read from it, and the lines between them."""
    text, position = "\n".join(["", *filter(str.strip, text.splitlines()), ""]), 0
    for record in (record for listing in listings for record in listing.records):
        if isinstance(record.original, str) and (start := text.find(f"\n{record.original}\n", position)) >= 0:
            yield text[position + 1 : start], None
            yield record.original, record
            position = start + 1 + len(record.original)
    yield text[position + 1 : -1], None


def names_of(record: Record) -> list[str]:
    """Return what an entry is called: its name, then its aliases."""
    names = []
    for key, value in record.fields:
        if last_word(key) in ("names", "aliases"):
            names += [name.strip() for name in value.split(",")]
        elif last_word(key) in _NAME_KEYS:
            names.append(value)
    unlabelled = [value for key, value in record.fields if not key]
    return names or [value for value in unlabelled if not shape_of(value)][:1] or unlabelled[:1]


def shape_of(value: str) -> str | None:
    """Return "email", "url", "path", "phone" or "id" for a value that looks like one."""
    return next((shape for shape, pattern in _SHAPES.items() if pattern.fullmatch(value[:200])), None)


@lru_cache(maxsize=4096)
def last_word(key: str) -> str:
    """Return the word of a key or an argument's name that says what it holds: `id` of `channelId`."""
    return "".join(split_identifier(key)[-1:]).lower()


def structured(value: object) -> object:
    """Return the data in a result: JSON or a Python literal inside text, or an object's attributes."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(value.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return vars(value) if hasattr(value, "__dict__") and not isinstance(value, Mapping | type | str) else value


def _as_lines(system: str) -> str:
    """Give the added date a line of its own, and write each JSON list of objects as bullets."""
    rest, done = _ADDED_DATE.sub(r"\1\n", system), ""
    while start := _JSON_LIST.search(rest):
        try:
            items, end = json.JSONDecoder().raw_decode(rest, start.start())
        except (ValueError, RecursionError):
            break
        entries = ["\n  ".join(f"{key}: {value}" for key, value in _fields(item, "", 0)) for item in items]
        done, rest = "\n- ".join([done + rest[: start.start()], *entries]) + "\n", rest[end:]
    return done + rest


def _in_value(value: object, title: str, depth: int) -> Iterator[Listing]:
    value = structured(value)
    if depth > MAX_DEPTH:
        return
    if isinstance(value, str):
        yield from _in_text(value, title, plain_lines=True)
    elif isinstance(value, Mapping):
        yield from _in_mapping(value, title, depth)
    elif isinstance(value, list | tuple) and len(value) <= MAX_ENTRIES:
        items = [structured(item) for item in value]
        if not all(map(_is_text_block, items)):
            yield Listing(tuple(Record(tuple(_fields(item, "", depth)), item) for item in items), title)
        for item in items:
            if isinstance(item, Mapping):
                yield from _in_value(item["text"], title, depth + 1) if _is_text_block(item) else _below(item, depth)


def _in_mapping(value: Mapping[object, object], title: str, depth: int) -> Iterator[Listing]:
    items = {str(key): structured(item) for key, item in value.items()}
    keys = {next(iter(item), None) if isinstance(item, Mapping) else None for item in items.values()}
    if len(items) > 1 and len(keys) == 1 and None not in keys:  # Like objects, each under its id.
        records = (Record((Field("", key), *_fields(item, "", depth)), item) for key, item in items.items())
        yield Listing(tuple(records), title)
        return
    pairs = [Record((Field(key, str(item)),), item) for key, item in items.items() if _is_scalar(item)]
    if pairs:
        yield Listing(_from_pairs(pairs), title)
    yield from _below(items, depth, objects=True)


def _below(value: Mapping[str, object], depth: int, *, objects: bool = False) -> Iterator[Listing]:
    """Yield the lists under an object's keys. An entry's plain lists and objects are its own fields."""
    for key, item in value.items():
        if objects or (isinstance(item, list | tuple) and any(isinstance(each, Mapping) for each in item)):
            is_one_line = isinstance(item, str) and "\n" not in item
            yield from () if is_one_line else _in_value(item, str(key), depth + 1)


def _fields(value: object, key: str, depth: int) -> Iterator[Field]:
    if isinstance(value, str) and not key:
        yield from (each for line in value.splitlines() for each in fields_of_line(line))
    elif _is_scalar(value):
        yield Field(key, str(value))
    elif isinstance(value, Mapping) and depth <= MAX_DEPTH:
        for inner, item in value.items():
            yield from _fields(structured(item), f"{key}.{inner}" if key else str(inner), depth + 1)
    elif isinstance(value, list | tuple):
        yield from (Field(key, str(item)) for item in value if _is_scalar(item))
        if key and len(value) == 1 and isinstance(value[0], Mapping):  # As rich text is wrapped.
            yield from _fields(value[0], key, depth + 1)


@lru_cache(maxsize=32)
def _in_text(text: str, title: str, *, plain_lines: bool) -> tuple[Listing, ...]:
    return tuple(
        Listing(_from_pairs(records) if are_pairs else _keys_as_names(records), heading or title)
        for heading, records, are_pairs in groups_in(text, plain_lines=plain_lines)
        if 0 < len(records) <= MAX_ENTRIES
    )


def _from_pairs(pairs: list[Record]) -> tuple[Record, ...]:
    """`Ana: 101` and `Bo: 102` are two entries. `name: Ana` and `room: 101` are one, until a key comes again."""
    keys, values = zip(*(pair.fields[0] for pair in pairs), strict=True)
    shapes = set(map(shape_of, values))
    if len(pairs) > 1 and len(shapes) == 1 and None not in shapes and not any(map(_is_label, keys)):
        return _keys_as_names(pairs)
    blocks: list[list[Record]] = []
    for pair in pairs:
        if not blocks or pair.fields[0].key == keys[0]:
            blocks.append([])
        blocks[-1].append(pair)
    return tuple(
        Record(tuple(pair.fields[0] for pair in block), "\n".join(str(pair.original) for pair in block))
        for block in blocks
    )


def _keys_as_names(records: list[Record]) -> tuple[Record, ...]:
    """Where each entry opens with a key of its own, as `Ana: 101` does, that key is its name."""
    keys = [key for record in records for key, _ in record.fields[:1] if key]
    if 2 * len(keys) <= len(records) or len(set(keys)) < len(keys) or any(map(_is_label, keys)):
        return tuple(records)

    def named(record: Record) -> Record:
        (key, value), *rest = record.fields
        return replace(record, fields=(Field("name", key), Field("", value), *rest)) if key else record

    return tuple(named(record) if record.fields else record for record in records)


def _inside(folder: str, record: Record) -> Record:
    """Give an entry of a folder's listing its whole path."""
    names = names_of(record)
    if not names or any(shape_of(value) == "path" or value.startswith(f"{folder}/") for _, value in record.fields):
        return record
    separator = "\\" if "\\" in folder else "/"
    return replace(record, fields=(*record.fields, Field("path", folder.rstrip(separator) + separator + names[0])))


def _is_label(key: str) -> bool:
    return last_word(key) in _NAME_KEYS | _ID_KEYS


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _is_text_block(item: object) -> bool:
    """Whether this is one of the blocks in which MCP and the frameworks wrap a result's text."""
    return isinstance(item, Mapping) and item.get("type") == "text" and "text" in item


def _is_sentence(record: Record) -> bool:
    return len(record.fields) < 3 and any(
        len(value.split()) >= SENTENCE_WORDS or (" " in value and value.endswith(".")) for _, value in record.fields
    )
