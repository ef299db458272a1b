"""Days and times, and the right one when the model miscounted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from itertools import pairwise
from typing import Any

from needle_core.gates.grounding.support import Support
from needle_core.gates.meanings import meaning
from needle_core.gates.slots import Slot
from needle_core.text.dates import Moment
from needle_core.text.lexicon import word_set
from needle_core.text.passage import Passage
from needle_core.text.words import Word, senses_of

Part = date | time
Placed = tuple[range, Moment[Any]]

_ISO = re.compile(
    r"""(?P<date>\d{4}-\d\d-\d\d)?
        (?: (?(date)[T ]) (?P<time>\d\d?:\d\d) (?::\d\d(?:\.\d+)?)? (?:Z|[+-]\d\d:?\d\d)? )?""",
    re.VERBOSE,
)
_FIXES_THE_YEAR = re.compile(r"(?i)\d{4}|\d[-/.]\d+[-/.]\d|year|week|day")
_UNTIL = re.compile(r"\s*(?:[-–]|to|till|until)\s*")
_DUE = word_set("due deadline payment pay payable")
_UNTELLING = word_set("date time day on")
_DAYTIME = range(6, 22)  # A bare "at three" is not taken to mean the small hours.


def parts(value: object) -> list[Part]:
    """The day and the time in an ISO value. Any other value has none."""
    if isinstance(value, str) and (match := _ISO.fullmatch(value)):
        with suppress(ValueError):
            day: list[Part] = [date.fromisoformat(match["date"])] if match["date"] else []
            return [*day, time.fromisoformat(match["time"].zfill(5))] if match["time"] else day
    return []


def with_part(value: str, old: Part, new: Part) -> str:
    if isinstance(new, time):
        return re.sub(r"\d\d?:\d\d", f"{new:%H:%M}", value, count=1)
    return value.replace(old.isoformat(), new.isoformat())


def find_part(part: Part, slot: Slot, passage: Passage) -> Support | None:
    fitting = _fitting(part, slot, passage)
    if not fitting:
        return None
    is_unlikely = isinstance(part, time) and part.hour not in _DAYTIME
    is_doubtful = all(moment.is_ambiguous or (is_unlikely and len(moment.values) > 1) for _, moment in fitting)
    doubt = f'"{passage.excerpt(fitting[0][0])}" can be read in more than one way' if is_doubtful else ""
    is_open = all(each.is_period or (isinstance(part, time) and len(each.values) > 1) for _, each in fitting)
    return Support(passage, [place for place, _ in fitting], not is_open, doubt)


def is_implied(part: Part, request: Passage) -> bool:
    """A time alone means today or tomorrow, and a day alone means its start or its end."""
    if isinstance(part, time):
        return part in (time(0), time(23, 59)) and all(moment.is_period for _, moment in request.times)
    return (part - request.today).days in (0, 1) and not request.dates


def stated_instead(part: Part | None, slot: Slot, passage: Passage, claimed: set[Part]) -> Part | None:
    """The one day or time that a passage gives this argument, if it is not `part`. `claimed` are the answer's own."""
    stated: list[Any] = passage.times if isinstance(part, time) else passage.dates
    understood = ((place, moment) for place, moment in stated if moment.values and not moment.is_period)
    spare = [(place, moment) for place, moment in understood if claimed.isdisjoint(_readings(moment))]
    labelled = [placed for placed in spare if _is_labelled(placed, slot, passage)]
    fitting = _fitting(part, slot, passage) if part else []
    if fitting and (not labelled or any(_is_labelled(placed, slot, passage) for placed in fitting)):
        return None
    # In a document, an unlabelled date may be any other.
    candidates = labelled if labelled or (len(passage.sentences) > 2 and _labels(slot)) else spare
    if len({moment.values for _, moment in candidates}) != 1:
        return None
    readings = _readings(candidates[0][1])
    if isinstance(part, time):  # One that could be either keeps its half of the day.
        return min(readings, key=lambda reading: (reading < time(12)) != (part < time(12)))  # type: ignore[operator]
    return readings[0]


def end_after(start: time, stated: set[int], taken: set[int], passage: Passage) -> time | None:
    """The end that a passage gives to the time in the words `stated`, in words that are not `taken`."""
    following = [
        (place, moment)
        for (first, _), (place, moment) in pairwise(passage.times)
        if first.start in stated and _UNTIL.fullmatch(passage.text[passage.extent(first)[1] : passage.extent(place)[0]])
    ]
    free = [moment for place, moment in following or _ends(passage) if taken.isdisjoint(place)]
    return min((end for end in free[0].values if end > start), default=None) if len(free) == 1 else None


def _is_labelled(placed: Placed, slot: Slot, passage: Passage) -> bool:
    """Whether the words before a date name this argument, as "due" does `due_date`."""
    (place, moment), labels = placed, {word.text for word in _labels(slot)}
    if moment.is_term:
        return not labels.isdisjoint(_DUE)
    before = range(max(place.start - 3, passage.clause_of(max(place.start - 1, 0)).start), place.start)
    synonyms = {"by", *_DUE} if labels & _DUE else {"dated"} if "issue" in labels else set()
    named = passage.matching(senses_of(_labels(slot)))
    return any(index in named or passage.word_at(index) in synonyms for index in before)


def _labels(slot: Slot) -> list[Word]:
    return [word for word in slot.name if word.text not in _UNTELLING]


def _readings(moment: Moment[Any]) -> list[Part]:
    return [value.replace(second=0) if isinstance(value, time) else value for value in moment.values]


def _ends(passage: Passage) -> Iterator[Placed]:
    """When something ends that is "at 9:30 for 45 minutes". The words for it are those of its length."""
    starts = [moment for _, moment in passage.times if not moment.is_period]
    for place, length in passage.durations if len(starts) == 1 else ():
        ends = (datetime.combine(passage.today, start) + length for start in starts[0].values)
        yield place, replace(starts[0], values=tuple(end.time() for end in ends if end.date() == passage.today))


def _fitting(part: Part, slot: Slot, passage: Passage) -> list[Placed]:
    if isinstance(part, time):
        stated = [*passage.times, *(_ends(passage) if slot.is_end else ())]
        return [placed for placed in stated if part in _readings(placed[1])]
    # A question about "March 3" may well mean the one just gone.
    may_be_past = meaning(slot.tool).looks_up and part.year == passage.today.year
    return [
        (place, moment)
        for place, moment in passage.dates
        if any((day.month, day.day) == (part.month, part.day) for day in moment.values)
        if part in moment.values or (may_be_past and not _FIXES_THE_YEAR.search(passage.quote(place)))
    ]
