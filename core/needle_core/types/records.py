"""The lists in a conversation: channels in a result, devices in the system text."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Field(NamedTuple):
    key: str  # Empty where the text gives a value without a label.
    value: str


@dataclass(frozen=True)
class Record:
    """One entry of a list."""

    fields: tuple[Field, ...]
    original: object = field(default=None, compare=False, repr=False)  # Its lines of text, or its JSON value.


@dataclass(frozen=True, eq=False)
class Listing:
    """Entries that stand side by side, in their order."""

    records: tuple[Record, ...]
    title: str = ""  # The heading or key above them, and the name of the tool that returned them.
    source: Literal["system", "result"] = "result"
