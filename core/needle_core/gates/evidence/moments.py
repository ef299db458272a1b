"""Evidence for days and times, and the right one when the model miscounted."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

from needle_core.gates.evidence.profiles import Slot, profile
from needle_core.gates.evidence.traces import Support
from needle_core.gates.reading.passages import Passage, Sources
from needle_core.text.dates import Moment
from needle_core.text.lexicon import is_a, word_set
from needle_core.text.words import Word, senses_of

Part = date | time
Placed = tuple[range, Moment[Any]]

_ISO = re.compile(
    r"""(?P<date>\d{4}-\d\d-\d\d)?
        (?: (?(date)[T ]) (?P<time>\d\d?:\d\d) (?::\d\d(?:\.\d+)?)? (?:Z|[+-]\d\d:?\d\d)? )?""",
    re.VERBOSE,
)
_FIXES_THE_YEAR = re.compile(r"(?i)\d{4}|\d[-/.]\d+[-/.]\d|year|week|day")
_DUE = word_set("due deadline payment pay payable")
_UNTELLING = word_set("date time day on")


@dataclass
class Resolution:
    """An ISO value on its way to being supported, part by part."""

    value: str
    supports: list[Support] = field(default_factory=list)
    doubt: str = ""  # The words that can be read in more than one way.

    def accept(self, passage: Passage, fitting: list[Placed]) -> None:
        is_exact = not all(moment.is_period for _, moment in fitting)
        self.supports.append(Support(passage, [place for place, _ in fitting], is_exact))
        if all(moment.is_ambiguous for _, moment in fitting):
            self.doubt = passage.quote(fitting[0][0])

    def replace(self, part: Part, passage: Passage, candidates: list[Placed]) -> Part:
        """Put the first candidate in the part's place. A time that could be either keeps its half of the day."""
        values = candidates[0][1].values
        if isinstance(part, time):
            right = min(values, key=lambda value: (value.hour < 12) != (part.hour < 12))
            self.value = re.sub(r"\d\d?:\d\d", f"{right:%H:%M}", self.value, count=1)
        else:
            right = values[0]
            self.value = self.value.replace(part.isoformat(), right.isoformat())
        self.accept(passage, candidates[:1])
        if len(candidates) > 1 or (isinstance(part, time) and len(values) > 1):
            self.doubt = " or ".join(passage.quote(place) for place, _ in candidates)
        return right


def parts(value: Any) -> list[Part]:
    """The day and the time in an ISO value. Any other value has none."""
    if isinstance(value, str) and (match := _ISO.fullmatch(value)):
        with suppress(ValueError):
            day: list[Part] = [date.fromisoformat(match["date"])] if match["date"] else []
            return [*day, time.fromisoformat(match["time"].zfill(5))] if match["time"] else day
    return []


def resolve(value: str, slot: Slot, sources: Sources, claimed: set[Part]) -> Resolution | None:
    """Support each part of an ISO value, or replace it by what the request says. `claimed` are the answer's parts."""
    resolution, given, request = Resolution(value), parts(value), sources.request
    for part in given:
        fitting = _fitting(part, slot, request)
        spare = _spare(request.times if isinstance(part, time) else request.dates, claimed)
        labelled = [placed for placed in spare if _is_labelled(placed, slot, request)]
        if len(request.sentences) > 2 and _names(slot):  # In a document, an unlabelled date may be any other.
            spare = labelled
        if fitting and (not labelled or any(_is_labelled(placed, slot, request) for placed in fitting)):
            resolution.accept(request, fitting)
        elif spare:  # What the request states and nothing uses beats anything from earlier in the conversation.
            claimed.add(resolution.replace(part, request, labelled or spare))
        elif not (_from_elsewhere(resolution, part, slot, sources) or (len(given) == 2 and _is_implied(part, request))):
            return None
    return resolution if resolution.supports else None


def labelled_dates(slot: Slot, request: Passage, claimed: set[Part]) -> list[str]:
    """The unused days that the request gives under this argument's name."""
    spare = _spare(request.dates, claimed) if slot.is_date else []
    return [placed[1].values[0].isoformat() for placed in spare if _is_labelled(placed, slot, request)]


def _is_labelled(placed: Placed, slot: Slot, passage: Passage) -> bool:
    """Whether the words before a date name this argument, as "due" does `due_date`."""
    place, moment = placed
    is_due_date = any(word.text in _DUE for word in _names(slot))
    if moment.is_term:
        return is_due_date
    before = range(max(place.start - 3, passage.clause_of(max(place.start - 1, 0)).start), place.start)
    is_issue_date = any(word.text == "issue" for word in _names(slot))
    synonyms = {"by", *_DUE} if is_due_date else {"dated"} if is_issue_date else set()
    return passage.has(before, synonyms) or not passage.matching(senses_of(_names(slot))).isdisjoint(before)


def _names(slot: Slot) -> list[Word]:
    return [word for word in slot.name if word.text not in _UNTELLING and not is_a(word.text, "generic")]


def _readings(moment: Moment[Any]) -> list[Part]:
    return [value.replace(second=0) if isinstance(value, time) else value for value in moment.values]


def _spare(stated: list[Any], claimed: set[Part]) -> list[Placed]:
    understood = ((place, moment) for place, moment in stated if moment.values and not moment.is_period)
    return [(place, moment) for place, moment in understood if claimed.isdisjoint(_readings(moment))]


def _fitting(part: Part, slot: Slot, passage: Passage) -> list[Placed]:
    if isinstance(part, time):
        return [placed for placed in passage.times if part in _readings(placed[1])]
    # A look-up for "March 3" may well mean the one just gone.
    may_be_past = profile(slot.tool).only_reads and part.year == passage.today.year
    return [
        (place, moment)
        for place, moment in passage.dates
        if any((day.month, day.day) == (part.month, part.day) for day in moment.values)
        if part in moment.values or (may_be_past and not _FIXES_THE_YEAR.search(passage.quote(place)))
    ]


def _from_elsewhere(resolution: Resolution, part: Part, slot: Slot, sources: Sources) -> bool:
    # The request that this one completes may have named a day, and the model may have miscounted that too.
    asked = sources.held_back
    if asked and isinstance(part, date) and len(days := _spare(asked.dates, set())) == 1:
        if fitting := _fitting(part, slot, asked):
            resolution.accept(asked, fitting)
        else:
            resolution.replace(part, asked, days)
        return True
    for passage in sources:
        fitting = _fitting(part, slot, passage)
        if fitting and Support(passage, [place for place, _ in (*passage.dates, *passage.times)]).is_believable:
            resolution.accept(passage, fitting)
            return True
    return False


def _is_implied(part: Part, request: Passage) -> bool:
    """A time alone means today or tomorrow, and a day alone means its start or its end."""
    if isinstance(part, time):
        return part in (time(0), time(23, 59)) and all(moment.is_period for _, moment in request.times)
    return (part - request.today).days in (0, 1) and not request.dates
