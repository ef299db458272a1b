"""Times of day as people say them."""

import re
from datetime import time

from needle_core.gates.dates import Moment

_TIME = re.compile(
    r"""(?:(?P<lead>\b(?:at|for|by|to|from|until|till|around|about|between|and|before|after)\s+|@\s?)|(?<![\w.:$-])|(?<=\dt)|(?<=[\dm]-))
    (?P<time>
      (?: (?:a\s+)?(?P<part>half|quarter|\d\d?)\s+(?:minutes?\s+)?(?P<way>past|after|to|till|before)\s+(?=\d|noon|midnight) | (?P<half>half\s+) )??
      (?: (?P<named>noon|midday|midnight)
        | (?P<hour>2[0-4]|[01]?\d) (?: (?P<mark>[:.h]|\s+(?:oh\s+)?|)(?P<minute>[0-5]\d|(?<=oh[ ])\d) (?::(?P<second>[0-5]\d))? )? )
      (?!\d|[.,:]\d|\s+(?:minutes?\s+)?(?:past|after)\s+\d)
      (?P<clock>\s*o['’"]?\s?clock)?
      (?:\s*(?P<meridiem>[ap])\.?m\b\.?|\s+(?:in\s+the|at|this)\s+(?P<daypart>morning|afternoon|evening|night)|\b|(?=z))
    )""",
    re.VERBOSE,
)
_LATE = re.compile(r"\b(?:afternoon|evening|tonight|night|dinner|supper)\b")
_EARLY = re.compile(r"\b(?:morning|breakfast|wake)\b")
_AFTER_BARE_HOUR = re.compile(
    r"\s*(?:$|[.,;!?-]|(?:on|in|at|to|and|for|with|until|till|today|tomorrow|tonight|this|next|every|please|sharp|instead|\w+day)\b)"
)


def read_times(text: str) -> list[Moment[time]]:
    """Read lower-case text that has been through `with_digits`. Bare hours, as in "for 7", count as periods."""
    return [moment for match in _TIME.finditer(text) if (moment := _moment(match, text))]


def _moment(match: re.Match[str], text: str) -> Moment[time] | None:
    hour = int(match["hour"] or (0 if match["named"] == "midnight" else 12))
    is_marked = match["named"] or match["meridiem"] or match["daypart"] or match["clock"] or match["mark"] in (":", "h")
    is_marked = is_marked or match["half"] or match["way"] in ("past", "after") or match["part"] == "quarter"
    if not is_marked and not _AFTER_BARE_HOUR.match(text, match.end()):
        return None
    minutes = int(match["minute"] or 0) + 30 * bool(match["half"])
    if match["part"]:
        part = {"half": 30, "quarter": 15}.get(match["part"]) or int(match["part"])
        minutes += part if match["way"] in ("past", "after") else -part
    if match["meridiem"] or match["daypart"]:
        is_late = match["meridiem"] == "p" or match["daypart"] in ("afternoon", "evening")
        is_late = is_late or (match["daypart"] == "night" and 5 < hour < 12)
        hours = [hour if hour > 12 else hour % 12 + 12 * is_late]
    elif match["named"] or hour > 12 or match["hour"].startswith("0"):
        hours = [hour]
    else:
        late, early = _LATE.search(text), _EARLY.search(text)
        hours = [hour, (hour + 12) % 24] if bool(late) == bool(early) or hour == 12 else [hour + 12 * bool(late)]
    totals = [(60 * hour + minutes) % 1440 for hour in hours]
    values = tuple(time(total // 60, total % 60, int(match["second"] or 0)) for total in totals)
    return Moment(*match.span("time"), values, is_period=not is_marked and (match["lead"] or "").strip() != "at")
