"""Days as people say them, resolved in code because models miscount weekdays."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import Generic, TypeVar

from dateutil.relativedelta import relativedelta

from needle_core.text import date_forms as forms

Value = TypeVar("Value", date, time)
Match = re.Match[str]


@dataclass(frozen=True)
class Moment(Generic[Value]):
    """A stated day or time. `values` are its readings, likeliest first; there are none if it was not understood."""

    start: int
    end: int
    values: tuple[Value, ...]
    is_ambiguous: bool = False  # The readings are equally good, so a person must choose.
    is_period: bool = False  # Such as "next week": `values` are all its days.
    is_term: bool = False  # Such as "net 30": a due date, counted from another date in the text.


class DateReader:
    """Reads text that has been through `with_digits`. `day_first` is None when the locale is unknown."""

    def __init__(self, text: str, today: date, day_first: bool | None = None) -> None:
        self.text, self.today, self.day_first = text, today, day_first
        self.looks_back = bool(forms.LOOKS_BACK.search(text))
        self.found: dict[int, Moment[date]] = {}  # By start.
        self.ends: dict[int, Moment[date]] = {}

    def read(self) -> list[Moment[date]]:
        readers = (  # Earlier forms claim their text first.
            (forms.ISO, self._iso),
            (forms.NUMERIC, self._numeric),
            (forms.MONTH_FIRST, self._written),
            (forms.DAY_FIRST, self._written),
            (forms.NUMERIC_WITHOUT_YEAR, self._numeric),
            (forms.BARE_DAY, self._end_of_range),
            (forms.DAY_OF_MONTH, self._day_of_month),
            (forms.FIXED_DAY, lambda match: self._moment(match, self._in_year(*forms.FIXED_DAYS[match[0]]))),
            (forms.NEAR_DAY, lambda match: self._moment(match, [self.today + timedelta(forms.NEAR_DAYS[match[0]])])),
            (forms.WEEKDAY, self._weekday),
            (forms.OFFSET, self._offset),
            (forms.TERM, self._term),
            (forms.NET_TERM, self._term),
            (forms.PERIOD, self._period),
        )
        taken: set[int] = set()
        for pattern, reader in readers if forms.HINT.search(self.text) else ():
            for match in pattern.finditer(self.text):
                with suppress(ValueError, OverflowError):  # There is no such day.
                    if taken.isdisjoint(range(*match.span())) and (moment := reader(match)):
                        self.found[moment.start] = self.ends[moment.end] = moment
                        taken.update(range(moment.start, moment.end))
        return [self.found[start] for start in sorted(self.found)]

    def _iso(self, match: Match) -> Moment[date] | None:
        return self._moment(match, [date(*map(int, match.groups()))])

    def _numeric(self, match: Match) -> Moment[date] | None:
        first, second = int(match["first"]), int(match["second"])
        day_first = match["mark"] == "." or self.day_first
        orders = [(second, first), (first, second)] if day_first else [(first, second), (second, first)]
        year = int(match["year"]) + 2000 * (len(match["year"]) == 2) if match["year"] else None
        days = [day for order in orders if order[0] <= 12 for day in self._in_year(*order, year)[:1]]
        return self._moment(match, days if day_first is None else days[:1], is_ambiguous=True)

    def _written(self, match: Match) -> Moment[date] | None:
        shared = forms.SHARED_YEAR.match(self.text, match.end())  # "March 3 to March 9, 2021"
        year = int(given) if (given := match["year"] or (shared and shared[1])) else None
        if match["which_year"]:
            year = self.today.year + forms.SHIFTS.get(match["which_year"], 0)
        days = self._in_year(forms.MONTHS.index(match["month"][:3]) + 1, int(match["day"]), year)
        return self._moment(match, days) or Moment(*match.span(), ())

    def _end_of_range(self, match: Match) -> Moment[date] | None:
        """The bare day in "March 3 to 9" or "3-9 March"."""
        other = self._before(match) or self._after(match, forms.THEN_TO)
        return other and self._moment(match, [day.replace(day=int(match["day"])) for day in other.values])

    def _day_of_month(self, match: Match) -> Moment[date] | None:
        number, which = int(match["day"]), match["which"]
        earlier = [day for start in sorted(self.found) if start < match.start() for day in self.found[start].values[:1]]
        base = earlier[-1] if earlier and not which else self.today  # "May 28th, back on the 30th"
        shifts = [forms.SHIFTS.get(which, 0)] if which else [-1, 0, 1, 2]
        days = [day for shift in shifts if (day := base + relativedelta(months=shift, day=number)).day == number]
        if not which:
            days = [day for day in days if day >= base][:1] if earlier else self._nearest(days)
        return self._moment(match, days)

    def _weekday(self, match: Match) -> Moment[date] | None:
        weekday, which, today = forms.WEEKDAYS.index(match["weekday"][:3]), match["which"], self.today
        if other := self._after(match, forms.THEN_THE_DAY):  # "Friday, March 3rd" is one day.
            fitting = tuple(day for day in self.found.pop(other.start).values if day.weekday() == weekday)
            return Moment(match.start(), other.end, fitting or other.values, is_ambiguous=not fitting)
        in_this_week = today + timedelta(weekday - today.weekday())
        coming, gone = _next(weekday, today), _next(weekday, today - timedelta(8))
        if week := match["week"] or match["week_before"]:
            return self._moment(match, [in_this_week + timedelta(weeks=forms.SHIFTS.get(week, 0))])
        if which == "next":
            return self._moment(match, [coming, in_this_week + timedelta(weeks=1)], is_ambiguous=True)
        if which in ("last", "past"):
            return self._moment(match, [gone])
        if other := self._before(match):  # "Friday to Monday"
            return self._moment(match, [_next(weekday, day) for day in other.values])
        days = [coming]
        if self.looks_back and not which:
            days.insert(0 if forms.PAST_TENSE.search(self.text) else 1, gone)
        if in_this_week == today:
            days.insert(0 if which == "this" else 1, today)
        return self._moment(match, days)

    def _offset(self, match: Match) -> Moment[date] | None:
        step = -_step(match) if match["way"] in ("ago", "before") else _step(match)
        if match["way"] == "ago" or self.text.startswith(" now", match.end()):
            return self._moment(match, [self.today + step])
        if other := self._after(match, forms.THEN_THE_DAY):  # "a week from Friday"
            del self.found[other.start]
            return Moment(
                match.start(), other.end, tuple(day + step for day in self._doubtful(other)), other.is_ambiguous
            )
        return self._counted(match, step)

    def _term(self, match: Match) -> Moment[date] | None:
        if match["way"] != "in":
            return self._counted(match, _step(match))
        if other := self.ends.get(match.start() - 1):  # "Tuesday in a week"
            return Moment(other.start, match.end(), tuple(day + _step(match) for day in other.values[:1]), True)
        return self._moment(match, [self.today + _step(match)])

    def _period(self, match: Match) -> Moment[date] | None:
        shift, unit, today = forms.SHIFTS.get(match["which"], 0), match["unit"], self.today
        if unit.startswith("week"):
            monday = today + timedelta(7 * shift - today.weekday())
            first, last = monday + timedelta(5 * (unit == "weekend")), monday + timedelta(6)
        elif unit == "year":
            first, last = date(today.year + shift, 1, 1), date(today.year + shift, 12, 31)
        else:
            month = today.month if unit == "month" else forms.MONTHS.index(unit[:3]) + 1
            first = date(int(match["year"] or today.year), month, 1) + relativedelta(months=shift * (unit == "month"))
            last = first + relativedelta(day=31)
        if match["edge"] and not unit.startswith("week"):
            return Moment(*match.span(), (last if match["edge"] == "end" else first,))
        return Moment(
            *match.span(), tuple(first + timedelta(n) for n in range((last - first).days + 1)), is_period=True
        )

    def _counted(self, match: Match, step: relativedelta) -> Moment[date]:
        """A payment term runs from the text's issue date or only date, or else from today."""
        before = re.split(r"[.;]\s|\n", self.text[max(match.start() - 80, 0) : match.end()])[-1]
        if not forms.PAYMENT.search(before):  # Such as "claims within 14 days of delivery".
            is_soon = match["way"] == "within" and not self.text.startswith(" of", match.end())
            return Moment(*match.span(), (self.today + step,) if is_soon else (), is_period=is_soon)
        given = [self.found[start] for start in sorted(self.found) if not self.found[start].is_term]
        issued = [each for each in given if forms.AFTER_ISSUED.search(self.text[max(each.start - 30, 0) : each.start])]
        starts = [day for each in issued[:1] or given for day in self._doubtful(each)] or [self.today]
        days = tuple(dict.fromkeys(start + step for start in starts))
        return Moment(*match.span(), days, is_ambiguous=len(days) > 1, is_term=True)

    def _doubtful(self, moment: Moment[date]) -> tuple[date, ...]:
        return moment.values if moment.is_ambiguous else moment.values[:1]

    def _before(self, match: Match) -> Moment[date] | None:
        gap = forms.AFTER_TO.search(self.text, max(match.start() - 16, 0), match.start()) if self.ends else None
        return gap and self.ends.get(gap.start())

    def _after(self, match: Match, between: re.Pattern[str]) -> Moment[date] | None:
        gap = between.match(self.text, match.end())
        return gap and self.found.get(gap.end())

    def _in_year(self, month: int, day: int, year: int | None = None) -> list[date]:
        days = []
        for each in [year] if year else range(self.today.year - 1, self.today.year + 2):
            with suppress(ValueError):
                days.append(date(each, month, day))
        return days if year else self._nearest(days)

    def _nearest(self, days: list[date]) -> list[date]:
        """The next of these days. If the text looks back, the latest comes first."""
        coming, gone = [day for day in days if day >= self.today][:1], [day for day in days if day <= self.today][-1:]
        return gone + coming if self.looks_back else coming or gone

    def _moment(self, match: Match, days: list[date], is_ambiguous: bool = False) -> Moment[date] | None:
        before = self.text[max(match.start() - 30, 0) : match.start()]
        is_counted = forms.AFTER_OFFSET.search(before)
        if (forms.MODIFIED_BEFORE.search(before) and not is_counted) or forms.MODIFIED_AFTER.match(
            self.text, match.end()
        ):
            return Moment(*match.span(), ())
        values = tuple(dict.fromkeys(days))
        return Moment(*match.span(), values, is_ambiguous and len(values) > 1) if values else None


def _next(weekday: int, after: date) -> date:
    return after + timedelta((weekday - after.weekday() - 1) % 7 + 1)


def _step(match: Match) -> relativedelta:
    count, unit = int(match["count"]) if match["count"].isdigit() else 1, match["unit"] or "day"
    days, months = {"day": 1, "week": 7, "fortnight": 14}.get(unit, 0), {"month": 1, "year": 12}.get(unit, 0)
    return relativedelta(days=count * days, months=count * months)
