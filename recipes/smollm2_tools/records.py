"""Requests that name a thing whose id stands in a result or in the system text.

They are made from any tool set's requests that state an id, by putting a name in its place.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from random import Random

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import listings, texts, values
from recipes.smollm2_tools.corpus import Draft
from recipes.smollm2_tools.dialogues import Dialogues
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.rewording import mention, words_of
from recipes.smollm2_tools.signatures import tool

_PEOPLE = "user|customer|employee|contact|patient|member|candidate|student|driver|agent|guest|assignee|lead|client"
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_ID_SHAPES = ("?0#??#?##", "~~~_#~#~##", "##", "####", "??-###", "#~##~#~#-~#~#", "#########")
_LISTS = "(list|show|show me|what are|pull up|get|give me) (my|the|all|our|all the) @"
_DETAILS = ("status: (open|active|paused|closed|new)", "owner: {first}", "city: {city}", "count: (2|7|13|40|118)")


def drafts(rng: Random, dialogues: Dialogues, today: date) -> Iterator[Draft]:
    kind = rng.choice(
        [kind for kind in ("business", "business", "devices", "servers") if kind in dialogues.corpus.kinds]
    )
    stating = [(draft, *found) for draft in dialogues.written(kind, today) if (found := _stated_id(draft))]
    if len(stating) < 3:
        yield from drafts(rng, dialogues, today)
        return
    _, key, value = stating[0]
    things = _Things(rng, key, value)
    if any(things.noun in each["name"] and re.match("list|search|find", each["name"]) for each in stating[0][0].tools):
        things.finder = None  # Either tool would be right.
    for draft in [draft for draft, other, _ in stating if other == key][:6]:
        yield things.asked_for(draft)


def _stated_id(draft: Draft) -> tuple[str, str | int] | None:
    request = str(draft.turns[0].query)
    # A lone tool is a record to extract, where nothing is looked up.
    if len(draft.turns) == len(draft.calls) == 1 and draft.tools[1:] and not draft.system and " ID " not in request:
        for key, value in draft.calls[0].arguments.items():
            *noun, last = words_of(key)
            if noun and last == "id" and re.search(r"\d.*\d", str(value)) and mention(value, request):
                return key, value
    return None


class _Things:
    """The things of one kind, and how one application lists them."""

    def __init__(self, rng: Random, key: str, example: str | int) -> None:
        self.rng, self.key, self.example, self.noun = rng, key, example, words_of(key)[-2]
        self.plural = re.sub(r"(?<=[^aeiou])y$", "ie", self.noun) + "e" * self.noun.endswith(("s", "ch", "x")) + "s"
        self.shape = rng.choice(_ID_SHAPES) if rng.random() < 0.5 else ""
        self.id_key, self.name_key = rng.choice(("id", "id", key)), rng.choice(("name", "name", "title", "label"))
        self.details, self.id_first = rng.sample(_DETAILS, rng.choice((0, 0, 1, 2))), rng.random() < 0.7
        self.people = bool(re.fullmatch(_PEOPLE, self.noun))
        self.draw_name = texts.TEXTS["person" if self.people else rng.choice(("slug", "headline", "company", "id"))]
        if self.draw_name is texts.TEXTS["id"]:
            self.draw_name = lambda rng: texts.worded(rng, "@ @").title()
        self.in_system = rng.random() < 0.3
        job = choose(rng, "(List all|List the|Get the available|Return all) @(| with their IDs|, with names and IDs)")
        lister = tool(choose(rng, "(list|list|get_all)_") + self.plural, job.replace("@", self.plural))
        job = choose(rng, "(Find|Look up|Search for) a @ by name(| and return its ID|. Returns matching records)")
        argument = choose(rng, "(name|query): str(| # Name to look for)")
        finder = tool(choose(rng, "(find|search|lookup)_") + self.noun, job.replace("@", self.noun), argument)
        self.finder = lister if rng.random() < 0.55 else finder
        self.lists = self.finder is lister

    def asked_for(self, draft: Draft) -> Draft:
        rng, call, request = self.rng, draft.calls[0], str(draft.turns[0].query)
        drawn = (self._entry() for _ in range(rng.choice((1, 2, 2, 3, 3, 4))))
        entries = list({entry[self.name_key]: entry for entry in drawn}.values())
        position = rng.randrange(len(entries))
        name, found = self._spoken(entries, position), entries[position][self.id_key]
        draft = replace(draft, source="records", tools=[*draft.tools, *filter(None, [self.finder])])
        draft.tempting = self.finder["name"] if self.finder and not self.in_system else ""

        def turn(words: str, value: str | int | None) -> Turn:
            lead = rf"(?i)(\b(the|my|our) )?(\b{self.noun} )?(\b(id|number|no\.) )?#?"
            stated = rf"{lead}(?<!\w){re.escape(str(call.arguments[self.key]))}\b"
            return Turn(
                re.sub(stated, lambda _: words, request), (Call(call.name, call.arguments | {self.key: value}),)
            )

        words = rng.choice((name, name, f"the {name} {self.noun}", f"{self.noun} {name}", f'"{name}"'))
        if self.in_system or not self.finder:
            heading = choose(rng, "(Known|Available|The user's|Current|Our) @:").replace("@", self.plural)
            if entries[1:] and rng.random() < 0.15:
                del entries[position]
                found = None
            if found is None and self.finder:
                draft.tools.pop()
            draft.system, draft.rules = f"{heading}\n{listings.as_text(rng, entries)}", ["id-in-system"]
            return replace(draft, turns=[turn(words, found)])
        if rng.random() < 0.12:
            return draft  # The id itself needs no looking up.
        arguments = dict.fromkeys(self.finder["parameters"]["properties"], name)
        look_up = (Call(self.finder["name"], arguments),)
        if not self.lists or rng.random() < 0.35:
            shown = entries if self.lists else entries[position : position + 1]
            result, last = listings.as_result(rng, shown, self.plural), replace(turn(words, found), query=None)
            if rng.random() < 0.1:
                others = [entry for entry in shown if entry is not entries[position]]
                result, last = others or rng.choice(([], "No matches", {"results": []})), Turn(None)
            turns = [Turn(turn(words, found).query, look_up, (result,)), last]
            return replace(draft, turns=turns, rules=["looked-up"])
        rule = "id-by-name"
        if entries[1:] and rng.random() < 0.35:
            ordinal = "last" if position == len(entries) - 1 and rng.random() < 0.5 else _ORDINALS[position]
            words, rule = f"the {ordinal} {rng.choice(('one', 'one', self.noun))}", "id-by-place"
        result = listings.as_result(rng, entries, self.plural)
        listed = Turn(choose(rng, _LISTS).replace("@", self.plural), look_up, (result,))
        return replace(draft, turns=[listed, turn(words, found)], rules=[rule])

    def _entry(self) -> listings.Entry:
        rng = self.rng
        if isinstance(self.example, int):
            number: str | int = rng.randrange(2, 10 ** rng.randint(2, 5))
        else:
            number = values.code(rng, self.shape) if self.shape else values.reshuffle(rng, self.example)
        pair = [(self.id_key, number), (self.name_key, self.draw_name(rng))]
        details = (values.fill(rng, choose(rng, detail)).split(": ", 1) for detail in self.details)
        return dict([*(pair if self.id_first else pair[::-1]), *details])

    def _spoken(self, entries: list[listings.Entry], position: int) -> str:
        """Return an entry's name, or a part of it that no other entry has."""
        name, roll = entries[position][self.name_key], self.rng.random()
        part = name.split()[0] if self.people else " ".join(name.split()[-2:])
        if (
            roll < 0.35
            and part[0].isalpha()
            and not part.startswith(("and ", "y ", "e "))
            and sum(part.lower() in entry[self.name_key].lower() for entry in entries) == 1
        ):
            name = part
        return str(name.lower() if self.rng.random() < 0.3 else name)
