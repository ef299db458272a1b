"""How a clause is put: as a command, a question, a statement, or a few words with no verb."""

from typing import Literal

from needle_core.text.lexicon import classes, verb_classes, word_set
from needle_core.text.passage import Passage

Mood = Literal["command", "question", "statement", "fragment"]

_OPENERS = word_set(
    """and but so then also plus now ok okay oh um uh hey hi hello well alright right yeah yes sorry just actually
    anyway first next finally quick quickly alexa siri computer thanks hmm er"""
)
_ASKING_POLITELY = word_set("can could would will")
_VERBS = {"acting", "asking", "light_verb"}
_SUGGESTING = (("how", "about"), ("what", "about"), ("why", "dont"), ("why", "not"), ("do", "you"), ("is", "it"))


def opening(passage: Passage, clause: range) -> int:
    """The clause's first word that is no greeting or connective."""
    return next((index for index in clause if passage.word_at(index) not in _OPENERS), clause[-1])


def mood(passage: Passage, clause: range) -> Mood:
    first = opening(passage, clause)
    rest = range(first, clause.stop)
    word, second, third = (passage.word_at(first + step) for step in range(3))
    if (word, second) in _SUGGESTING and (word not in ("do", "is") or third in ("mind", "think", "possible", "ok")):
        return "command"
    if word in _ASKING_POLITELY:
        asks_someone = word in ("can", "could") and "be" not in map(passage.word_at, rest)
        return "command" if asks_someone or second in ("you", "u", "ya", "it", "someone") else "question"
    is_causative = word in ("do", "have") and not passage.is_a(first + 1, "subject") and second != "you"
    if passage.is_a(first, "question", "auxiliary") and not is_causative:
        return "question"
    if passage.is_a(first, "reason") and passage.has(rest[1:3], "subject", "finite"):
        return "statement"
    if is_causative or passage.has(rest, "wishing"):
        return "command"
    if _is_narrated(passage, rest):
        return "statement"
    is_verb = passage.is_a(first, *_VERBS) and not passage.is_a(first, "finite")
    is_subject = second[:1].isdigit() and _is_finite(passage, first + 2)  # As in "order 41 is late".
    if is_verb and not is_subject:
        return "command"
    is_theirs = word in ("my", "our") and not {"me", "us"}.isdisjoint(map(passage.word_at, rest))
    is_told = is_theirs or passage.is_a(first, "subject") or (word.endswith("ing") and len(rest) > 2)
    return "statement" if is_told or any(_is_finite(passage, index) for index in rest) else "fragment"


def _is_narrated(passage: Passage, clause: range) -> bool:
    """Its first verb is a gerund after a preposition: "thanks for setting it"."""
    for index in clause:
        word = passage.word_at(index)
        if classes(word) & _VERBS:
            return False
        if word.endswith("ing") and passage.word_at(index - 1) in ("for", "about", "of"):
            return bool(verb_classes(word) & _VERBS)
    return False


def _is_finite(passage: Passage, index: int) -> bool:
    word = passage.word_at(index)
    if word in ("s", "m", "re", "am"):  # Not "Ann's car", "5 m" or "7 am".
        is_predicate = passage.is_a(index + 1, "neutral") or passage.clause_of(index).stop == index + 2
        is_contracted = word == "s" and passage.text[passage.words[index].start - 1] in "'’"
        return passage.is_a(index - 1, "subject", "pronoun") or (is_contracted and is_predicate)
    is_past = word.endswith("ed") and not word.endswith("eed") and len(word) > 4 and not passage.is_a(index, "neutral")
    return passage.is_a(index, "finite") or is_past
