"""Numbers, days, times and clauses as people write them."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words

from needle_core.text.passage import Passage
from needle_core.text.words import clauses

MONDAY = date(2026, 10, 12)
quick = settings(max_examples=150, deadline=None, derandomize=True)


def read(text, today=MONDAY, day_first=None):
    return Passage(text, "request", today, day_first)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("twenty-one and a half", [21.5]),
        ("2.5k, $1,200.00, 1.234,56 and 1 000 000", [2500, 1200, 1234.56, 1e6]),
        ("a dozen, half a dozen, two grand", [12, 6, 2000]),
        ("three point five million", [3.5e6]),
        ("minus five, -3, 5-10", [-5, -3, 5, 10]),
        ("[10,20,30]", [10, 20, 30]),
        ("an hour and a half", [1.5]),
        ("1h30", [1, 30, 90]),
        ("the thirty-second timer", [30]),
        ("6.02 x 10^2 and 1e-5", [602, 1e-5]),
    ],
)
def test_numbers(text, values):
    assert [quantity.values[0] for _, quantity in read(text).quantities] == pytest.approx(values)


@quick
@given(st.integers(0, 999_999))
def test_a_whole_number_reads_the_same_however_it_is_written(number):
    for text in (str(number), f"{number:,}", num2words(number).replace(",", "")):
        assert [quantity.values[0] for _, quantity in read(f"send {text} please").quantities] == [number]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("on Friday", ["2026-10-16"]),
        ("on Monday", ["2026-10-19"]),
        ("what did I spend on Friday", ["2026-10-09"]),
        ("Friday next week", ["2026-10-23"]),
        ("Friday to Tuesday", ["2026-10-16", "2026-10-20"]),
        ("the day after tomorrow", ["2026-10-14"]),
        ("a week from Friday", ["2026-10-23"]),
        ("two days before March 3rd", ["2027-03-01"]),
        ("in three days", ["2026-10-15"]),
        ("2 weeks ago", ["2026-09-28"]),
        ("March 3 to 9, 2021", ["2021-03-03", "2021-03-09"]),
        ("the twenty second of November", ["2026-11-22"]),
        ("on the 3rd", ["2026-11-03"]),
        ("Friday, October 16th", ["2026-10-16"]),
        ("13/04/2026 or 12-Mar-2026", ["2026-04-13", "2026-03-12"]),
        ("by the end of next month", ["2026-11-30"]),
        ("the 2nd floor, 1/2 cup", []),
    ],
)
def test_days(text, days):
    moments = [moment for _, moment in read(text).dates]
    assert [moment.values[0].isoformat() for moment in moments] == days
    assert not any(moment.is_ambiguous for moment in moments)


@pytest.mark.parametrize("text", ["03/04/2027", "next Friday", "Tuesday, October 16th"])
def test_ambiguous_days(text):
    assert [moment.is_ambiguous for _, moment in read(text).dates] == [True]


def test_a_locale_settles_the_order_of_day_and_month():
    readings = [read("03/04/2027", day_first=first).dates[0][1].values for first in (True, False)]
    assert readings == [(date(2027, 4, 3),), (date(2027, 3, 4),)]


@pytest.mark.parametrize("text", ["the first Monday of March", "the Friday after next", "February 30th"])
def test_a_day_that_is_not_understood_is_not_guessed(text):
    assert [moment.values for _, moment in read(text).dates] == [()]


@quick
@given(st.dates(date(2000, 1, 1), date(2090, 1, 1)), st.integers(1, 7))
def test_a_coming_day_reads_the_same_however_it_is_written(today, ahead):
    day = today + timedelta(ahead)
    for text in (f"{day:%A}", f"{day:%B} {day.day}", f"{day.day} {day:%b %Y}", f"in {ahead} days", str(day)):
        assert [moment.values[0] for _, moment in read(text, today).dates] == [day]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("at 7pm", [["19:00"]]),
        ("12:15 a.m. or noon", [["00:15"], ["12:00"]]),
        ("half past seven", [["07:30", "19:30"]]),
        ("dinner at seven thirty", [["19:30"]]),
        ("quarter to 8 in the morning", [["07:45"]]),
        ("twenty to six pm", [["17:40"]]),
        ("from 2 to 4pm", [["02:00", "14:00"], ["16:00"]]),
        ("2026-03-04T10:30:00Z", [["10:30"]]),
        ("7 people", []),
    ],
)
def test_times(text, times):
    assert [[f"{value:%H:%M}" for value in moment.values] for _, moment in read(text).times] == times


def test_clauses_keep_quotations_and_titles_whole():
    parts = clauses('Text Dr. Lee "hi, and bye" and dim the light. Then sleep')
    assert [part.text for part in parts] == ['Text Dr. Lee "hi, and bye"', "and dim the light.", "Then sleep"]
