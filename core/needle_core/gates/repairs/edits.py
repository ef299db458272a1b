"""How a repair changes a case."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from needle_core.gates.case import Case
from needle_core.gates.grounding.tracing import TracedCall, Value
from needle_core.types.conversation import Call
from needle_core.types.results import Repair
from needle_core.types.values import ABSENT, with_value


class Edit(NamedTuple):
    """What one call becomes. None drops it."""

    at: int
    change: Callable[[Call], Call | None]
    repair: Repair


Mender = Callable[[Case], Iterator[Edit]]


def repaired(case: Case, menders: tuple[Mender, ...]) -> tuple[Case, list[Repair]]:
    """Apply the repairs in turn, so that each sees what those before it left."""
    made = []
    for mender in menders:
        if edits := list(mender(case)):
            calls: list[Call | None] = [traced.call for traced in case.calls]
            for index, change, repair in edits:
                calls[index] = (call := calls[index]) and change(call)
                made.append(repair)
            case = case.with_calls(filter(None, calls))
    return case, made


def each_value(mend: Callable[[Case, TracedCall, Value], Any]) -> Mender:
    """Make a repair of a function that returns what a value should be: None to leave it, `ABSENT` to drop it."""

    def mender(case: Case) -> Iterator[Edit]:
        for index, call in enumerate(case.calls):
            for value in call.values:
                if (right := mend(case, call, value)) is not None and right != value.value:
                    yield value_edit(index, value, right)

    mender.__name__ = mend.__name__
    return mender


def value_edit(index: int, value: Value, right: Any) -> Edit:
    slot, is_dropped = value.slot, right is ABSENT
    kind = "dropped_argument" if is_dropped else "changed"
    repair = Repair(kind, slot.tool.name, slot.label, value.value, None if is_dropped else right)  # type: ignore[arg-type]
    return Edit(index, lambda call: Call(call.name, with_value(call.arguments, slot.path, right)), repair)


def call_dropped(index: int, call: Call) -> Edit:
    return Edit(index, lambda _: None, Repair("dropped_call", call.name, before=call.arguments))
