"""Walking and editing JSON values."""

from collections.abc import Iterator
from typing import Any

Path = tuple[str | int, ...]

ABSENT: Any = object()


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every scalar inside a JSON value, with its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    elif hasattr(value, "__dict__") and len(path) < 8:  # A tool may return a dataclass or a pydantic model.
        yield from leaves(vars(value), path)
    else:
        yield path, value


def with_value(whole: Any, path: Path, value: Any) -> Any:
    """Return a copy with the value at the path, or without that part if the value is `ABSENT`."""
    step, copy = path[0], whole.copy()
    if path[1:]:
        copy[step] = with_value(whole[step], path[1:], value)
    elif value is ABSENT:
        del copy[step]
    else:
        copy[step] = value
    return copy
