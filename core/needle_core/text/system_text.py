"""The system text: its date fact, and the sentences of a long one that are worth a small model's attention."""

import re
from collections import Counter
from datetime import date
from functools import lru_cache

from needle_core.text.date_forms import MONTH, WEEKDAY_NAME, WEEKDAYS
from needle_core.text.words import keywords, sentences
from needle_core.types.errors import InputError

_WEEKDAY = rf"\(?(?:{WEEKDAY_NAME}|(?:sat|sun)\b)\)?"
_MONTH = rf"{MONTH}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
# "Due date:" and the like are not today's, so a bare "date:" must open its sentence.
_DATE_FACT = re.compile(
    rf"""(?: (?:^|(?<=[;.,] )|(?<=[;.,][ ])) (?:date|now)
           | \b(?:the[ ])?(?:today(?:['’]s[ ]date)?|current[ ](?:date[ ]and[ ]time|date|time)) )
         (?::|[ ]is:?) [ ]* (?:{_WEEKDAY},?[ ])?
         (?P<day> \d{{4}}-\d\d-\d\d | {_MONTH}[ ]{_DAY},?[ ]\d{{4}} | {_DAY}[ ]{_MONTH},?[ ]\d{{4}} )
         (?: ,?[ ]{_WEEKDAY} | (?:T|,?[ ])\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)? )* [.;]?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def split_date(system: str) -> tuple[date | None, str]:
    """Return the day that the system text says it is, if it does, and the rest of the text."""
    fact = _DATE_FACT.search(system)
    if fact is None:
        return None, system.strip()
    try:
        day = date.fromisoformat(fact["day"]) if "-" in fact["day"] else _written_date(fact["day"])
    except ValueError:
        raise InputError(f"The system text gives a date that does not exist: {fact['day']!r}") from None
    return day, f"{system[: fact.start()].strip()} {system[fact.end() :].strip()}".strip()


def date_fact(day: date | None) -> str:
    """Write a day, or today, as Needle was trained to read it. It has no time, so a prefix lasts all day."""
    day = day or date.today()
    return f"date: {day.isoformat()} {WEEKDAYS[day.weekday()].title()}"


def with_date_fact(system: str) -> str:
    """Put today's date before a system text that gives none."""
    day, rest = split_date(system)
    return system.strip() if day else "; ".join(filter(None, (date_fact(None), rest)))


def relevant_sentences(system: str, request: str, tools: str, budget: int) -> str:
    """Cut a system text to `budget` characters, keeping the sentences that share rare words with the others."""
    if len(system) <= budget:
        return system
    by_sentence, spread = _indexed(system)
    asked, offered = set(keywords(request)), set(keywords(tools))

    def relevance(sentence: str) -> float:
        words = by_sentence[sentence]
        shared = sum((3 * (word in asked) + (word in offered)) / spread[word] for word in words)
        return shared / (len(words) + 4) ** 0.5

    kept = set()
    for sentence in sorted(filter(relevance, by_sentence), key=relevance, reverse=True):
        if len(sentence) < budget:
            kept.add(sentence)
            budget -= len(sentence) + 1
    return " ".join(sentence for sentence in by_sentence if sentence in kept)


@lru_cache(maxsize=16)
def _indexed(system: str) -> tuple[dict[str, list[str]], Counter[str]]:
    words = {sentence: sorted(set(keywords(sentence))) for sentence in (each.text for each in sentences(system))}
    return words, Counter(word for each in words.values() for word in each)


def _written_date(text: str) -> date:
    from dateutil.parser import parse

    return parse(text).date()
