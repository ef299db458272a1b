"""Calls to the wrong one of two tools, and calls that should not be there."""

import re
from collections.abc import Iterator

from needle_core.gates.case import Case
from needle_core.gates.meanings import meaning
from needle_core.gates.opposites import against_tool
from needle_core.gates.repairs.edits import Edit, call_dropped
from needle_core.gates.scope import scope_of
from needle_core.gates.slots import slot_at
from needle_core.text.lexicon import stem
from needle_core.types.conversation import Call
from needle_core.types.results import Repair

_REPETITION = re.compile(r"(?i)\b(?:twice|thrice|times|both|each|again|another|two|three|four|five|[2-9])\b")


def follow_verb(case: Case) -> Iterator[Edit]:
    """ "Unlock" asks for `unlock_door`, when that differs from `lock_door` in nothing else."""
    for index, call in enumerate(case.calls):
        if (word := against_tool(case, call)) is None:
            continue
        own, said = {stem(each.text) for each in call.meaning.name}, case.request.words[word].senses
        twins = [
            rival.name
            for rival in case.tools.values()
            if slot_at(rival).keys == slot_at(call.tool).keys and len(meaning(rival).name) == len(own)
            if [not said.isdisjoint(each.senses) for each in meaning(rival).name if stem(each.text) not in own]
            == [True]
        ]
        if len(twins) == 1:
            repair = Repair("changed_tool", call.tool.name, after=twins[0])
            yield Edit(index, lambda old, name=twins[0]: Call(name, old.arguments), repair)  # type: ignore[misc]


def drop_repeats(case: Case) -> Iterator[Edit]:
    """Drop a call that has finished, or is listed twice without being asked for twice."""
    calls, finished = [each.call for each in case.calls], [each.call for each in case.finished]
    is_deliberate = len(calls) > 1 and any(each.start not in case.held for each in case.request.places(_REPETITION))
    for index, call in enumerate(calls) if not all(call in finished for call in calls) else ():
        if call in finished or (call in calls[:index] and not is_deliberate):
            yield call_dropped(index, call)


def drop_ruled_out(case: Case) -> Iterator[Edit]:
    """Drop a call that the request negates or takes back, if it plainly asks for another instead."""
    objections = [scope_of(case).objection(call) for call in case.calls] if len(case.calls) > 1 else []
    wanted = {call.tool.name for call, objection in zip(case.calls, objections, strict=False) if not objection}
    for index, (call, objection) in enumerate(zip(case.calls, objections, strict=False)):
        kinds = ("negated", "retracted") if call.tool.name in wanted else ("negated",)
        if wanted and objection and objection.kind in kinds:
            yield call_dropped(index, call.call)
