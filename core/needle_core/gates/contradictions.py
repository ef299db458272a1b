"""Calls whose values are all in the request, but which say something else: the opposite action, or a swap."""

from itertools import combinations

from needle_core.decoding.tools import Tool
from needle_core.gates.arguments import CheckedCall, Traced
from needle_core.gates.evidence import flag_subject, option, stated_booleans
from needle_core.gates.lexicon import is_a, opposites, stem, word_set
from needle_core.gates.passages import Passage
from needle_core.gates.polarity import is_polar, polar_words
from needle_core.gates.profiles import profile
from needle_core.gates.text import name_words


_PREPOSITIONS = {"origin": ("from",), "target": ("to", "into")}
_BETWEEN = word_set("the my a our of is $")


def check_polarity(checked: CheckedCall, calls: list[CheckedCall], request: Passage, live: set[int]) -> None:
    """The word that governs a call's values must not be the opposite of its tool, option or flag."""
    used = {index for other in calls for index in other.used}
    free = live - {index for other in calls for traced, indices in other.stated if traced.is_text for index in indices}
    anchors = {index for traced, indices in checked.stated if not traced.is_choice for index in indices} & live
    if not anchors:  # As in "bluetooth on", where the thing to switch is an option itself.
        anchors = {
            index for traced, indices in checked.stated for index in indices if not is_polar(request.words[index])
        } & live
    if not anchors and len(calls) > 1:  # Nothing ties this call to a clause, and the word may be another call's.
        free -= used | request.matching(sense for other in calls for sense in profile(other.tool).purpose)

    def overruling(agreeing: set[int], against: set[int]) -> str:
        index = _overruling(request, agreeing & live, against & free, anchors)
        return "" if index is None else request.word_at(index)

    about = profile(checked.tool)
    own = {sense for word in about.name for sense in word.senses}
    verbs = [word for word in about.name if not (about.only_reads or word.text.endswith(("ing", "ed", "s")))]
    for word in verbs:
        against = polar_words(request, opposites(word.senses) - own) - checked.used
        # "Remove the item that I added" does not ask to add.
        against = {index for index in against if not request.word_at(index).endswith(("ed", "ing"))}
        if said := overruling(polar_words(request, word.senses), against):
            checked.find("contradicted", f'The request says "{said}", the opposite of {checked.tool.name}.')
            break
    for traced in (traced for traced in checked.values if traced.is_choice):
        if isinstance(traced.value, bool):
            stated = stated_booleans(traced.slot, request) if len(flag_subject(traced.slot)) <= 1 else {}
            agreeing = {index for index in stated if stated[index] == traced.value}
            against = stated.keys() - agreeing
        else:
            agreeing = traced.support.indices if traced.support and traced.support.passage is request else set()
            opposed = polar_words(
                request, opposites(sense for word in name_words(traced.value) for sense in word.senses)
            )
            named = set() if agreeing else _other_options(traced, request) - used
            against = (opposed | named) - checked.used
        if said := overruling(agreeing, against):
            message = f'The request says "{said}", but {checked.tool.name}\'s {traced.slot.label} is {traced.value!r}.'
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


def check_tool(checked: CheckedCall, request: Passage, rivals: list[Tool], free: set[int]) -> None:
    """The verb of the call's clause must not be another tool's, when nothing in that clause is this tool's."""
    about = profile(checked.tool)
    for clause in request.clauses:
        verb = next((request.words[index] for index in clause if request.words[index].is_content), None)
        if verb is None or (checked.used.isdisjoint(clause) and len(request.clauses) > 1):
            continue
        if (
            is_a(verb.text, "generic")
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
                and not (
                    about.only_reads
                    and (
                        profile(rival).only_reads
                        or not checked.arguments.keys() >= set(rival.parameters.get("required", ()))
                    )
                )
            ):
                telling = {sense for word in about.name for sense in word.senses} - profile(rival).purpose
                if not request.matching(telling) & free:
                    checked.find(
                        "contradicted", f'"{verb.text}" asks for {rival.name} rather than {checked.tool.name}.'
                    )
                    return


def _is_shared(request: Passage) -> bool:
    return any(word.text in ("each", "both", "same", "square", "equal", "all", "cube") for word in request.words)


def _other_options(traced: Traced, request: Passage) -> set[int]:
    others = [other for other in traced.slot.options[:50] if isinstance(other, str) and other != traced.value]
    supports = filter(None, (option(other, traced.slot, request) for other in others))
    named = {index for support in supports for index in support.indices if support.is_exact}
    purpose = request.matching(sense for word in profile(traced.slot.tool).name for sense in word.senses)
    return {index for index in named - purpose if request.words[index].is_content}


def _overruling(request: Passage, agreeing: set[int], against: set[int], anchors: set[int]) -> int | None:
    """The opposing word in the anchors' clause or, if that clause has no verb, the last one before it."""
    if not anchors:
        return None if agreeing else min(against, default=None)
    verdicts = []
    for clause in {request.clause_of(index) for index in anchors} if against else ():
        has_verb = any(is_a(request.word_at(index), kind) for index in clause for kind in ("command", "generic"))
        governing = [
            index for index in agreeing | against if index in clause or (index < clause.start and not has_verb)
        ]
        if not agreeing.isdisjoint(clause) or (governing and max(governing) in agreeing):
            return None
        verdicts += sorted(governing)[-1:]
    return min(verdicts, default=None if agreeing or len(request.clauses) > 2 else min(against, default=None))


def _is_beside(value: Traced, role: Traced, other_role: Traced, request: Passage) -> bool:
    """Whether the word next to a value names one argument and not the other."""
    assert value.support
    ends = [_end(role), _end(other_role)]
    telling = {sense for word in role.slot.name if word.is_content for sense in word.senses}
    labels = request.matching(telling - {sense for word in other_role.slot.name for sense in word.senses})
    for place in value.support.places:
        before = next((index for index in range(place.start - 1, -1, -1) if request.word_at(index) not in _BETWEEN), -1)
        if ends[0] != ends[1] and request.word_at(before) in _PREPOSITIONS.get(ends[0], ()) and ends[1]:
            return True
        is_labelled = (
            before in labels
            and request.word_at(before - 1) != ""
            and request.clause_of(before) == request.clause_of(place.start)
            and not request.word_at(before - 1)[0].isdigit()
        )
        if not isinstance(value.value, str) and (
            is_labelled
            or (
                place.stop in labels
                and place.stop in request.clause_of(place.start)
                and request.word_at(place.stop + 1) not in ("of", "is")
                and not request.word_at(place.stop + 1)[:1].isdigit()
            )
        ):
            return True
    return False


def _end(traced: Traced) -> str:
    """Whether an argument is where something comes from or where it goes."""
    return next((end for end in _PREPOSITIONS for word in traced.slot.name if is_a(word.text, end)), "")
