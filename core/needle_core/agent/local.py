"""The local model's part in a step: proposing calls, reading a schema, choosing among alternatives."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from needle_core.agent.needle import Needle
from needle_core.decoding.shortlist import catalogue_for
from needle_core.text.system_text import with_date_fact
from needle_core.types.conversation import Call, Conversation
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

# The cosine of unrelated text is below about this. A wrong handoff costs only time, so the bar is low.
RELATED = 0.15


class ProposalCache(Protocol):
    """Holds proposals only. Decisions are made afresh, so that an approval is never replayed."""

    def lookup(self, prompt: str, model: str) -> str | None: ...

    def update(self, prompt: str, model: str, proposal: str) -> None: ...


@dataclass(frozen=True)
class Local:
    """A model's settings. It is cheap to make one for each request, since weights are shared in the process."""

    model: Any = None
    depth: int | None = None
    threads: int | None = None
    device: str = "cpu"
    cache: ProposalCache | None = None

    def needle(self, system: str = "") -> Needle:
        return Needle((), self.model, system, self.depth, self.threads, self.device)

    @property
    def name(self) -> str:
        return self.needle().model.name

    def propose(self, conversation: Conversation, tools: Sequence[Tool], **options: Any) -> Proposal:
        return self._cached(conversation, tools, options, lambda: self.needle().propose(conversation, tools, **options))

    def read(self, text: str, system: str, schema: Tool, **options: Any) -> Proposal:
        conversation = Conversation(text, system=system)
        key = {"read": True, **options}
        return self._cached(conversation, [schema], key, lambda: self.needle(system).read(text, schema, **options))

    def choose(
        self, request: str, choices: Sequence[tuple[str | None, str]], forced: bool, rivals: tuple[Tool, ...] = ()
    ) -> tuple[int | None, Proposal]:
        """Return the index of the name and description that fit a request, unless none does or a rival fits better."""
        conversation, offered = Conversation(request), _as_tools(choices)
        if self.needle().model.family.consults_encoder:
            # Its encoder matches topics far better than its decoder, which looks for a tool that takes the values.
            (ranking,) = catalogue_for(offered + rivals, "minilm", self.threads, self.device).rank([conversation], 1)
            best = ranking.tools[0]
            fits = best in offered and (forced or ranking.scores[best.name] >= RELATED)
            proposal = Proposal([Call(best.name)] if fits else [], model=self.name)
        else:
            proposal = self.propose(conversation, offered, tool_choice="any" if forced else "auto", parallel=False)
        names = [tool.name for tool in offered]
        return (names.index(proposal.calls[0].name) if proposal.calls else None), proposal

    def _cached(
        self,
        conversation: Conversation,
        tools: Sequence[Tool],
        options: Mapping[str, Any],
        compute: Callable[[], Proposal],
    ) -> Proposal:
        if self.cache is None:
            return compute()
        # With the date in the key, yesterday's "tomorrow" is not reused.
        dated = Conversation(conversation.request, conversation.history, with_date_fact(conversation.system))
        model = json.dumps([self.needle().model.digest, [tool.key for tool in tools], sorted(options.items())])
        if stored := self.cache.lookup(repr(dated), model):
            return Proposal.from_dict(json.loads(stored), tuple(tools), dated)
        proposal = compute()
        self.cache.update(repr(dated), model, json.dumps(proposal.to_dict()))
        return proposal


def _as_tools(choices: Sequence[tuple[str | None, str]]) -> tuple[Tool, ...]:
    tools: dict[str, Tool] = {}
    for index, (name, description) in enumerate(choices):
        label = re.sub(r"\W+", "_", name or " ".join(description.split()[:4])).strip("_") or "choice"
        while label in tools:
            label = f"{label}_{index}"
        tools[label] = Tool(label, description)
    return tuple(tools.values())
