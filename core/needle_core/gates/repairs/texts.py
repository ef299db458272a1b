"""Texts that were miscopied, or that an argument wants in another form."""

import difflib
import re
import zoneinfo
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath, PureWindowsPath

from needle_core.gates.case import Case
from needle_core.gates.grounding import strings
from needle_core.gates.grounding.tracing import ZONE, TracedCall, Value
from needle_core.gates.records import MISCOPIED
from needle_core.gates.repairs.edits import Edit, each_value, value_edit
from needle_core.gates.slots import Slot

MAX_IDS = 200
_LONG_ID = re.compile(r"\b(?=[A-Za-z_-]{0,80}\d)\w[\w-]{10,80}\w\b")
_RELATIVE = re.compile(r"(?!.*\.\.)(?:\./)?\w[^:]*")
_FOLDER = re.compile(
    r"""(?<![^\s'"`(])(?:/|[A-Z]:\\)(?:[\w.-]{1,99}[/\\]){0,20}[\w-]{1,99}(?=[/\\]?[.,;'"`)]*(?:\s|$))"""
)
_LENGTH = re.compile(r"(?i)duration|length|how long|timer|countdown")
_NAME_PARTS = (("first", "given"), ("last", "family", "surname"))


@each_value
def complete_copies(case: Case, call: TracedCall, value: Value) -> str | None:
    """A phone number, address or quotation is copied whole and no further, and code keeps its punctuation."""
    request, shape = case.request, strings.shape_of(value.slot)
    found = list(dict.fromkeys(shape.pattern.findall(request.text))) if shape and shape.name != "SQL" else []
    if value.ground == "empty":
        is_free = case.extracting and len(found) == 1 and all(each.value != found[0] for each in case.values)
        return found[0] if is_free and "string" in value.slot.types and len(value.slot.path) == 1 else None
    if not (value.is_text and value.places):
        return None
    is_run_on = shape and shape.is_one_word and " " in value.value
    if len(whole := [each for each in found if value.value in each or (is_run_on and each in value.value)]) == 1:
        return whole[0]
    others = case.held_besides(value)
    for place in request.quotations if value.is_exact else ():
        text = _quoted(request.text, *request.extent(place))
        is_cut = len(value.places) == 1 and value.indices < set(place) and 2 * len(value.indices) > len(place)
        if others.isdisjoint(place) and (is_cut or (f"`{text}`" in request.text and value.indices == set(place))):
            return text
    return None


@each_value
def correct_slips(case: Case, call: TracedCall, value: Value) -> str | None:
    """A long id that is in no text, but its case or a character or two from one in the request or the system text."""
    if not (value.is_text and not value.record and _LONG_ID.fullmatch(value.value)):
        return None
    texts = (each.text for each in case.sources if each.source in ("request", "system"))
    given = {each for text in texts for each in _LONG_ID.findall(text)[:MAX_IDS]}
    if value.ground == "none":
        near = difflib.get_close_matches(value.value, given - {str(each.value) for each in case.values}, 2, MISCOPIED)
    else:  # Only an id in both cases is sure to mean its case.
        near = [
            each for each in given if each.lower() == value.value.lower() and each not in (each.lower(), each.upper())
        ]
    return near[0] if len(near) == 1 and value.value not in given else None


@each_value
def name_zones(case: Case, call: TracedCall, value: Value) -> str | None:
    """A city, or a time zone that does not exist, becomes the zone of the one city that is meant."""
    if not value.is_text:
        return None
    shape = strings.shape_of(value.slot)
    if not (ZONE.match(value.value) or (shape and shape.name.startswith("a time zone"))):
        return None
    if not _zones() or value.value in _all_zones():
        return None
    if zone := _zones().get(value.value.rpartition("/")[2].replace("_", " ").lower()):
        return zone
    request = case.request
    free = (at for at in range(len(request.words)) if at not in case.held and request.is_capitalised(at))
    named = {_zones()[word] for word in map(request.word_at, free) if word in _zones()}
    return named.pop() if len(named) == 1 and ZONE.match(value.value) else None


@each_value
def write_durations(case: Case, call: TracedCall, value: Value) -> str | None:
    """The request's one length of time, where the description asks for it as HH:MM:SS."""
    slot, request = value.slot, case.request
    if not _takes_a_length(slot) or (value.ground == "empty" and not slot.is_required):
        return None
    if len(request.durations) != 1 or request.moments or len(case.calls) > 1:
        return None
    ((place, length),) = request.durations
    if (case.held - value.indices).intersection(place):
        return None
    minutes, seconds = divmod(round(length.total_seconds()), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


@each_value
def root_paths(case: Case, call: TracedCall, value: Value) -> str | None:
    """A relative path goes under the system text's one folder, if a path is said to be absolute."""
    slot, system = value.slot, case.sources.conversation.system
    if not (value.is_text and value.places and slot.is_for("path") and _RELATIVE.fullmatch(value.value)):
        return None
    folders = set(_FOLDER.findall(system))
    is_absolute = re.search(r"(?i)\b(?:absolute|full) (?:file )?path", f"{system} {slot.description}")
    if not is_absolute or "relative" in slot.description.lower() or len(folders) != 1:
        return None
    folder = folders.pop()
    return str((PureWindowsPath if "\\" in folder else PurePosixPath)(folder, value.value))


def split_names(case: Case) -> Iterator[Edit]:
    """A full name in the argument for a first name is shared with that for the last."""
    for index, call in enumerate(case.calls):
        by_name = {value.slot.name[0].text: value for value in call.values if "name" in value.slot.key.lower()}
        first, last = (next((by_name[key] for key in keys if key in by_name), None) for keys in _NAME_PARTS)
        if (
            first
            and last
            and first.is_text
            and len(parts := first.value.split()) == 2
            and last.value in (None, parts[1])
        ):
            yield from (value_edit(index, first, parts[0]), value_edit(index, last, parts[1]))


def _takes_a_length(slot: Slot) -> bool:
    return "HH:MM:SS" in slot.description.upper() and bool(_LENGTH.search(f"{slot} {slot.description}"))


_all_zones = cache(zoneinfo.available_timezones)


@cache
def _zones() -> dict[str, str]:
    """Each zone by the city that it is named for."""
    zones = sorted(_all_zones(), key=len, reverse=True)
    return {zone.rpartition("/")[2].replace("_", " ").lower(): zone for zone in zones if ZONE.match(zone)}


def _quoted(text: str, start: int, end: int) -> str:
    """Widen a quotation's words to its marks."""
    before, after = (
        re.search(r"[^\"“‘'`\w]*\Z", text[max(start - 9, 0) : start]),
        re.match(r"[^\"”’'`\w]*", text[end : end + 9]),
    )
    return f"{before and before[0]}{text[start:end]}{after and after[0]}".strip("\r\n")
