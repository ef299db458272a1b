"""The rows of a JSON file, however it was saved: JSON Lines, one list, or indented objects."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from needle_core.types.errors import InputError

_DECODER = json.JSONDecoder()
_VALUE = re.compile(r"[^\s,\ufeff]")  # Files that were joined keep their byte order marks.
_LIST_OF_ROWS = re.compile(r"\s*\[")


class Row(NamedTuple):
    value: Any
    line: int
    item: int = 0  # Its position, if the file is one list, which may be all on one line.


def place(line: int, item: int) -> str:
    return f"line {line}, item {item}" if item else f"line {line}"


def read_text(path: str | PathLike[str]) -> str:
    try:
        data = Path(path).read_bytes()
        data = gzip.decompress(data) if Path(path).suffix == ".gz" else data
        return data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text ({error}). Save it as JSON, in UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def rows(text: str, name: str, expected: str) -> Iterator[Row]:
    """Yield each value, or each item if the text is one list. `expected` tells the writer of anything else."""
    opening = _LIST_OF_ROWS.match(text)
    position, counted, line, item = opening.end() if opening else 0, 0, 1, 0
    while found := _VALUE.search(text, position):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        if opening and found[0] == "]" and not _VALUE.search(text, found.end()):
            return
        try:
            value, position = _DECODER.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            where = f" at column {error.colno}" if error.lineno == line else f" at line {error.lineno}"
            problem = f"{error.msg.removesuffix(' at')}{where}"
            raise InputError(f"{name}, line {line}: invalid JSON ({problem}). {expected}") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{name}, line {line}: {error}") from error
        item += bool(opening)
        yield Row(value, line, item)
    if opening:
        raise InputError(f"{name}, line {line}: the file ends before its list does")
