"""Whether a reading may be used."""

import math
from typing import Any

from needle_core.types.calibration import Calibration
from needle_core.types.errors import ExtractionError
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

# A reading's confidence is a probability for every model, so this serves any that has no threshold of its own.
EXTRACT_FROM = 0.5
MAX_REASONS = 5


def refusal(reading: Proposal, thresholds: Calibration | None = None) -> ExtractionError | None:
    """Return why a reading may not be used, or None if it may. `thresholds` are a router's, or else the model's."""
    calibration = thresholds or reading.calibration or Calibration()
    needed = EXTRACT_FROM if calibration.extract_from is None else calibration.extract_from
    reasons = [(finding.argument, finding.message) for finding in reading.findings]
    doubted = {(finding.argument or "").partition(".")[0] for finding in reading.findings}
    for name, confidence in reading.field_confidence.items():
        if confidence < needed and name not in doubted:
            shown = math.floor(100 * confidence) / 100  # Rounded down, so never up to the threshold.
            reasons.append((name, f"The confidence in {name}, {shown:.2f}, is below the {needed:.2f} needed."))
    if reading.calls and not reasons:
        return None
    messages = list(dict.fromkeys(message for _, message in reasons))[:MAX_REASONS]
    return ExtractionError(
        f"Could not extract {reading.tools[0].name}. {' '.join(messages) or 'The text holds none of its values.'}",
        reading.partial,
        list(dict.fromkeys(path for path, _ in reasons if path)),
        reading.confidence,
    )


def extracted_value(reading: Proposal, tool: Tool, thresholds: Calibration | None = None) -> Any:
    """Build the value that a reading holds, or say why it cannot be trusted."""
    from needle_core.tools.signatures import invoke

    if error := refusal(reading, thresholds):
        raise error
    arguments = reading.calls[0].arguments
    try:
        return invoke(tool.function, arguments) if isinstance(tool.function, type) else arguments
    except ValueError as error:
        refused = [".".join(map(str, each["loc"])) for each in getattr(error, "errors", list)()]
        message = f"Could not extract {tool.name}. {error}"
        raise ExtractionError(message, arguments, list(filter(None, refused)), reading.confidence) from error
