"""The system text: its date fact, and the sentences of a long one that are worth a small model's attention."""

import re
from collections import Counter
from datetime import date
from functools import lru_cache

from needle_core.text.date_forms import MONTH, WEEKDAY_NAME, WEEKDAYS
from needle_core.text.records import split_system_text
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
    before, after = system[: fact.start()].rstrip(" "), system[fact.end() :].lstrip(" ")
    joint = "\n" if before.endswith("\n") or after.startswith("\n") else " "
    return day, f"{before.strip()}{joint}{after.strip()}".strip()


def date_fact(day: date | None) -> str:
    """Write a day, or today, as Needle was trained to read it. It has no time, so a prefix lasts all day."""
    day = day or date.today()
    return f"date: {day.isoformat()} {WEEKDAYS[day.weekday()].title()}"


def with_date_fact(system: str) -> str:
    """Put today's date before a system text that gives none."""
    day, rest = split_date(system)
    return system.strip() if day else "; ".join(filter(None, (date_fact(None), rest)))


def relevant_sentences(system: str, request: str, tools: str, budget: int) -> str:
    """Cut a system text to `budget` characters, keeping the parts that share rare words with the others.

    A part is a sentence, or a whole entry of a list. Lists that are short enough are kept before anything else.
    """
    if len(system) <= budget:
        return system
    by_part, spread = _indexed(system)
    asked, offered = set(keywords(request)), set(keywords(tools))
    entries = [f"\n{text}\n" for text, record in split_system_text(system) if record and len(record.fields) > 1]

    def relevance(part: str) -> float:
        words = by_part[part]
        shared = sum((3 * (word in asked) + (word in offered)) / spread[word] for word in words)
        return shared / (len(words) + 4) ** 0.5

    first = entries if sum(map(len, entries)) < budget else []
    kept = set()
    for part in dict.fromkeys([*first, *sorted(filter(relevance, by_part), key=relevance, reverse=True)]):
        if len(part) < budget:
            kept.add(part)
            budget -= len(part) + 1
    lines = "".join(part if part[0] == "\n" else f"{part} " for part in by_part if part in kept)
    return "\n".join(filter(None, map(str.rstrip, lines.splitlines())))


@lru_cache(maxsize=16)
def _indexed(system: str) -> tuple[dict[str, list[str]], Counter[str]]:
    """Return each part's words, and how many parts have each word. An entry stands between line breaks."""
    parts = []
    for text, record in split_system_text(system):
        parts += [f"\n{text}\n"] if record else [sentence.text for sentence in sentences(text)]
    words = {part: sorted(set(keywords(part))) for part in parts}
    return words, Counter(word for each in words.values() for word in each)


def _written_date(text: str) -> date:
    from dateutil.parser import parse

    return parse(text).date()
