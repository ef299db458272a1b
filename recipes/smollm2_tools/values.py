"""Random values and the many ways that people write them."""

import math
import re
import string
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from random import Random
from typing import Any, NamedTuple

from faker import Faker
from num2words import num2words

_LATIN = ("en_US",) * 6 + ("en_GB", "en_IN", "en_NG", "es_MX", "de_DE", "fr_FR", "it_IT", "pt_BR", "sv_SE", "tr_TR")
_OTHER_SCRIPTS = ("ru_RU", "ja_JP", "zh_CN", "ko_KR", "el_GR", "ar_AA", "hi_IN", "uk_UA")
_ID_SHAPES = (
    "??-####",
    "???-#####",
    "?#####",
    "##??##",
    "~~~_~#~##~#~",
    "~#~~##~#-#~~#",
    "####-####",
    "??##???",
    "~~~~###",
)

_CITY_ZONES = """Europe/London Europe/Paris Europe/Berlin Europe/Madrid Europe/Rome Europe/Warsaw Europe/Lisbon
    Europe/Oslo Europe/Dublin Asia/Tokyo Asia/Seoul Asia/Singapore Asia/Dubai Asia/Shanghai Asia/Hong_Kong Asia/Bangkok
    America/New_York America/Chicago America/Denver America/Los_Angeles America/Toronto America/Sao_Paulo
    America/Mexico_City Australia/Sydney Australia/Perth Pacific/Auckland Africa/Cairo Africa/Lagos Africa/Nairobi"""
_ZONES = {
    "San Francisco": "America/Los_Angeles",
    "Seattle": "America/Los_Angeles",
    "Boston": "America/New_York",
    "NYC": "America/New_York",
    "Mumbai": "Asia/Kolkata",
    "India": "Asia/Kolkata",
    "Beijing": "Asia/Shanghai",
    "Japan": "Asia/Tokyo",
    "Munich": "Europe/Berlin",
    "UTC": "UTC",
}


class Said(NamedTuple):
    """A value and the words for it."""

    text: str
    value: Any


@cache
def _faker(locale: str) -> Any:
    return Faker(locale, use_weighting=False)


def fake(rng: Random, kind: str, locales: tuple[str, ...] = ("en_US",)) -> str:
    faker = _faker(rng.choice(locales))
    faker.random = rng
    return str(getattr(faker, kind)())


def code(rng: Random, shape: str) -> str:
    alphabets = {"#": string.digits, "?": string.ascii_uppercase, "~": string.ascii_lowercase}
    return "".join(rng.choice(alphabets.get(character, character)) for character in shape)


def random_id(rng: Random) -> str:
    return code(rng, rng.choice(_ID_SHAPES))


def unfamiliar(rng: Random, like: str) -> str:
    """Return a text of about the same kind and length, which a model can only get right by copying."""
    words = like.split()
    if sum(map(str.isdigit, like)) > 1 and len(words) == 1:
        return reshuffle(rng, like)
    if like.isupper() and len(words) == 1:
        return "".join(rng.sample(like, len(like))) if like.isalpha() else reshuffle(rng, like)
    if rng.random() < 0.1:
        kind = "sentence" if len(words) > 3 else rng.choice(("name", "city", "word"))
        return fake(rng, kind, _OTHER_SCRIPTS).rstrip(".")
    if not like.replace(" ", "").isalpha() and len(words) == 1:
        return fake(rng, rng.choice(("word", "user_name"))) + like[len(like) // 2 :]
    for index in rng.sample(range(len(words)), rng.randint(1, min(len(words), 3))):
        titled = words[index][0].isupper()
        word = fake(rng, "last_name", _LATIN) if titled or rng.random() < 0.25 else fake(rng, "word")
        words[index] = word if titled else word.lower()
    return " ".join(words)


def reshuffle(rng: Random, text: str) -> str:
    """Redraw the digits and capitals of an id."""
    return code(rng, "".join("#" if c.isdigit() else "?" if c.isupper() else c for c in text))


def number(rng: Random, low: float, high: float, decimals: int, plain: bool) -> Said:
    """Draw a number. A plain one is always in bare digits."""
    wide = low > 0 and high > 30 * low and rng.random() < 0.6
    value = math.exp(rng.uniform(math.log(low), math.log(high))) if wide else rng.uniform(low - 0.5, high + 0.5)
    if value > 20 and rng.random() < 0.4:
        value = float(f"{value:.{rng.randint(1, 2)}g}")
    value = round(min(max(value, low), high), decimals)
    if value != int(value):
        text = f"{value:,.{decimals}f}" if not plain and rng.random() < 0.3 else f"{value:.{decimals}f}"
        return Said(text, value)
    return Said(str(int(value)) if plain else spell(rng, int(value)), int(value))


def spell(rng: Random, value: int) -> str:
    if rng.random() < (0.3 if 0 <= value <= 12 else 0.12 if abs(value) <= 100 or value % 50 == 0 else 0.01):
        return str(num2words(value)).replace(",", "").replace("-", rng.choice("- "))
    if value >= 1_000_000 and value % 100_000 == 0 and rng.random() < 0.4:
        return f"{value / 1e6:g} million"
    if value >= 2000 and value % 1000 == 0 and rng.random() < 0.12:
        return f"{value // 1000}k"
    return f"{value:,}" if value > 2100 and rng.random() < 0.4 else str(value)


def day(rng: Random, today: date) -> Said:
    """Draw a day. A bare weekday is the next one after today, and a day with no year the next on or after it."""
    roll = rng.random()
    if roll < 0.25:
        count = rng.randint(2, 10)
        text, ahead = rng.choices(
            [("today", 0), ("tomorrow", 1), ("the day after tomorrow", 2), (f"in {spell(rng, count)} days", count)],
            [4, 8, 1, 1],
        )[0]
        return Said(text, (today + timedelta(ahead)).isoformat())
    if roll < 0.47:
        when = today + timedelta(rng.randint(1, 7))
        lead = rng.choice(("on", "on", "on", "this", "this coming")) if (when - today).days < 7 else "on"
        return Said(f"{lead} {when:%A}" if rng.random() < 0.8 else f"{lead} {when:%A}".lower(), when.isoformat())
    dated = roll > 0.72
    when = today + timedelta(rng.randint(-900, 900) if dated else int(300 * rng.random() ** 2))
    month = when.strftime(rng.choice(("%B", "%B", "%b")))
    nth = num2words(when.day, to="ordinal_num" if rng.random() < 0.93 else "ordinal")
    text = rng.choice((f"{month} {nth}", f"{month} {when.day}", f"{when.day} {month}", f"the {nth} of {month}"))
    if dated:
        texts = [f"{text}, {when.year}", f"{text} {when.year}", when.isoformat()]
        text = rng.choice([*texts, f"{when:%m/%d/%Y}", f"{when:%d.%m.%Y}"] if when.day > 12 else texts)
    return Said(f"on {text}", when.isoformat())


def clock(rng: Random) -> Said:
    hour = rng.randint(6, 22) if rng.random() < 0.9 else rng.randrange(24)
    minute = rng.choice((0, 0, 0, 0, 30, 30, 15, 45, rng.randrange(12) * 5, rng.randrange(60)))
    twelve = (hour - 1) % 12 + 1
    digits = f"{twelve}:{minute:02}" if minute or rng.random() < 0.2 else str(twelve)
    half = rng.choice(("{}m", " {}m", " {}m", " {}M", "{}M", " {}.m."))
    half = half.format("ap"[hour >= 12]).upper() if "M" in half else half.format("ap"[hour >= 12])
    part = "in the morning" if hour < 12 else "in the afternoon" if hour < 18 else "in the evening"
    texts = [digits + half] * 6 + [f"{hour:02}:{minute:02}"] * 2
    if hour:
        word = rng.choice((num2words(twelve), twelve))
        spoken = {0: f"{word} o'clock", 15: f"quarter past {word}", 30: f"half past {word}"}.get(minute, digits)
        texts += [f"{digits} {part}", f"{spoken} {part}"]
    if not minute:
        texts += {0: ["midnight"] * 9, 12: ["noon"] * 7 + ["midday"]}.get(
            hour, [num2words(twelve) + " " + half.strip()]
        )
    return Said(rng.choice(texts), f"{hour:02}:{minute:02}")


def timeslot(rng: Random) -> Said:
    """Draw a stretch of one day, whose value is its start and its end as HH:MM."""
    start = 60 * rng.randint(7, 20) + rng.choice((0, 0, 0, 0, 30, 30, 15))
    length = rng.choice((15, 20, 30, 30, 45, 60, 60, 60, 90, 120, 120, 180))
    ends = [divmod(minutes, 60) for minutes in (start, start + length)]
    clocks = [f"{hour:02}:{minute:02}" for hour, minute in ends]
    first, last = (f"{(hour - 1) % 12 + 1}" + f":{minute:02}" * bool(minute) for hour, minute in ends)
    early, late = ("pm" if hour >= 12 else "am" for hour, _ in ends)
    pairs = [clocks, (first + early, last + late), (first + early * (early != late), last + late)]
    pairs += [(first, last)] * (9 * 60 <= start <= 16 * 60)  # Office hours go without saying.
    one, other = rng.choice(pairs)
    lasting = {60: "an hour", 120: "2 hours", 180: "three hours"}.get(length, f"{length} minutes")
    spans = [f"from {one} to {other}", f"{one} to {other}", f"{one}-{other}", f"from {one} until {other}"]
    return Said(rng.choice([*spans, *[f"at {rng.choice((first + early, clocks[0]))} for {lasting}"] * 2]), clocks)


def duration(rng: Random) -> Said:
    """Draw a length of time, whose value is HH:MM:SS."""
    shapes = ((0, 1, 0),) * 5 + ((1, 0, 0), (1, 1, 0), (0, 0, 1), (0, 1, 1))
    parts = [used * rng.randint(1, most) for used, most in zip(rng.choice(shapes), (4, 59, 59), strict=True)]
    units = zip(parts, ("hour", rng.choice(("minute", "minute", "min")), "second"), strict=True)
    text = " and ".join(f"{spell(rng, count)} {unit}{'s' * (count > 1)}" for count, unit in units if count)
    if rng.random() < 0.12:
        text, parts = rng.choice((("half an hour", [0, 30, 0]), ("an hour", [1, 0, 0]), ("90 minutes", [1, 30, 0])))
    return Said(text, "{:02}:{:02}:{:02}".format(*parts))


def timezone(rng: Random) -> Said:
    """Draw a city, whose value is its IANA time zone."""
    if rng.random() < 0.25:
        return Said(*rng.choice(list(_ZONES.items())))
    zone = rng.choice(_CITY_ZONES.split()) if rng.random() < 0.7 else fake(rng, "timezone")
    return Said(zone if rng.random() < 0.1 else zone.rpartition("/")[2].replace("_", " "), zone)


def _name(kind: str) -> Callable[[Random], str]:
    return lambda rng: fake(rng, kind, _OTHER_SCRIPTS if rng.random() < 0.03 else _LATIN)


def _city(rng: Random) -> str:
    if rng.random() < 0.15:
        return fake(rng, "city", _LATIN)
    if rng.random() < 0.5:
        return fake(rng, "timezone").rpartition("/")[2].replace("_", " ")
    faker = _faker("en_US")
    faker.random = rng
    return str(faker.local_latlng(rng.choice(("US", "US", "US", "GB", "DE", "FR", "IN", "CA", "AU", "ES", "JP")))[2])


def _phone(rng: Random) -> str:
    shapes = ("555-####", "###-###-####", "(###) ###-####", "+1 ### ### ####", "+###########", "0#### ######", "#" * 10)
    return code(rng, rng.choice(shapes))


TEXTS: dict[str, Callable[[Random], str]] = {
    "first": _name("first_name"),
    "last": _name("last_name"),
    "person": lambda rng: f"{fake(rng, 'first_name', _LATIN)} {fake(rng, 'last_name', _LATIN)}",
    "email": lambda rng: fake(rng, rng.choice(("email", "free_email", "company_email"))),
    "phone": _phone,
    "city": _city,
    "country": lambda rng: fake(rng, "country").split(" (")[0],
    "address": lambda rng: fake(rng, "street_address", _LATIN).replace("\n", ", "),
    "company": lambda rng: fake(rng, "company", _LATIN),
    "url": lambda rng: fake(rng, rng.choice(("url", "uri"))),
    "username": lambda rng: fake(rng, "user_name"),
    "id": random_id,
}


def fill(rng: Random, text: str) -> str:
    """Draw a value for each built-in `{slot}` of a text."""
    return re.sub(r"\{(\w+)\}", lambda slot: TEXTS[slot[1]](rng) if slot[1] in TEXTS else slot[0], text)
