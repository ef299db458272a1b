"""Which of the local model's decisions leave the machine. docs/authorisation.md gives the same as a table."""

from needle_core.types.calibration import Calibration
from needle_core.types.results import Decision


def goes_to_fallback(decision: Decision, thresholds: Calibration, *, can_ask: bool, unmatched: bool) -> bool:
    """`can_ask` says that someone is there to confirm calls, and `unmatched` is the `escalate_unmatched` option."""
    if decision.action == "execute" or decision.cause == "denied":
        return False
    if decision.action == "escalate":
        return True
    if decision.action == "confirm":
        is_in_doubt, is_guarded = decision.selection.outcome == "ask", decision.authorisation.outcome == "ask"
        return is_in_doubt and not can_ask and (unmatched or not is_guarded)
    is_unsure = (decision.confidence or 0) < thresholds.execute_from
    return unmatched or (decision.cause == "no_tool" and is_unsure)
