"""The words that a value rests on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from needle_core.text.passage import Passage


@dataclass(frozen=True)
class Support:
    """Every place in one passage that supports a value."""

    passage: Passage
    places: list[range]
    is_exact: bool = True
    doubt: str = ""  # Why the words might mean another value.

    @classmethod
    def at(cls, passage: Passage, places: list[range], is_exact: bool = True) -> "Support | None":
        return cls(passage, places, is_exact) if places else None

    @classmethod
    def of_words(cls, passage: Passage, indices: Iterable[int], is_exact: bool = False) -> "Support | None":
        return cls.at(passage, [range(index, index + 1) for index in sorted(indices)], is_exact)

    @cached_property
    def indices(self) -> set[int]:
        return {index for place in self.places for index in place}

    @property
    def is_believable(self) -> bool:
        """A result's field counts when it is the value, or is one token. Otherwise it is prose."""
        passage = self.passage
        return passage.source != "result" or " " not in passage.text or len(self.indices) >= len(passage.words)
