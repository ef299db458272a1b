"""Days and times as people say them, resolved in code because models miscount weekdays."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import Generic, TypeVar

from dateutil.relativedelta import relativedelta

Value = TypeVar("Value", date, time)

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTH = r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
MONTH += r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
_WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds?|thu(?:rs?)?|fri|(?<=on )sat|(?<=on )sun)\b"
_DAY = r"(?<![\d:.$])(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![:.]\d|\s*[ap]m\b)"
_YEAR = r"(?:\.?,?[\s-]+(?:of\s+)?(?P<year>(?:1[6-9]|20)\d\d)\b|,?\s+(?P<which_year>this|next|last)\s+year)?"
_SPAN = r"(?P<count>\d+|an?)[\s-]+(?P<unit>day|week|fortnight|month|year)s?"
_PAST = re.compile(r"\b(?:did|was|were|had|since|past|previous|spent|paid|came|went|happened|history)\b")
# Beside a day, these words change it in ways that are not read here: "the first Monday of March".
_MODIFIED_BEFORE = re.compile(
    r"\b(?:(?:days?|weeks?|night|day)\s+(?:after|before|of)|following|\d(?:st|nd|rd|th)|second)\s+(?:the\s+)?$"
)
_MODIFIED_AFTER = re.compile(rf"\s+(?:(?:after|before)(?:\s+(?:next|last|that)\b|\W*$)|(?:of|in)\s+{MONTH}|week\b)")
_FIXED_DAYS = {"christmas eve": (12, 24), "christmas": (12, 25), "new year's eve": (12, 31), "new year's day": (1, 1)}
_FIXED_DAYS |= {"halloween": (10, 31), "valentine's day": (2, 14)}
_NEAR_DAYS = {"day after tomorrow": 2, "day before yesterday": -2, "tomorrow": 1, "tmrw": 1, "yesterday": -1}
_NEAR_DAYS |= {"last night": -1, "today": 0, "tonight": 0, "this morning": 0, "this afternoon": 0, "this evening": 0}
_SHIFTS = {"next": 1, "last": -1}


@dataclass(frozen=True)
class Moment(Generic[Value]):
    """A stated day or time. `values` are its possible readings, likeliest first."""

    start: int
    end: int
    values: tuple[Value, ...]
    is_ambiguous: bool = False  # The readings are equally good, so a person must choose.
    is_period: bool = False  # Such as "next week": `values` are all its days.
    is_term: bool = False  # Such as "net 30": a due date, counted from another date in the text.


class DateReader:
    """Reads lower-case text that has been through `with_digits`."""

    def __init__(self, text: str, today: date, day_first: bool | None = None) -> None:
        self.text, self.today, self.day_first = text, today, day_first
        self.looks_back = bool(_PAST.search(text))
        self.found: list[Moment[date]] = []

    def read(self) -> list[Moment[date]]:
        taken: set[int] = set()
        for pattern, resolve in _DATE_FORMS:
            for match in pattern.finditer(self.text):
                if taken.isdisjoint(range(*match.span())):
                    with suppress(ValueError, OverflowError):  # No such day.
                        self.found.append(resolve(self, match))
                        taken.update(range(self.found[-1].start, self.found[-1].end))
        return sorted(self.found, key=lambda moment: moment.start)

    def numeric(self, match: re.Match[str]) -> Moment[date]:
        first, second = int(match["first"]), int(match["second"])
        orders = [(first, second), (second, first)]
        day_first = match["mark"] == "." or self.day_first
        orders = [order for order in orders[:: -1 if day_first else 1] if order[0] <= 12]
        year = match["year"] and int(match["year"]) + 2000 * (len(match["year"]) == 2)
        days = [self._in_year(month, day, year or None)[0] for month, day in dict.fromkeys(orders)]
        if not days:
            raise ValueError
        return self._moment(match, days if day_first is None else days[:1], is_ambiguous=day_first is None)

    def iso(self, match: re.Match[str]) -> Moment[date]:
        return self._moment(match, [date(*map(int, match.groups()))])

    def written(self, match: re.Match[str]) -> Moment[date]:
        year = match["year"] or (match["which_year"] and self.today.year + _SHIFTS.get(match["which_year"], 0))
        # In "March 3 to March 9, 2021" the year belongs to both.
        shared = re.match(
            rf"\s*(?:to|and|through|until|-|–)\s*(?:{MONTH}|\d|st|nd|rd|th|[\s,])+?(\d{{4}})\b",
            self.text[match.end() :],
        )
        year = year or (shared and shared[1])
        month = MONTHS.index(match["month"][:3]) + 1
        return self._moment(match, self._in_year(month, int(match["day"]), int(year) if year else None))

    def range_end(self, match: re.Match[str]) -> Moment[date]:
        """The bare day in "March 3 to 9" or "3-9 March"."""
        for other in self.found:
            gap = (
                self.text[other.end : match.start()]
                if other.end <= match.start()
                else self.text[match.end() : other.start]
            )
            if re.fullmatch(r"\s*(?:-|–|to|till|until|through)\s*(?:the\s+)?", gap):
                return self._moment(match, [day.replace(day=int(match["day"])) for day in other.values])
        raise ValueError

    def day_of_month(self, match: re.Match[str]) -> Moment[date]:
        first = self.today.replace(day=1)
        shifts = [_SHIFTS.get(match["which"], 0)] if match["which"] else [0, 1, -1]
        days = [(first + relativedelta(months=shift)) + relativedelta(day=int(match["day"])) for shift in shifts]
        days = [day for day in days if day.day == int(match["day"])]
        before = [other.values[0] for other in self.found if other.end <= match.start()]
        if before and not match["which"]:  # "May 28th, back on the 30th"
            day = before[-1].replace(day=int(match["day"]))
            return self._moment(match, [day if day >= before[-1] else day + relativedelta(months=1)])
        return self._moment(match, days if match["which"] else self._nearest(days))

    def fixed(self, match: re.Match[str]) -> Moment[date]:
        return self._moment(match, self._in_year(*_FIXED_DAYS[match[0]], None))

    def near(self, match: re.Match[str]) -> Moment[date]:
        return self._moment(match, [self.today + timedelta(_NEAR_DAYS[match[0]])])

    def weekday(self, match: re.Match[str]) -> Moment[date]:
        weekday = WEEKDAYS.index(match["weekday"][:3])
        for index, other in enumerate(self.found):  # "Friday, March 3rd" is one day.
            if re.fullmatch(r",?\s+(?:the\s+)?", self.text[match.end() : other.start]):
                self.found.pop(index)
                fitting = tuple(day for day in other.values if day.weekday() == weekday)
                return Moment(match.start(), other.end, fitting or other.values, is_ambiguous=not fitting)
        this_week = self.today + timedelta(weekday - self.today.weekday())
        coming = self.today + timedelta((weekday - self.today.weekday() - 1) % 7 + 1)
        gone = self.today - timedelta((self.today.weekday() - weekday - 1) % 7 + 1)
        if week := match["week"] or match["week_before"]:
            return self._moment(match, [this_week + timedelta(weeks=_SHIFTS.get(week, 0))])
        if match["which"] == "next":
            return self._moment(match, [coming, this_week + timedelta(weeks=1)], is_ambiguous=True)
        if match["which"] in ("last", "past"):
            return self._moment(match, [gone])
        days = [coming, gone] if self.looks_back and not match["which"] else [coming]
        if this_week == self.today:
            days.insert(0 if match["which"] == "this" else 1, self.today)
        if len(days) == 2 and gone in days and re.search(r"\b(?:did|was|were|since)\b", self.text):
            days.reverse()
        before = [
            other
            for other in self.found
            if re.fullmatch(r"\s+(?:to|till|until|through)\s+", self.text[other.end : match.start()])
        ]
        if before and not match["which"]:  # "Friday to Monday"
            days = [day + timedelta((weekday - day.weekday() - 1) % 7 + 1) for day in before[0].values]
        return self._moment(match, days)

    def offset(self, match: re.Match[str]) -> Moment[date]:
        step = _step(match) * (-1 if match["way"] in ("ago", "before") else 1)
        for index, other in enumerate(self.found):  # "a week from Friday"
            if match["way"] != "ago" and re.fullmatch(r"\s+(?:the\s+)?", self.text[match.end() : other.start]):
                self.found.pop(index)
                return Moment(match.start(), other.end, tuple(day + step for day in other.values[:1]))
        if match["way"] == "ago" or re.match(r"\s+now\b", self.text[match.end() :]):
            return self._moment(match, [self.today + step])
        return self._counted(match, step)

    def term(self, match: re.Match[str]) -> Moment[date]:
        if match[0].startswith("in") and not re.search(
            r"\b(?:due|payable|pay|payment)\s+(?:is\s+)?$", self.text[: match.start()]
        ):
            for index, other in enumerate(self.found):  # "Tuesday in a week"
                if self.text[other.end : match.start()].isspace() and match["unit"] == "week":
                    self.found.pop(index)
                    return Moment(other.start, match.end(), tuple(day + _step(match) for day in other.values[:1]), True)
            return self._moment(match, [self.today + _step(match)])
        return self._counted(match, _step(match))

    def period(self, match: re.Match[str]) -> Moment[date]:
        shift, unit = _SHIFTS.get(match["which"], 0), match["unit"]
        if unit in ("week", "weekend"):
            first = self.today + timedelta(7 * shift - self.today.weekday())
            first, last = first + timedelta(5 * (unit == "weekend")), first + timedelta(6)
        else:
            if unit in ("month", "year"):
                first = self.today + relativedelta(day=1, month=1 if unit == "year" else None)
                first += relativedelta(months=shift * (12 if unit == "year" else 1))
            else:
                year = int(match["year"]) if match["year"] else self.today.year
                first = date(year, MONTHS.index(unit[:3]) + 1, 1)
            last = first + relativedelta(months=12 if unit == "year" else 1, days=-1)
        if match["edge"] and "week" not in unit:
            return self._moment(match, [last if match["edge"] == "end" else first])
        days = tuple(first + timedelta(offset) for offset in range((last - first).days + 1))
        return Moment(*match.span(), days, is_period=True)

    def _counted(self, match: re.Match[str], step: relativedelta) -> Moment[date]:
        """A term runs from the date that the text gives, or else from today."""
        given = [other for other in self.found if not other.is_term]
        starts = [day for other in given for day in other.values[: 2 if other.is_ambiguous else 1]] or [self.today]
        days = tuple(dict.fromkeys(start + step for start in starts))
        return Moment(*match.span(), days, is_ambiguous=len(days) > 1, is_term=True)

    def _in_year(self, month: int, day: int, year: int | None) -> list[date]:
        if year:
            return [date(year, month, day)]
        days = []
        for shift in (0, 1, -1):
            with suppress(ValueError):
                days.append(date(self.today.year + shift, month, day))
        return self._nearest(days)

    def _nearest(self, days: list[date]) -> list[date]:
        """The next of these days, or the latest if the text looks back, when the next one may still be meant."""
        coming = sorted(day for day in days if day >= self.today)[:1]
        gone = sorted(day for day in days if day <= self.today)[-1:]
        return gone + coming if self.looks_back else coming or gone

    def _moment(self, match: re.Match[str], days: list[date], is_ambiguous: bool = False) -> Moment[date]:
        if not days:
            raise ValueError
        values = tuple(dict.fromkeys(days))
        before = self.text[max(match.start() - 30, 0) : match.start()]
        modified = _MODIFIED_BEFORE.search(before) or _MODIFIED_AFTER.match(self.text, match.end())
        return Moment(*match.span(), values, (is_ambiguous and len(values) > 1) or bool(modified))


def _step(match: re.Match[str]) -> relativedelta:
    count, unit = int(match["count"]) if match["count"].isdigit() else 1, match["unit"] or "day"
    days = {"day": 1, "week": 7, "fortnight": 14}.get(unit, 0)
    return relativedelta(days=count * days, months=count * {"month": 1, "year": 12}.get(unit, 0))


_WHICH = "this|next|last"
# Earlier forms claim their text first.
_DATE_FORMS: list[tuple[re.Pattern[str], Callable[[DateReader, re.Match[str]], Moment[date]]]] = [
    (re.compile(pattern), resolve)
    for pattern, resolve in (
        (r"\b(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)", DateReader.iso),
        (
            r"(?<![\w./-])(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)\b(?![-/.]\d)",
            DateReader.numeric,
        ),
        (rf"\b(?P<month>{MONTH})\.?\s+(?:the\s+)?{_DAY}{_YEAR}", DateReader.written),
        (rf"\b{_DAY}[\s-]*(?:of\s+)?(?P<month>{MONTH}){_YEAR}", DateReader.written),
        (
            r"(?:(?<=\bon )|(?<=\bby )|(?<=\bfor )|(?<=\bdue ))(?P<first>\d\d?)(?P<mark>/)(?P<second>\d\d?)(?P<year>)\b(?!/)",
            DateReader.numeric,
        ),
        (rf"\b{_DAY}(?!\s*(?:people|guests|adults|%))", DateReader.range_end),
        (
            rf"(?:(?<=the )|(?<=on )|\b(?=\d+\w\w of))(?P<day>\d\d?)(?:st|nd|rd|th)(?:\s+(?:of\s+)?(?:the\s+)?(?:(?P<which>{_WHICH})\s+)?month\b|(?=\s*(?:[.,?!]|$|(?:at|to|and|for|from|in|until|till|please|with|around|by)\b)))",
            DateReader.day_of_month,
        ),
        ("|".join(_FIXED_DAYS), DateReader.fixed),
        (rf"\b(?:{'|'.join(_NEAR_DAYS)})\b", DateReader.near),
        (
            rf"\b(?:(?P<week_before>{_WHICH})\s+week,?\s+(?:on\s+)?|(?P<which>{_WHICH}|coming|past)\s+)?(?P<weekday>{_WEEKDAY})(?:,?\s+(?:of\s+)?(?P<week>{_WHICH})\s+week\b)?",
            DateReader.weekday,
        ),
        (
            rf"\b{_SPAN}\s+(?P<way>ago|from|after|before|later|of(?=\s+(?:the\s+)?(?:invoice|issue|receipt)))\b",
            DateReader.offset,
        ),
        (rf"\b(?:in|within|terms:?)\s+{_SPAN}\b", DateReader.term),
        (r"\bnet[\s-]*(?P<count>\d{1,3})\b(?![.,]\d)(?P<unit>)", DateReader.term),
        (
            rf"\b(?:(?P<edge>end|start|beginning)\s+of\s+(?:the\s+)?|(?=(?:{_WHICH}|in|the\s+weekend)\b))(?:(?P<which>{_WHICH})\s+|in\s+(?={MONTH})|the\s+)?(?P<unit>weekend|week|month|year|{MONTH})\b(?:\s+(?P<year>\d{{4}}))?",
            DateReader.period,
        ),
    )
]
