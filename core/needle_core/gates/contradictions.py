"""Calls whose values are all in the request, but which say something else: the opposite action, or a swap."""

from itertools import combinations

from needle_core.decoding.tools import Tool
from needle_core.gates.arguments import CheckedCall, Traced
from needle_core.gates.evidence import option, stated_booleans
from needle_core.gates.lexicon import is_a, opposites, stem
from needle_core.gates.passages import Passage
from needle_core.gates.polarity import polar_words
from needle_core.gates.profiles import profile
from needle_core.gates.text import name_words


def check_polarity(checked: CheckedCall, request: Passage, live: set[int], used: set[int]) -> None:
    """The word nearest to a call's values must not be the opposite of its tool, option or flag."""
    names = {index for traced, indices in checked.stated if _is_name(traced) for index in indices}
    anchors = {index for traced, indices in checked.stated if not _is_choice(traced) for index in indices} & live
    free = live - names
    about = profile(checked.tool)
    own = {sense for word in about.name for sense in word.senses}
    for word in about.name if not about.only_reads else ():
        against = polar_words(request, opposites(word.senses) - own) & free - checked.used
        # "Remove the item that I added" does not ask to add.
        against = {index for index in against if not request.word_at(index).endswith(("ed", "ing"))}
        if (index := _overruling(request, polar_words(request, word.senses) & free, against, anchors)) is not None:
            checked.find(
                "contradicted", f'The request says "{request.word_at(index)}", the opposite of {checked.tool.name}.'
            )
            break
    for traced in checked.values:
        if not _is_choice(traced):
            continue
        if isinstance(traced.value, bool):
            stated = stated_booleans(traced.slot, request)
            agreeing = {index for index in stated if stated[index] == traced.value}
            against = (stated.keys() - agreeing) & free
        else:
            agreeing = traced.support.indices if traced.support and traced.support.passage is request else set()
            against = _other_options(traced, request) & free - agreeing - checked.used
            against = against - used if agreeing else against
        if (index := _overruling(request, agreeing & live, against, anchors)) is not None:
            message = f'The request says "{request.word_at(index)}", but {checked.tool.name}\'s {traced.slot.label} is {traced.value!r}.'
            checked.find("contradicted", message, traced.slot)


def check_roles(checked: CheckedCall, request: Passage) -> None:
    """Two values must not each stand beside the other's name, as in "from B to A" or "2 adults, 3 children"."""
    stated = [(traced, indices) for traced, indices in checked.stated if not isinstance(traced.value, bool)]
    for (first, first_words), (second, second_words) in combinations(stated[:20], 2):
        if (
            first.slot.name == second.slot.name
            or first.slot.types != second.slot.types
            or first.slot.path[:-1] != second.slot.path[:-1]
        ):
            continue
        labels = f"{checked.tool.name}'s {first.slot.label} and {second.slot.label}"
        if first.value == second.value:
            if len(first.support.places) == 1 and first_words == second_words and not _is_shared(request):  # type: ignore[union-attr]
                checked.find(
                    "invented", f"The request gives {first.value!r} once, but it fills both {labels}.", second.slot
                )
        elif not (_is_beside(first, first, second, request) or _is_beside(second, second, first, request)) and (
            _is_beside(first, second, first, request) or _is_beside(second, first, second, request)
        ):
            checked.find("contradicted", f"The values of {labels} seem to be swapped.", first.slot)


def check_pairing(calls: list[CheckedCall], request: Passage) -> None:
    """Two calls must not cross their values, as they would for "20 in the loft and 22 in the den"."""
    for first, second in combinations(calls[:12], 2):
        if first.used == second.used:
            continue
        own = [
            {
                min(indices)
                for traced, indices in one.stated
                if len(traced.support.places) == 1 and not indices & other.used
            }
            for one, other in ((first, second), (second, first))
        ]  # type: ignore[union-attr]
        clauses = [
            {number for number, clause in enumerate(request.clauses) if not starts.isdisjoint(clause)} for starts in own
        ]
        if len(clauses[0]) == 2 and clauses[0] == clauses[1] and "respectively" not in request.text:
            second.find("contradicted", f"The values of {first.tool.name} and {second.tool.name} seem to be mixed up.")


def name_match(tool: Tool, request: Passage, free: set[int]) -> float:
    """The share of a tool's name that the request uses."""
    name = profile(tool).name
    return sum(not polar_words(request, word.senses).isdisjoint(free) for word in name) / len(name) if name else 0.0


def check_tool(checked: CheckedCall, request: Passage, rivals: list[Tool], free: set[int]) -> None:
    """The verb of the call's clause must not be another tool's, when nothing in that clause is this tool's."""
    about = profile(checked.tool)
    for clause in request.clauses:
        verb = next((request.words[index] for index in clause if request.words[index].is_content), None)
        if verb is None or (checked.used.isdisjoint(clause) and len(request.clauses) > 1):
            continue
        if (
            is_a("generic", verb.text)
            or verb.senses & about.vocabulary
            or request.place(verb.start, verb.end).start not in free
        ):
            return
        for rival in rivals:
            name = profile(rival).name
            if (
                name
                and stem(name[0].text) == stem(verb.text)
                and name[0] == name_words(rival.name)[0]
                and not (about.only_reads and profile(rival).only_reads)
            ):
                telling = {sense for word in about.name for sense in word.senses} - profile(rival).purpose
                if not request.matching(telling) & free:
                    checked.find(
                        "contradicted", f'"{verb.text}" asks for {rival.name} rather than {checked.tool.name}.'
                    )
                    return


def _is_choice(traced: Traced) -> bool:
    return isinstance(traced.value, bool) or (isinstance(traced.value, str) and traced.value in traced.slot.options)


def _is_name(traced: Traced) -> bool:
    return isinstance(traced.value, str) and not traced.slot.options


def _is_shared(request: Passage) -> bool:
    return any(word.text in ("each", "both", "same", "square", "equal", "all", "cube") for word in request.words)


def _other_options(traced: Traced, request: Passage) -> set[int]:
    others = [other for other in traced.slot.options[:50] if isinstance(other, str) and other != traced.value]
    supports = [option(other, traced.slot, request) for other in others]
    opposed = polar_words(request, opposites(sense for word in name_words(traced.value) for sense in word.senses))
    named = {
        index for support in supports if support for index in support.indices if support.is_exact or index in opposed
    }
    purpose = request.matching(sense for word in profile(traced.slot.tool).name for sense in word.senses)
    return {index for index in named - purpose if request.words[index].is_content}


def _overruling(request: Passage, agreeing: set[int], against: set[int], anchors: set[int]) -> int | None:
    """The opposing word that governs the anchors: one in their clause, or the last one before it."""
    if not against or not agreeing:
        return min(against, default=None)
    verdicts = []
    for clause in (clause for clause in request.clauses if not anchors.isdisjoint(clause)):
        earlier = [index for index in agreeing | against if index < clause.stop]
        if not agreeing.isdisjoint(clause) or not earlier or max(earlier) in agreeing:
            return None
        verdicts.append(max(earlier))
    return min(verdicts, default=None)


def _is_beside(value: Traced, role: Traced, other_role: Traced, request: Passage) -> bool:
    """Whether the words next to a value name one argument and not the other."""
    telling = {sense for word in role.slot.name if word.is_content for sense in word.senses}
    telling -= {sense for word in other_role.slot.name for sense in word.senses}
    ends = [
        [side for side in ("origin", "target") if any(is_a(side, word.text) for word in traced.slot.name)]
        for traced in (role, other_role)
    ]
    assert value.support
    for place in value.support.places:
        before = [
            index
            for index in range(max(place.start - 3, 0), place.start)
            if request.word_at(index) not in ("the", "my", "a", "our", "of", "is", "$")
        ]
        if before and ends[0] != ends[1] and any(is_a(side, request.word_at(before[-1])) for side in ends[0]):
            return True
        after = [] if isinstance(value.value, str) else [place.stop, place[-1]]
        if not request.matching(telling).isdisjoint(before[-1:] + after):
            return True
    return False
