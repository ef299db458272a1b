"""Which way a request points: on or off, lock or unlock, with or without."""

from collections.abc import Iterable

from needle_core.gates.reading.passages import Passage
from needle_core.text.lexicon import ON, opposites, word_set

_SWITCHES = word_set("turn turned switch switched put flip flick power back are is leave keep toggle")
_AFTER_PARTICLE = word_set("in at for please and to now but with too again then so as")
DENIALS = word_set(
    """no not non without dont never skip exclude excluding omit remove ignore nothing neither nor
    isnt arent doesnt didnt hasnt havent shouldnt"""
)


def polar_words(passage: Passage, senses: Iterable[str]) -> set[int]:
    """The words with these senses, leaving out "on" as a preposition."""
    return {
        index for index in passage.matching(senses) if passage.word_at(index) != "on" or _is_particle(passage, index)
    }


def is_denied(passage: Passage, index: int) -> bool:
    """Whether a word is denied, as in "without nuts", "don't notify them" or "urgent: no"."""
    before = (passage.word_at(other) for other in range(max(passage.clause_of(index).start, index - 4), index))
    return not DENIALS.isdisjoint(before) or passage.word_at(index + 1) in ("no", "false")


def _is_particle(passage: Passage, index: int) -> bool:
    clause = passage.clause_of(index)
    if (
        clause.stop == index + 1
        or passage.word_at(index - 1) in _SWITCHES
        or passage.word_at(index + 1) in _AFTER_PARTICLE
    ):
        return True
    # Terse, as in "lights on kitchen", with nothing that says otherwise.
    is_terse = len(clause) <= 4 and len(passage.content(clause)) == len(clause)
    return is_terse and passage.matching(opposites([ON])).isdisjoint(clause)
