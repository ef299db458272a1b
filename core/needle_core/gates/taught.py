"""What a model is taught, it may do: conventions that a user's examples establish count as evidence.

A convention is written `sku="HB-250"` for a fixed value, `bags*6` for a multiple of a stated number, or `order~SO-{}`
for a pattern around one.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from needle_core.gates.grounding.support import Support
from needle_core.gates.slots import Slot, slot_at
from needle_core.text.lexicon import stem
from needle_core.text.passage import Passage
from needle_core.text.words import keywords, words
from needle_core.types.calibration import Taught
from needle_core.types.conversation import Call, Conversation, current_request
from needle_core.types.tool import Tool
from needle_core.types.values import leaves

LEAST_EXAMPLES = 2  # One example is no convention.
LEAST_SHARE = 0.9  # Of the requests that have a word and fill an argument, those that must agree on what it means.


def learn(examples: Iterable[tuple[Conversation, Sequence[Tool], Sequence[Call]]]) -> Taught:
    """Find the words that go with each tool, and with each value that requests imply and do not state."""
    by_tool, by_argument, by_convention = (defaultdict[str, Counter[str]](Counter) for _ in range(3))
    everywhere, declined, uses, argument_of = Counter[str](), Counter[str](), Counter[str](), dict[str, str]()
    for conversation, tools, calls in examples:
        request = Passage(current_request(conversation), "request", date.today())
        said, by_name = set(keywords(request.text)), {tool.name: tool for tool in tools}
        values = [(slot_at(by_name[call.name], at), value) for call in calls for at, value in leaves(call.arguments)]
        implied = {each: slot.key for slot, value in values for each in _implied(value, slot, request)}
        argument_of |= implied
        everywhere.update(said)
        uses.update(list(implied))
        declined.update(said if conversation.request and not calls else ())
        keys = ({call.name for call in calls}, {slot.key for slot, _ in values}, implied)
        for counts, named in zip((by_tool, by_argument, by_convention), keys, strict=True):
            for name in named:
                counts[name].update(said)

    def common(counts: Counter[str], least: dict[str, float]) -> list[str]:
        return sorted(word for word, count in counts.items() if count >= max(LEAST_EXAMPLES, least.get(word, 0)))

    def needed(convention: str) -> dict[str, float]:
        """A word that mostly stands in other requests, such as "please", implies nothing."""
        filling = by_argument[argument_of[convention]]
        return {word: max(LEAST_SHARE * count, everywhere[word] / 2) for word, count in filling.items()}

    return Taught(
        {
            name: common(counts, {word: count + 1 for word, count in declined.items()})
            for name, counts in by_tool.items()
        },
        {each: common(counts, needed(each)) for each, counts in by_convention.items() if uses[each] >= LEAST_EXAMPLES},
    )


def find_taught(value: object, slot: Slot, request: Passage, taught: Taught) -> Support | None:
    """The words by which the examples would have implied this value. A pattern needs only its number."""
    for place, convention in _conventions(value, slot, request) if taught.cues else ():
        found = request.matching(taught.cues.get(convention, ()))
        if "~" in convention.partition("=")[0] and convention in taught.cues:
            return Support(request, [place])
        if found:
            return Support.of_words(request, {*place, *found})
    return None


def cues_of(value: object, slot: Slot, taught: Taught) -> list[str] | None:
    """The words by which the examples implied this value, or None if they never did."""
    return taught.cues.get(f"{slot.key}={json.dumps(value)}")


def _implied(value: object, slot: Slot, request: Passage) -> list[str]:
    is_number = any(value in quantity.values for _, quantity in request.quantities)
    is_stated = value is None or is_number or all(request.matching([stem(word.text)]) for word in words(str(value)))
    return [] if is_stated else [convention for _, convention in _conventions(value, slot, request)]


def _conventions(value: object, slot: Slot, request: Passage) -> Iterator[tuple[range, str]]:
    """Each convention that would give the value, with the number that it starts from."""
    for place, quantity in request.quantities:
        digits = request.word_at(place[-1])
        if type(value) in (int, float) and quantity.values[0]:
            yield place, f"{slot.key}*{value / quantity.values[0]:g}"  # type: ignore[operator]
        elif isinstance(value, str) and digits.isdigit() and len(digits) > 2 and digits in value:
            yield place, f"{slot.key}~{value.replace(digits, '{}')}"
    yield range(0), f"{slot.key}={json.dumps(value)}"
