"""An enum's options and flags, which a request may name or only imply."""

from collections.abc import Iterable
from functools import lru_cache

from needle_core.gates.grounding.strings import abbreviated
from needle_core.gates.grounding.support import Support
from needle_core.gates.meanings import meaning
from needle_core.gates.slots import Slot
from needle_core.text.lexicon import ON, Senses, exact, opposites, word_set
from needle_core.text.passage import Passage
from needle_core.text.words import Word, name_words, senses_of

MAX_OPTIONS = 50  # Of one enum, that are looked for besides the chosen one.
OFF = opposites([ON])

_NO_SUBJECT = word_set("include enable enabled allow state status value active power mode")
_SWITCHES = word_set("turn turned switch switched put flip flick power back are is leave keep toggle")
_AFTER_PARTICLE = word_set("in at for please and to now but with too again then so as")


def find_option(value: str, slot: Slot, passage: Passage) -> Support | None:
    """An option is named by its words, their synonyms, or a word that no other option has."""
    own = name_words(value)
    letters = "".join(word.text for word in own)
    if letters in ("on", "off"):
        found = polar_words(passage, [ON] if letters == "on" else OFF)
        return Support.of_words(passage, found, any(passage.word_at(index) == letters for index in found))
    if places := passage.find(letters):
        return Support(passage, places)
    if passage.source not in ("request", "history"):  # In a long text some word is bound to resemble an option.
        return None
    indices = polar_words(passage, _telling_senses(slot, value))
    if len(own) == 1:
        indices = indices or abbreviated(letters, passage)
    elif indices or all(passage.matching(word.senses) for word in own):
        indices |= passage.matching(senses_of(own))
    return Support.of_words(passage, indices)


def find_flag(value: bool, slot: Slot, passage: Passage) -> Support | None:
    stated = _stated_flags(slot, passage) if passage.source in ("request", "history") else {}
    return Support.of_words(passage, (index for index, said in stated.items() if said == value))


def named_choices(slot: Slot, request: Passage) -> dict[str | bool, Support]:
    """The options, or values of a flag, that a request names outside the words of the tool's own name."""
    own = request.matching(exact(senses_of(meaning(slot.tool).name)))
    found: dict[str | bool, Support | None] = {}
    if "boolean" in slot.types and len(_subject(slot)) <= 1:
        found = {value: find_flag(value, slot, request) for value in (True, False)}
    found |= {each: find_option(each, slot, request) for each in slot.options[:MAX_OPTIONS] if isinstance(each, str)}
    return {value: each for value, each in found.items() if each and _telling(each) - own}


def _telling(support: Support) -> set[int]:
    """A lone "in" or "to" names no option, though "to do" may."""
    is_phrase = any(len(place) > 1 for place in support.places)
    return support.indices if is_phrase else set(support.passage.content(support.indices))


def polar_words(passage: Passage, senses: Iterable[str]) -> set[int]:
    """The words with these senses, leaving out "on" as a preposition."""
    return {at for at in passage.matching(senses) if passage.word_at(at) != "on" or _is_particle(passage, at)}


@lru_cache(maxsize=16384)
def _telling_senses(slot: Slot, option: str) -> Senses:
    others = senses_of(word for other in slot.options if other != option for word in name_words(slot.gloss(other)))
    own = name_words(option)
    return (senses_of(name_words(slot.gloss(option))) - meaning(slot.tool).purpose | exact(senses_of(own))) - others


def _stated_flags(slot: Slot, passage: Passage) -> dict[int, bool]:
    """The words that speak of a flag, and what each says that it is."""
    switches = dict.fromkeys(polar_words(passage, [ON]), True) | dict.fromkeys(polar_words(passage, OFF), False)
    named = _subject(slot)
    subject = senses_of(named)
    if not subject or ON in subject:
        return switches
    stated = dict.fromkeys(polar_words(passage, opposites(subject)), False)
    for index in polar_words(passage, subject - meaning(slot.tool).purpose or subject):
        clause = passage.clause_of(index)
        near = [other for other in switches if 0 < abs(other - index) <= 3 and other in clause]
        before = range(max(clause.start, index - 4, 1), index)  # A request that opens with "don't" is negated.
        denials = [at for at in before if passage.is_a(at, "negator", "denying")]
        denials += [index + 1] * (passage.word_at(index + 1) in ("no", "false"))
        switch = min(near, key=lambda other: abs(other - index), default=index)
        stated |= dict.fromkeys([index, switch, *denials], switches.get(switch, True) ^ bool(denials))
    is_inverted = any(word.is_a("negator", "denying") for word in slot.name)  # As in `skip_tests`.
    return {index: said ^ is_inverted for index, said in stated.items()}


def _subject(slot: Slot) -> list[Word]:
    """The words of a flag's name that say what it is about. With more than one, no single word settles it."""
    words = (word for word in slot.name if word.is_content and word.text not in _NO_SUBJECT)
    return [word for word in words if not word.is_a("light_verb", "negator", "denying")]


def _is_particle(passage: Passage, index: int) -> bool:
    clause = passage.clause_of(index)
    before, after = passage.word_at(index - 1), passage.word_at(index + 1)
    if clause.stop == index + 1 or before in _SWITCHES or after in _AFTER_PARTICLE:
        return True
    # Terse, as in "lights on kitchen", with nothing that says otherwise.
    is_terse = len(clause) <= 4 and len(passage.content(clause)) == len(clause)
    return is_terse and passage.matching(OFF).isdisjoint(clause)
