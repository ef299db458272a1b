"""Calls that do the opposite of what the request says: the other tool of a pair, or the other option."""

from collections.abc import Iterator

from needle_core.gates.case import Case, finding
from needle_core.gates.grounding.options import named_choices, polar_words
from needle_core.gates.grounding.tracing import TracedCall, Value
from needle_core.gates.scope import scope_of
from needle_core.text.lexicon import opposites
from needle_core.text.words import name_words, senses_of
from needle_core.types.results import Finding


def check_opposites(case: Case) -> Iterator[Finding]:
    for call in case.calls:
        if (word := against_tool(case, call)) is not None:
            message = f'The request says "{case.request.word_at(word)}", the opposite of {call.tool.name}.'
            yield Finding("contradicted", message, call.tool.name)
        for value in call.values:
            if (
                word := against_choice(case, call, value) if value.is_choice else _against_name(case, value)
            ) is not None:
                message = f'The request says "{case.request.word_at(word)}", but {value.slot} is {value.value!r}.'
                yield finding("contradicted", message, value.slot)


def check_deeds(case: Case) -> Iterator[Finding]:
    """A call that undoes something, or does harm beside another call, must be asked for in a word of its own."""
    request, scope = case.request, scope_of(case)
    is_one_of_several = len({call.tool.name for call in case.calls}) > 1
    is_implied = case.sources.said or any(map(scope.is_unwanted, scope.stretches))
    for call in case.calls:
        if (
            "undoing" in call.meaning.classes
            and call.unfilled
            and not call.call.arguments
            and request.has(scope.live, "pronoun")
        ):
            yield Finding("unexplained", f"Nothing says what {call.tool.name} is to act on.", call.tool.name)
        classes = ("undoing", "risky") if is_one_of_several else ("undoing",)
        deeds = [word for word in call.meaning.name[:1] if word.is_a(*classes)]
        taught = case.tracer.taught.words.get(call.tool.name, ())
        is_an_option = any(value.is_choice and request.has(value.indices, "acting") for value in call.stated)
        if (
            deeds
            and call.meaning.acts
            and not (is_an_option or is_implied)
            and not request.matching({*deeds[0].senses, *taught}) - scope.in_values
        ):
            yield Finding("unexplained", f'Nothing in the request says "{deeds[0].text}".', call.tool.name)


def check_twins(case: Case) -> Iterator[Finding]:
    """Between `read_text_file` and `read_media_file`, a word must decide, or else the shortlist must agree."""
    for call in case.calls:
        own, ranked = name_words(call.tool.name), list(case.answer.tool_scores)
        for rival in ranked[: ranked.index(call.tool.name)] if call.tool.name in ranked else ():
            other = name_words(rival)
            differing = [word for word, twin in zip(own, other, strict=False) if word.text != twin.text]
            is_twin = len(own) == len(other) > 2 and len(differing) == 1 and differing[0] in own[1:-1]
            if is_twin and not (differing[0].is_a("fetching") or case.request.matching(differing[0].senses)):
                yield Finding("ambiguous", f"The request may be for {rival}.", call.tool.name)


def against_tool(case: Case, call: TracedCall) -> int | None:
    """The word that asks for the opposite action. "The item that I added" asks for none."""
    request, own = case.request, senses_of(call.meaning.name)
    verbs = [word for word in name_words(call.tool.name) if not (word.is_participle or word.text.endswith("s"))]
    senses = frozenset(sense for word in verbs for sense in word.senses)
    against = polar_words(request, opposites(senses) - own) - call.held
    against = {index for index in against if not request.words[index].is_participle}
    if call.meaning.looks_up or not against:
        return None
    agreeing = polar_words(request, senses & opposites(sense for at in against for sense in request.words[at].senses))
    return _overruling(case, call, agreeing, against)


def against_choice(case: Case, call: TracedCall, value: Value) -> int | None:
    """The word for the other value of a flag, for an option's opposite, or for another option when it has none."""
    request = case.request
    is_flag = isinstance(value.value, bool)
    others = [each for choice, each in named_choices(value.slot, request).items() if choice != value.value]
    against = {at for each in others if is_flag or (each.is_exact and not value.places) for at in each.indices}
    if not is_flag:
        against = against - case.held | polar_words(request, opposites(senses_of(name_words(value.value)))) - call.held
    return _overruling(case, call, value.indices, against) if against else None


def _against_name(case: Case, value: Value) -> int | None:
    """ "Above 40" is no value for `below_celsius`."""
    senses = senses_of(value.slot.name)
    leads = {place.start - 1 for place in value.places}
    against = case.request.matching(opposites(senses) - senses)
    return min(leads) if leads and leads <= against and not value.is_text else None


def _overruling(case: Case, call: TracedCall, agreeing: set[int], against: set[int]) -> int | None:
    """The opposing word in the clause of what a call acts on or, if that clause has no verb, the last before it."""
    request, scope = case.request, scope_of(case)
    free = scope.live - scope.in_values - scope.harmless
    agreeing, against = agreeing & free, against & free
    objects = {at for value in call.stated if not value.is_choice for at in value.indices} or call.held - agreeing
    found = []
    for clause in {request.clause_of(index) for index in objects & scope.live}:
        start = clause.start if request.has(clause, "acting", "light_verb") else 0
        governing = [index for index in agreeing | against if start <= index < clause.stop]
        if not agreeing.isdisjoint(clause) or max(governing, default=None) in agreeing:
            return None
        found += sorted(governing)[-1:]
    is_alone = len(case.serving) == 1 and not agreeing and (not objects or len(request.clauses) <= 2)
    return min(found or (against if is_alone else ()), default=None)
