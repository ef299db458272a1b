"""What the model proposes, and what the router decides about it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from needle_core.types.calibration import Calibration, Taught
from needle_core.types.conversation import Call, Conversation
from needle_core.types.errors import InputError
from needle_core.types.tool import Tool

FORMAT = 1

Result = TypeVar("Result", "Proposal", "Decision")
Action = Literal["execute", "confirm", "escalate", "refuse"]
Source = Literal["request", "history", "system", "result", "result_prose", "default"]
Kind = Literal[
    "invalid",  # The call breaks its schema.
    "truncated",  # The answer ran out of tokens.
    "missing",  # The user gave no value for a required argument.
    "invented",  # Nothing in the conversation supports a value.
    "out_of_range",  # The stated value is outside the bounds or the enum.
    "contradicted",  # The request says otherwise: the opposite action, or swapped values.
    "ambiguous",  # A date or number can be read in two ways.
    "negated",
    "retracted",
    "quoted",
    "conditional",
    "foreign",  # The request negates something in another language than English.
    "unserved",  # A stated value or a second request was left out.
    "carried_over",  # A value comes from an unrelated earlier turn.
    "untrusted",  # A value appears only in the prose of a tool result.
    "repeated",  # The call has already finished.
    "unexplained",  # The request has words that the calls do not account for.
    "inferred",  # A value may follow from the request's words, but is not among them.
    "unseen",  # Part of the input fell outside the model's attention window.
]
Cause = (
    Kind | Literal["confident", "unsure", "no_tool", "finished", "policy", "denied", "approved", "rejected", "failed"]
)


@dataclass(frozen=True)
class Evidence:
    """Where one value of a call came from. `start` and `end` index the text of its source."""

    call: int
    argument: str  # A path such as "items.0.name".
    source: Source
    text: str = ""
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class Finding:
    """A reason to doubt a proposal."""

    kind: Kind
    message: str
    tool: str | None = None
    argument: str | None = None


@dataclass(frozen=True)
class Repair:
    """A change that code made to the model's answer."""

    kind: Literal["changed", "dropped_argument", "dropped_call", "changed_tool"]
    tool: str
    argument: str | None = None
    before: Any = None
    after: Any = None

    def __str__(self) -> str:
        return {
            "changed": f"Changed {self.tool}'s {self.argument} from {self.before!r:.80} to {self.after!r:.80}.",
            "dropped_argument": f"Dropped {self.tool}'s {self.argument}: nothing supports {self.before!r:.80}.",
            "dropped_call": f"Dropped a call to {self.tool} that the request does not ask for.",
            "changed_tool": f"Changed {self.tool} to {self.after}.",
        }[self.kind]


@dataclass(frozen=True)
class Proposal:
    """Repaired, schema-valid calls and all that is known about them. Nothing has been authorised yet."""

    calls: list[Call]
    confidence: float | None = None
    reasoning: str = ""
    findings: list[Finding] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list, repr=False)
    repairs: list[Repair] = field(default_factory=list)
    ended: str = "calls"
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    dropped_turns: int = 0
    shortlist: list[str] = field(default_factory=list, repr=False)
    signals: dict[str, float] = field(default_factory=dict, repr=False)  # What the confidence is computed from.
    digest: str = field(default="", repr=False)
    calibration: Calibration | None = field(default=None, repr=False, compare=False)
    tools: tuple[Tool, ...] = field(default=(), repr=False, compare=False)
    conversation: Conversation = field(default=Conversation(None), repr=False)
    # Of an extraction: each field's confidence, and the values that were read even if they make no valid call.
    field_confidence: dict[str, float] = field(default_factory=dict, repr=False)
    partial: dict[str, Any] = field(default_factory=dict, repr=False)
    from_fallback: bool = field(default=False, repr=False)  # Such calls skip the selection gate.

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the tools and the conversation."""
        return _plain(self, leave_out=("tools", "conversation"))

    @classmethod
    def from_dict(cls, data: dict[str, Any], tools: tuple[Tool, ...], conversation: Conversation) -> Proposal:
        parts: dict[str, Callable[..., Any]] = {
            "calls": Call,
            "findings": Finding,
            "evidence": Evidence,
            "repairs": Repair,
            "calibration": _calibration,
        }
        return _rebuilt(cls, data, parts, tools=tools, conversation=conversation)


@dataclass(frozen=True)
class Verdict:
    """One gate's answer."""

    outcome: Literal["pass", "ask", "fail", "skipped"]
    reason: str


@dataclass(frozen=True)
class Decision:
    """`calls` may run if the action is `execute`, await approval if it is `confirm`, and are otherwise empty."""

    action: Action
    calls: list[Call]
    reason: str
    cause: Cause
    form: Verdict
    selection: Verdict
    authorisation: Verdict
    confidence: float | None = None
    findings: list[Finding] = field(default_factory=list)
    model: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, for message metadata and checkpoints."""
        return _plain(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Decision:
        gates = dict.fromkeys(("form", "selection", "authorisation"), Verdict)
        return _rebuilt(cls, data, {"calls": Call, "findings": Finding, **gates})


def _calibration(taught: dict[str, Any], **fields: Any) -> Calibration:
    return Calibration(**fields, taught=Taught(**taught))


def _plain(result: Proposal | Decision, leave_out: tuple[str, ...] = ()) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        is_record = hasattr(value, "__dataclass_fields__")
        return {name: plain(part) for name, part in vars(value).items()} if is_record else value

    fields = {name: plain(value) for name, value in vars(result).items() if name not in leave_out}
    return {"format": FORMAT, **fields, "calls": deepcopy(fields["calls"])}


def _rebuilt(cls: type[Result], data: dict[str, Any], parts: Mapping[str, Callable[..., Any]], **given: Any) -> Result:
    try:
        fields = deepcopy(data)
        if fields.pop("format") != FORMAT:
            raise ValueError(f"format {data['format']!r} is unknown")
        for name, part in parts.items():
            value = fields[name]
            fields[name] = [part(**item) for item in value] if isinstance(value, list) else value and part(**value)
        return cls(**fields, **given)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"This is not a stored {cls.__name__.lower()}: {error!r}") from error
