"""Tracing a date or time argument, and putting it right when the model miscounted."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any

from needle_core.gates.dates import Moment
from needle_core.gates.evidence import Support, is_believable
from needle_core.gates.lexicon import is_a
from needle_core.gates.passages import Passage, Sources
from needle_core.gates.profiles import Slot, profile

_ISO = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)?(?:(?(date)[T ])(?P<time>\d\d?:\d\d)(?P<seconds>:\d\d)?(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
)
Placed = tuple[range, Moment[Any]]


@dataclass
class Resolution:
    value: str
    supports: list[Support] = field(default_factory=list)
    doubt: str = ""  # The words that can be read in more than one way.


def parts(value: Any) -> dict[str, date | time]:
    """The date and the time in an ISO value. Empty for any other value."""
    if isinstance(value, str) and value and (match := _ISO.fullmatch(value)):
        with suppress(ValueError):
            day = {"date": date.fromisoformat(match["date"])} if match["date"] else {}
            return day | ({"time": datetime.strptime(match["time"], "%H:%M").time()} if match["time"] else {})
    return {}


def resolve(value: str, slot: Slot, sources: Sources, claimed: set[date | time]) -> Resolution | None:
    """Support each part of an ISO value, or replace it by what the request says. `claimed` are the answer's parts."""
    resolution, given = Resolution(value), parts(value)
    for kind, part in given.items():
        stated = sources.request.dates if kind == "date" else sources.request.times
        # A day or time that the request states and nothing uses beats one from earlier in the conversation.
        spare = [placed for placed in stated if not placed[1].is_period and claimed.isdisjoint(_minutes(placed[1]))]
        fitting = _fitting(part, slot, sources.request)
        labelled = [placed for placed in spare if is_labelled(placed, slot, sources.request)]
        if fitting and (not labelled or any(is_labelled(placed, slot, sources.request) for placed in fitting)):
            _accept(resolution, sources.request, fitting)
        elif spare := labelled or spare:
            moment = spare[0][1]
            right = _nearest(moment, part)
            resolution.value = _replace(resolution.value, kind, right)
            claimed.add(right)
            _accept(resolution, sources.request, spare[:1])
            if len(spare) > 1 or (kind == "time" and len(moment.values) > 1):
                resolution.doubt = " or ".join(sources.request.quote(place) for place, _ in spare)
        elif not _from_elsewhere(resolution, part, slot, sources) and not (
            len(given) == 2 and _is_implied(part, sources)
        ):
            return None
    return resolution if resolution.supports else None


def is_labelled(placed: Placed, slot: Slot, passage: Passage) -> bool:
    """Whether the words before a date name this argument, as "due" does `due_date`."""
    place, moment = placed
    names = [word for word in slot.name if word.text not in ("date", "time", "day", "at", "on")]
    if moment.is_term:
        return any(word.text in ("due", "deadline", "payment", "pay", "payable") for word in names)
    before = [index for index in range(max(place.start - 3, 0), place.start)]
    clause = passage.clause_of(max(place.start - 1, 0))
    return any(
        index in clause
        and (word.senses & passage.words[index].senses or (word.text == "issue" and passage.word_at(index) == "dated"))
        for word in names
        if word.is_content and not is_a(word.text, "generic")
        for index in before
    )


def _minutes(moment: Moment[Any]) -> list[Any]:
    return [value.replace(second=0) if isinstance(value, time) else value for value in moment.values]


def _fitting(part: date | time, slot: Slot, passage: Passage) -> list[Placed]:
    if isinstance(part, time):
        return [placed for placed in passage.times if part in _minutes(placed[1])]
    # A look-up for "March 3" may well mean the one just gone.
    may_be_past = profile(slot.tool).only_reads and part.year == passage.today.year
    return [
        (place, moment)
        for place, moment in passage.dates
        if part in moment.values
        or (
            may_be_past
            and _lacks_year(passage.quote(place))
            and any((day.month, day.day) == (part.month, part.day) for day in moment.values)
        )
    ]


def _lacks_year(text: str) -> bool:
    return not re.search(r"\d{4}|year|\d[-/.]\d+[-/.]\d|(?i:day|week)", text)


def _accept(resolution: Resolution, passage: Passage, fitting: list[Placed]) -> None:
    is_exact = not all(moment.is_period for _, moment in fitting)
    resolution.supports.append(Support(passage, [place for place, _ in fitting], is_exact))
    if all(moment.is_ambiguous for _, moment in fitting):
        resolution.doubt = passage.quote(fitting[0][0])


def _from_elsewhere(resolution: Resolution, part: date | time, slot: Slot, sources: Sources) -> bool:
    for passage in sources:
        if fitting := _fitting(part, slot, passage):
            covered = Support(passage, [place for place, _ in (*passage.dates, *passage.times)])
            if is_believable(covered):
                _accept(resolution, passage, fitting)
                return True
    # The request that this one completes may have named a day that the model miscounted.
    if isinstance(part, date) and sources.earlier and not sources.earlier[-1].calls:
        asked = sources.passage(sources.earlier[-1].query or "", "history")
        if len(asked.dates) == 1 and not asked.dates[0][1].is_period:
            resolution.value = _replace(resolution.value, "date", asked.dates[0][1].values[0])
            _accept(resolution, asked, asked.dates)
            return True
    return False


def _is_implied(part: date | time, sources: Sources) -> bool:
    """A time alone means today or tomorrow, and a day alone means its start or its end."""
    if isinstance(part, time):
        return part in (time(0), time(23, 59)) and not sources.request.times
    return (part - sources.request.today).days in (0, 1) and not sources.request.dates


def _nearest(moment: Moment[Any], part: date | time) -> Any:
    if isinstance(part, time):  # Keep the model's half of the day.
        return min(moment.values, key=lambda value: (value.hour < 12) != (part.hour < 12))
    return moment.values[0]


def _replace(value: str, kind: str, part: date | time) -> str:
    match = _ISO.fullmatch(value)
    assert match
    return value[: match.start(kind)] + part.isoformat()[: 10 if kind == "date" else 5] + value[match.end(kind) :]
