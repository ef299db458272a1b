"""What words mean, as far as the gates need: their classes, which stand for each other and which are opposites."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from Stemmer import Stemmer

Senses = frozenset[str]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set(
    """a an the this that these those my our your his her their its i me we us you he she it they them him s d ll m re
    ve am is are was were be been being do does did have has had can could will would shall should may might must of
    in at to for from by with about as into onto and or but so then also too just only please pls kindly thanks thank
    hi hello hey ok okay oh um uh now there here some any one want need like let help sure well very really bit
    something cheers advance sorry again quick quickly kindly asap yes yeah alright"""
)
_IRREGULAR_PASTS = {"paid": "pay", "sent": "send", "bought": "buy", "sold": "sell", "wrote": "write"}
# A group's sense is "#" and its first two words; "#|" if it has opposites.
ON = "#|on_enable"
UP = "#|up_increase"
_UNDONE = re.compile(r"un(?!der|i[tvofq]|til|less)([a-z]{3,})")  # "Unmute" is the opposite of "mute".


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    stemmer = Stemmer("english", 0)  # A new one each time, since threads must not share one.
    return stemmer.stemWord(_IRREGULAR_PASTS.get(word, word))


@lru_cache(maxsize=50_000)
def senses(word: str) -> Senses:
    """A word's stem and its groups. An opposite has the same senses, marked with "!"."""
    reversed_ = _UNDONE.fullmatch(word)
    return frozenset({stem(word), *_read()[0].get(stem(word), ()), *(["!" + stem(reversed_[1])] if reversed_ else [])})


def opposites(of: Iterable[str]) -> Senses:
    return frozenset(sense[1:] if sense.startswith("!") else f"!{sense}" for sense in of)


def exact(of: Senses) -> Senses:
    """Leave out the looser groups, which have no opposites."""
    return frozenset(sense for sense in of if not sense.startswith("#") or sense.startswith("#|"))


def classes(word: str) -> frozenset[str]:
    return _read()[1].get(word, frozenset())


def verb_classes(word: str) -> frozenset[str]:
    """The classes of a word's plain form, if it may be a verb's: "sets", "setting", "creating"."""
    bare = re.sub(r"(?:es|s|ing)$", "", word)
    return (
        frozenset().union(*map(classes, (word.removesuffix("s"), bare, f"{bare}e", stem(word))))
        if bare != word
        else frozenset()
    )


@cache
def phrases() -> dict[str, list[list[str]]]:
    """The entries of several words, by their first word and longest first."""
    found = defaultdict(list)
    for entry in sorted(set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b(?!:)", _text())), key=lambda each: (-len(each), each)):
        found[entry.partition("_")[0]].append(entry.split("_"))
    return dict(found)


def _text() -> str:
    return Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")


@cache
def _read() -> tuple[dict[str, set[str]], dict[str, frozenset[str]]]:
    groups: dict[str, set[str]] = defaultdict(set)
    named: dict[str, frozenset[str]] = defaultdict(frozenset)
    for line in _text().splitlines():
        name, colon, members = line.partition(":")
        if not line or line.startswith("#"):
            continue
        if colon:
            for word in members.split():
                named[word] |= {name}
            continue
        for mark, side in zip(("#|", "!#|") if "|" in line else ("#",), line.split("|"), strict=True):
            for word in side.split():
                groups[stem(word)].add(mark + "_".join(line.split()[:2]))
    return groups, named
