"""Choosing among alternatives by their names and descriptions: agents, query engines, tools."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from needle_core.decoding.shortlist import catalogue_for
from needle_core.pipeline.pipeline import CallOptions, Pipeline
from needle_core.types.conversation import Conversation
from needle_core.types.tool import Tool

# The cosine of unrelated text is below about this.
RELATED = 0.15
MAX_SET_ASIDE = 4

# Wording that names what a request is not about. A "not" inside a clause, as in "my train is not running", does not.
_SET_ASIDE = re.compile(
    r"(?i)(?:\b(?:anything but|except|other than|rather than|instead of)|(?:^|[,;.]|\b(?:but|and))\s*not) ([^,;.?!]+)"
)

Alternative = tuple[str | None, str]  # A name, if it has one, and a description.


class Choice(NamedTuple):
    position: int
    score: float | None
    reason: str


def choose(
    pipeline: Pipeline, request: str, alternatives: Sequence[Alternative], count: int = 1, forced: bool = False
) -> list[Choice]:
    """Return up to `count` alternatives that fit a request, best first. If `forced`, one is chosen in any case."""
    offered = as_bare_tools(alternatives)
    if pipeline.model.family.consults_encoder:
        # Its encoder matches topics far better than its decoder, which looks for a tool that takes the values.
        ranked = _without_set_aside(pipeline, request, offered)
        return [each for each in ranked[:count] if (each.score or 0) >= RELATED or (forced and each is ranked[0])]
    options: CallOptions = {"tool_choice": "any" if forced else "auto", "parallel": count > 1}
    proposal, names = pipeline.propose(Conversation(request), offered, **options), [tool.name for tool in offered]
    chosen = list(dict.fromkeys(call.name for call in proposal.calls))[:count]
    reason = proposal.reasoning or f"{proposal.model} chose it."
    return [Choice(names.index(name), proposal.confidence, reason) for name in chosen]


def choose_agent(
    pipeline: Pipeline, request: str, agents: Sequence[tuple[str, str]], forced: bool, rivals: tuple[Tool, ...]
) -> str | None:
    """Return the name of the agent that fits a request, unless none does or one of the rival tools fits better."""
    own = [(tool.name, tool.description) for tool in rivals if pipeline.model.family.consults_encoder]
    chosen = choose(pipeline, request, [*agents, *own], forced=forced)
    return next((agents[choice.position][0] for choice in chosen if choice.position < len(agents)), None)


def shortlist(pipeline: Pipeline, request: str, tools: Sequence[tuple[str, str]]) -> list[str]:
    """Name the tools that a request may need, best first. One that is about none, such as "yes", may need any."""
    ranked = by_topic(pipeline, request, as_bare_tools(tools))
    related = [choice for choice in ranked if (choice.score or 0) >= RELATED][: pipeline.model.family.shortlist]
    return [tools[choice.position][0] for choice in related or ranked]


def by_topic(pipeline: Pipeline, request: str, tools: tuple[Tool, ...]) -> list[Choice]:
    """Return every tool, best first, scored by its cosine with the request or with the closest of its clauses."""
    catalogue = catalogue_for(tools, "minilm", pipeline.threads, pipeline.device)
    (ranking,) = catalogue.rank([Conversation(request)], len(tools))
    choices = (
        Choice(position, ranking.scores[tool.name], f"The request is about: {tool.description or tool.name}")
        for position, tool in enumerate(tools)
    )
    return sorted(choices, key=lambda choice: -(choice.score or 0))


def _without_set_aside(pipeline: Pipeline, request: str, tools: tuple[Tool, ...]) -> list[Choice]:
    """Rank by what is wanted. To an encoder, "football, not trains" is about trains too."""
    ranked = by_topic(pipeline, _SET_ASIDE.sub(" ", request).strip() or request, tools)
    wanted = {choice.position: choice.score or 0 for choice in ranked} if _SET_ASIDE.sub("", request).strip() else {}
    nearest = (by_topic(pipeline, words, tools)[0] for words in _SET_ASIDE.findall(request)[:MAX_SET_ASIDE])
    # "A train other than the 9.15" still wants trains.
    unwanted = {each.position for each in nearest if (each.score or 0) >= RELATED > wanted.get(each.position, 0)}
    return [choice for choice in ranked if choice.position not in unwanted] or ranked


def as_bare_tools(alternatives: Sequence[Alternative]) -> tuple[Tool, ...]:
    tools: dict[str, Tool] = {}
    for index, (name, description) in enumerate(alternatives):
        label = re.sub(r"\W+", "_", name or " ".join(description.split()[:4])).strip("_") or "choice"
        while label in tools:
            label = f"{label}_{index}"
        tools[label] = Tool(label, description)
    return tuple(tools.values())
