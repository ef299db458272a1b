"""Times of day as people say them."""

import re
from datetime import time

from needle_core.text.dates import Moment

_TIME = re.compile(
    r"""(?: (?<![\w.:$-]) | (?<=\dt) | (?<=[\dm]-) )
    (?: (?P<part>half|quarter|\d\d?) \s+ (?P<counted>minutes?\s+)? (?P<way>past|after|to|till|before) \s+
      | (?P<half>half\s+) )?
    (?: (?P<named>noon|midday|midnight)
      | (?P<hour>2[0-4]|[01]?\d)
        (?: (?P<mark>[:.h]|\s+(?:oh\s+)?|) (?P<minute>[0-5]\d|(?<=oh[ ])\d) (?:(?<=:\d\d):(?P<second>[0-5]\d))? )? )
    (?!\d|[.,:]\d)
    (?P<clock>\s*o['’"]?\s?clock)?
    (?: \s*(?P<meridiem>[ap])(?:\.\s?)?m\b\.?
      | \s+(?:in\s+the|at|this)\s+(?P<daypart>morning|afternoon|evening|night)
      | \b | (?=z) )""",
    re.VERBOSE,
)
# "2 to 4" is a range, and "10 to 4" more often so than not.
_RANGE = re.compile(r"\b(?:1[0-2]|\d)\s+(to|till)\s+(?=\d)")
_LATE = re.compile(r"\b(?:afternoon|evening|tonight|night|dinner|supper)\b")
_EARLY = re.compile(r"\b(?:morning|breakfast|wake)\b")
_AFTER_BARE_HOUR = re.compile(
    r"\s*(?:$|[.,;!?-]|(?:on|in|at|to|and|for|with|until|till|tomorrow|tonight|this|next|every|please|sharp|\w+day)\b)"
)


def read_times(text: str) -> list[Moment[time]]:
    """Read text that has been through `with_digits`. A bare hour, as in "for 7", may be none, so it is a period."""
    text = _RANGE.sub(lambda match: match[0].replace(match[1], "-" * len(match[1])), text)
    late, early = bool(_LATE.search(text)), bool(_EARLY.search(text))
    moments = (_moment(match, late if late != early else None) for match in _TIME.finditer(text))
    return [moment for moment in moments if moment]


def _moment(match: re.Match[str], is_late: bool | None) -> Moment[time] | None:
    is_marked = any(match[group] for group in ("named", "meridiem", "daypart", "clock", "half", "counted"))
    is_marked = is_marked or match["mark"] in (":", "h") or match["way"] == "past" or match["part"] == "quarter"
    if not is_marked and not _AFTER_BARE_HOUR.match(match.string, match.end()):
        return None
    minutes = int(match["minute"] or 0) + 30 * bool(match["half"])
    if match["part"]:
        part = {"half": 30, "quarter": 15}.get(match["part"]) or int(match["part"])
        minutes += part if match["way"] in ("past", "after") else -part
    totals = [(60 * hour + minutes) % 1440 for hour in _hours(match, is_late)]
    values = tuple(time(total // 60, total % 60, int(match["second"] or 0)) for total in totals)
    return Moment(*match.span(), values, is_period=not (is_marked or match.string.endswith(" at ", 0, match.start())))


def _hours(match: re.Match[str], is_late: bool | None) -> list[int]:
    hour = int(match["hour"] or (0 if match["named"] == "midnight" else 12))
    if match["meridiem"] or match["daypart"]:
        is_night = match["daypart"] == "night" and 5 < hour < 12
        is_late = match["meridiem"] == "p" or match["daypart"] in ("afternoon", "evening") or is_night
        return [hour if hour > 12 else hour % 12 + 12 * is_late]
    if match["named"] or hour > 12 or match["hour"].startswith("0") or match["second"]:
        return [hour]
    return [hour, (hour + 12) % 24] if is_late is None or hour == 12 else [hour + 12 * is_late]
