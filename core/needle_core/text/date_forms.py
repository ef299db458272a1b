"""The ways that people write a day, in lower case and with digits for number words."""

import re

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
SHIFTS = {"next": 1, "last": -1}
FIXED_DAYS = {"christmas eve": (12, 24), "christmas": (12, 25), "new year's eve": (12, 31), "new year's day": (1, 1)}
FIXED_DAYS |= {"halloween": (10, 31), "valentine's day": (2, 14)}
NEAR_DAYS = {"day after tomorrow": 2, "day before yesterday": -2, "tomorrow": 1, "tmrw": 1, "yesterday": -1}
NEAR_DAYS |= {"last night": -1, "today": 0, "tonight": 0, "this morning": 0, "this afternoon": 0, "this evening": 0}

MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?
               |oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"""
WEEKDAY_NAME = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds?|thu(?:rs?)?|fri|(?<=on[ ])(?:sat|sun))\b"
_DAY = r"(?<![\d:.$]) (?P<day>[0-3]?\d) (?:st|nd|rd|th)?\b (?![:.]\d|\s*(?:[ap]m\b|%|people|guests|adults))"
_WHICH = "this|next|last"
_YEAR = rf"(?: \.?,?[\s-]+(?:of\s+)?(?P<year>(?:1\d|2[01])\d\d)\b | ,?\s+(?P<which_year>{_WHICH})\s+year )?"
_SPAN = r"(?P<count>\d{1,5}|an?) [\s-]+ (?P<unit>day|week|fortnight|month|year)s?"
_TO = r"\s*(?:-|–|to|till|until|through)\s*(?:the\s+)?"


def _form(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE)


def _either(phrases: dict[str, int] | dict[str, tuple[int, int]]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b")


HINT = _form(rf"\d | {MONTH} | {WEEKDAY_NAME} | day|week|month|year|night|morrow|tmrw|this|christmas|halloween")
ISO = _form(r"\b(\d{4}) [-/.] (\d\d?) [-/.] (\d\d?) (?!\d)")
NUMERIC = _form(r"""
    (?<![\w./-]) (?P<first>\d\d?) (?P<mark>[-/.]) (?P<second>\d\d?) (?P=mark) (?P<year>\d{4}|\d\d)\b (?![-/.]\d)""")
NUMERIC_WITHOUT_YEAR = _form(r"""
    (?: (?<=\bon[ ]) | (?<=\bby[ ]) | (?<=\bfor[ ]) | (?<=\bdue[ ]) )
    (?P<first>\d\d?) (?P<mark>/) (?P<second>\d\d?) (?P<year>) \b(?!/)""")
MONTH_FIRST = _form(rf"\b(?P<month>{MONTH}) \.?\s+ (?:the\s+)? {_DAY} {_YEAR}")
DAY_FIRST = _form(rf"\b{_DAY} [\s-]* (?:of\s+)? (?P<month>{MONTH}) {_YEAR}")
BARE_DAY = _form(rf"\b{_DAY}")
DAY_OF_MONTH = _form(rf"""
    (?: (?<=the[ ]) | (?<=on[ ]) | \b(?=\d\d?\w\w[ ]of) ) (?P<day>\d\d?) (?:st|nd|rd|th)
    (?: \s+(?:of\s+)?(?:the\s+)?(?:(?P<which>{_WHICH})\s+)?month\b
      | (?=\s*(?:[.,?!] | $ | (?:at|to|and|for|from|in|until|till|please|with|around|by|so|but|because)\b)) )""")
FIXED_DAY = _either(FIXED_DAYS)
NEAR_DAY = _either(NEAR_DAYS)
WEEKDAY = _form(rf"""
    \b(?: (?P<week_before>{_WHICH})\s+week,?\s+(?:on\s+)? | (?P<which>{_WHICH}|coming|past)\s+ )?
    (?P<weekday>{WEEKDAY_NAME}) (?: ,?\s+(?:of\s+)?(?P<week>{_WHICH})\s+week\b )?""")
OFFSET = _form(rf"\b{_SPAN} \s+ (?P<way>ago|from|after|before|later|of(?=\s+(?:the\s+)?(?:invoice|issue|receipt)))\b")
TERM = _form(rf"\b(?P<way>(?:due|payable|pay)\s+in|in|within|terms:?) \s+ {_SPAN}\b")
NET_TERM = _form(r"\b(?P<way>net) [\s-]* (?P<count>\d{1,3})\b (?![.,]\d) (?P<unit>)")
PERIOD = _form(rf"""
    \b(?: (?P<edge>end|start|beginning)\s+of\s+ | (?=(?:{_WHICH}|in|the\s+weekend)\b) )
    (?: (?P<which>{_WHICH})\s+ | in\s+(?={MONTH}) | the\s+ )?
    (?P<unit>weekend|week|month|year|{MONTH})\b (?:\s+(?P<year>\d{{4}}))?""")

# What may stand between two days, read forwards from one or backwards from the other.
THEN_THE_DAY = _form(r",?\s+(?:the\s+)?")
THEN_TO = _form(_TO)
AFTER_TO = _form(f"{_TO}$")
AFTER_OFFSET = _form(rf"\b{_SPAN} \s+ (?:after|before) \s+ (?:the\s+)?$")
AFTER_ISSUED = _form(r"\b(?:dated|issued(?:\s+on)?|(?:invoice|issue)\s+date|(?<!\w[ ])date) \W*$")
SHARED_YEAR = _form(rf"(?:{_TO}|\s+and\s+) (?:{MONTH}\s+)? \d\d?(?:st|nd|rd|th)? (?:\s+{MONTH})? ,?\s+ (\d{{4}})\b")

PAYMENT = re.compile(r"\b(?:due|pay|payable|payment|paid|net|terms|settle|settled|remit|deadline)\b")
LOOKS_BACK = re.compile(r"\b(?:did|was|were|had|since|past|previous|spent|paid|came|went|happened|history)\b")
PAST_TENSE = re.compile(r"\b(?:did|was|were|since)\b")
# Beside a day, these change it in ways that are not read here: "the first Monday of March".
MODIFIED_BEFORE = _form(r"\b(?:(?:days?|weeks?|night)\s+(?:after|before|of)|following|second)\s+(?:the\s+)?$")
MODIFIED_AFTER = _form(rf"\s+(?: (?:after|before)(?:\s+(?:next|last|that)\b|\W*$) | (?:of|in)\s+{MONTH} | week\b )")
