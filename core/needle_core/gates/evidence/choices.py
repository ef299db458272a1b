"""Evidence for an enum's options and for flags, which a request may name or only imply."""

from needle_core.gates.evidence.profiles import Slot, profile
from needle_core.gates.evidence.strings import abbreviated
from needle_core.gates.evidence.traces import Support
from needle_core.gates.reading.passages import Passage
from needle_core.gates.reading.polarity import DENIALS, is_denied, polar_words
from needle_core.text.lexicon import ON, is_a, opposites, word_set
from needle_core.text.words import Word, name_words, senses_of

MAX_OPTIONS = 50  # Of one enum, that are looked for besides the chosen one.
_NO_SUBJECT = word_set("include enable enabled allow state status value active power mode") | DENIALS


def find_option(value: str, slot: Slot, passage: Passage) -> Support | None:
    """An option is named by its words, their synonyms, or a word that no other option has."""
    own = name_words(value)
    letters = "".join(word.text for word in own)
    if letters in ("on", "off"):
        found = Support.of_words(passage, polar_words(passage, own[0].senses))
        return found and Support(passage, found.places, any(passage.word_at(i) == letters for i in found.indices))
    if places := passage.find(letters):
        return Support(passage, places)
    if passage.source not in ("request", "history"):  # In a long text some word is bound to resemble an option.
        return None
    indices = polar_words(passage, slot.telling_senses(value))
    if len(own) == 1:
        indices = indices or abbreviated(letters, passage)
    elif not indices and all(passage.matching(word.senses) for word in own):
        indices = passage.matching(senses_of(own))
    return Support.of_words(passage, indices)


def named_options(slot: Slot, request: Passage) -> dict[str, Support]:
    """The options that the request names, apart from in the words of the tool's own name."""
    own = request.matching(senses_of(profile(slot.tool).name))
    found = {value: find_option(value, slot, request) for value in slot.options[:MAX_OPTIONS] if isinstance(value, str)}
    return {
        value: support for value, support in found.items() if support and set(request.content(support.indices)) - own
    }


def find_flag(value: bool, slot: Slot, passage: Passage) -> Support | None:
    stated = stated_flags(slot, passage) if passage.source in ("request", "history") else {}
    return Support.of_words(passage, (index for index, said in stated.items() if said == value))


def stated_flags(slot: Slot, passage: Passage) -> dict[int, bool]:
    """The words that speak of a flag, and what each says that it is."""
    switches = {
        index: said for said in (True, False) for index in polar_words(passage, [ON] if said else opposites([ON]))
    }
    named = flag_subject(slot)
    subject = senses_of(named)
    if not subject or ON in subject:
        return switches
    telling = subject - profile(slot.tool).purpose if len(named) > 1 else subject
    stated = dict.fromkeys(polar_words(passage, opposites(subject)), False)
    for index in polar_words(passage, telling or subject):
        near = [other for other in switches if 0 < abs(other - index) <= 3 and other in passage.clause_of(index)]
        stated[index] = switches[min(near, key=lambda other: abs(other - index))] if near else True
    is_inverted = any(word.text in DENIALS for word in slot.name)  # As in `skip_tests`.
    return {index: said ^ is_denied(passage, index) ^ is_inverted for index, said in stated.items()}


def flag_subject(slot: Slot) -> list[Word]:
    """The words of a flag's name that say what it is about. With more than one, no single word settles it."""
    words = (word for word in slot.name if word.is_content and word.text not in _NO_SUBJECT)
    return [word for word in words if not is_a(word.text, "generic")]
