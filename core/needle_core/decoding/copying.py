"""Copying text from a request into JSON. Small models copy it as it stands, so `D:\\temp` would get a tab."""

import json
import re
from dataclasses import replace

from needle_core.decoding.cursor import Cursor
from needle_core.text.records import last_word
from needle_core.tools.schemas import compact_json
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call
from needle_core.types.results import Repair

ESCAPED = frozenset('\\"\n')
CONTEXT_CHARACTERS = 12  # A value is being copied if it ends in this much of the request.
SHORTEST_BODY_WORDS = 3

# Elsewhere a line break only ends the value, or is where the user's editor wrapped it.
_BODIES = frozenset({"body", "code", "comment", "content", "contents", "message", "script", "sql", "query", "text"})
_NEXT_ESCAPED = re.compile(r'([^\\"\n]*)([\\"\n])')


def escaped_copy(request: str, cursor: Cursor, wanted: bytes) -> str:
    """Return the JSON for a wanted token that copies one of the request's special characters. Otherwise nothing."""
    piece, written = _NEXT_ESCAPED.match(wanted.decode(errors="replace")), cursor.partial[1:].decode(errors="replace")
    if not piece or (before := unescaped(written)) is None:
        return ""
    (plain, special), before = piece.groups(), before + piece[1]
    run = r"\\+" if special == "\\" else special
    lead = re.escape(before[-CONTEXT_CHARACTERS:]) if before else r"(?<!\S)"
    copied = re.search(f"{lead}({run})", request)
    if not copied or (special == '"' and not _is_inner_quote(before)):
        return ""
    if special == "\n" and not (before and _holds_body(cursor.stack[-1].step)):
        return ""
    return compact_json(plain + copied[1])[1:-1]


def unescaped(inside: str) -> str | None:
    """Read the inside of a JSON string, unless it stops within an escape."""
    try:
        return str(json.loads(f'"{inside}"'))
    except ValueError:
        return None


def with_copies_restored(answer: Answer, request: str) -> Answer:
    """Give a text back the line breaks and quotes that it has in the request, and each half of `a/b` its own place."""
    calls, repairs = [], []
    for call in answer.calls:
        bodies = {key: value for key, value in call.arguments.items() if isinstance(value, str) and _holds_body(key)}
        arguments = call.arguments | {key: _as_written(value, request) for key, value in bodies.items()}
        arguments |= _owner_and_repository(arguments)
        changed = [key for key, value in call.arguments.items() if arguments[key] != value]
        repairs += [Repair("changed", call.name, key, call.arguments[key], arguments[key]) for key in changed]
        calls.append(Call(call.name, arguments))
    return replace(answer, calls=tuple(calls), restored=tuple(repairs))


def _is_inner_quote(before: str) -> bool:
    """A quote that opens or closes a quotation inside the value, and not the one that ends the value."""
    return before.count('"') % 2 == 1 or before.endswith((" ", "\n", "=", "(", "[", "{"))


def _holds_body(key: object) -> bool:
    return isinstance(key, str) and last_word(key) in _BODIES


def _as_written(value: str, request: str) -> str:
    pieces = [piece.removesuffix(",") for piece in re.findall(r"""[^\s"']+""", value)]
    if value in request or len(pieces) < SHORTEST_BODY_WORDS or ESCAPED.isdisjoint(request):
        return value
    found = re.search(r""",?[\s"']+""".join(map(re.escape, pieces)), request)
    if not found:
        return value
    start, end = found.span()
    for quote in "\"'":  # A quotation may reach to either end of the text.
        if request[start:end].count(quote) % 2:
            end += request[end : end + 1] == quote
        if request[start:end].count(quote) % 2:
            start -= request[start - 1 : start] == quote
    return request[start:end]


def _owner_and_repository(arguments: dict[str, object]) -> dict[str, str]:
    owner = next((key for key in arguments if last_word(key) in ("owner", "org")), "")
    repository = next((key for key in arguments if last_word(key) in ("repo", "repository")), "")
    given = {arguments[owner], arguments[repository]} if _are_text(arguments, owner, repository) else set()
    for whole in given:
        halves = str(whole).split("/")
        if len(halves) == 2 and all(halves) and given <= {whole, *halves, None}:
            return dict(zip((owner, repository), halves, strict=True))
    return {}


def _are_text(arguments: dict[str, object], *keys: str) -> bool:
    return all(key in arguments and isinstance(arguments[key], str | None) for key in keys)
