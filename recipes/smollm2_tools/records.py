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
from recipes.smollm2_tools.listings import Entry
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.rewording import mention, words_of
from recipes.smollm2_tools.signatures import Schema, tool

_PEOPLE = "user|customer|employee|contact|patient|member|candidate|student|driver|agent|guest|assignee|lead|client"
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_ID_SHAPES = ("?0#??#?##", "~~~_#~#~##", "##", "####", "??-###", "#~##~#~#-~#~#", "#########")
_LISTS = "(list|show|show me|what are|pull up|get|give me) (my|the|all|our|all the) @"
_DETAILS = ("status: (open|active|paused|closed|new)", "owner: {first}", "city: {city}", "count: (2|7|13|40|118)")


def drafts(rng: Random, dialogues: Dialogues, today: date) -> Iterator[Draft]:
    kind = rng.choice(("business", "business", "devices", "servers"))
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
        self.name_kind = "person" if self.people else rng.choice(("slug", "headline", "company", "title"))
        self.finder = self._finder() if rng.random() < 0.7 else None  # Without one, the system text lists them.

    def _finder(self) -> Schema:
        rng = self.rng
        if rng.random() < 0.55:
            job = choose(rng, "(List all|List the|Get the available|Return all) @(| with their IDs|, with their names)")
            return tool(choose(rng, "(list|list|get_all)_") + self.plural, job.replace("@", self.plural))
        job = choose(rng, "(Find|Look up|Search for) a @ by name(| and return its ID|. Returns matching records)")
        argument = choose(rng, "(name|query): str(| # Name to look for)")
        return tool(choose(rng, "(find|search|lookup)_") + self.noun, job.replace("@", self.noun), argument)

    def asked_for(self, draft: Draft) -> Draft:
        """Rewrite a request that states an id into one that names the thing."""
        rng = self.rng
        drawn = (self._entry() for _ in range(rng.choice((1, 2, 2, 3, 3, 4))))
        entries = list({entry[self.name_key]: entry for entry in drawn}.values())
        wanted, draft = rng.choice(entries), replace(draft, source="records")
        if not self.finder:
            return self._from_system_text(draft, entries, wanted)
        draft = replace(draft, tools=[*draft.tools, self.finder], tempting=self.finder["name"])
        if rng.random() < 0.12:
            return draft  # The id itself needs no looking up.
        if self.finder["parameters"]["properties"] or rng.random() < 0.35:
            return self._looked_up(draft, entries, wanted, self.finder)
        return self._from_earlier_list(draft, entries, wanted)

    def _from_system_text(self, draft: Draft, entries: list[Entry], wanted: Entry) -> Draft:
        rng, name, found = self.rng, self._spoken(entries, wanted), wanted[self.id_key]
        if entries[1:] and rng.random() < 0.15:
            entries, found = [entry for entry in entries if entry is not wanted], None
        heading = choose(rng, "(Known|Available|The user's|Current|Our) @:").replace("@", self.plural)
        turn, system = self._naming(draft, self._phrase(name), found), f"{heading}\n{listings.as_text(rng, entries)}"
        return replace(draft, turns=[turn], system=system, rules=["id-in-system"])

    def _looked_up(self, draft: Draft, entries: list[Entry], wanted: Entry, finder: Schema) -> Draft:
        rng, name = self.rng, self._spoken(entries, wanted)
        turn = self._naming(draft, self._phrase(name), wanted[self.id_key])
        look_up = Call(finder["name"], dict.fromkeys(finder["parameters"]["properties"], name))
        shown = [wanted] if look_up.arguments else entries
        result, calls = listings.as_result(rng, shown, self.plural), turn.calls
        if rng.random() < 0.1:
            others = [entry for entry in shown if entry is not wanted]
            result, calls = others or rng.choice(([], "No matches", {"results": []})), ()
        return replace(draft, turns=[Turn(turn.query, (look_up,), (result,)), Turn(None, calls)], rules=["looked-up"])

    def _from_earlier_list(self, draft: Draft, entries: list[Entry], wanted: Entry) -> Draft:
        rng, words, rule = self.rng, self._phrase(self._spoken(entries, wanted)), "id-by-name"
        if entries[1:] and rng.random() < 0.35:
            ordinal = "last" if wanted is entries[-1] and rng.random() < 0.5 else _ORDINALS[entries.index(wanted)]
            words, rule = f"the {ordinal} {rng.choice(('one', 'one', self.noun))}", "id-by-place"
        result = listings.as_result(rng, entries, self.plural)
        listed = Turn(choose(rng, _LISTS).replace("@", self.plural), (Call(draft.tempting),), (result,))
        return replace(draft, turns=[listed, self._naming(draft, words, wanted[self.id_key])], rules=[rule])

    def _naming(self, draft: Draft, words: str, found: str | int | None) -> Turn:
        """Return the draft's request with `words` where its id stood, and its call with the id found."""
        call = draft.calls[0]
        lead = rf"(?i)(\b(the|my|our) )?(\b{self.noun} )?(\b(id|number|no\.) )?#?"
        stated = rf"{lead}(?<!\w){re.escape(str(call.arguments[self.key]))}\b"
        request = re.sub(stated, lambda _: words, str(draft.turns[0].query))
        return Turn(request, (Call(call.name, call.arguments | {self.key: found}),))

    def _phrase(self, name: str) -> str:
        return self.rng.choice((name, name, f"the {name} {self.noun}", f"{self.noun} {name}", f'"{name}"'))

    def _entry(self) -> Entry:
        rng = self.rng
        if isinstance(self.example, int):
            number: str | int = rng.randrange(2, 10 ** rng.randint(2, 5))
        else:
            number = values.code(rng, self.shape) if self.shape else values.reshuffle(rng, self.example)
        pair = [(self.id_key, number), (self.name_key, texts.TEXTS[self.name_kind](rng))]
        details = (values.fill(rng, choose(rng, detail)).split(": ", 1) for detail in self.details)
        return dict([*(pair if self.id_first else pair[::-1]), *details])

    def _spoken(self, entries: list[Entry], wanted: Entry) -> str:
        """Return an entry's name, or a part of it that no other entry has."""
        name, roll = wanted[self.name_key], self.rng.random()
        part = name.split()[0] if self.people else " ".join(name.split()[-2:])
        if (
            roll < 0.35
            and part[0].isalpha()
            and not part.startswith(("and ", "y ", "e "))
            and sum(part.lower() in entry[self.name_key].lower() for entry in entries) == 1
        ):
            name = part
        return str(name.lower() if self.rng.random() < 0.3 else name)
