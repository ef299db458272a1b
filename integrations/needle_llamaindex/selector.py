"""Selecting for `RouterQueryEngine` and `RouterRetriever`."""

from collections.abc import Sequence
from typing import Any

from llama_index.core.base.base_selector import BaseSelector, MultiSelection, SelectorResult, SingleSelection
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import BaseTool, ToolMetadata

from needle_core.agent.choosing import choose
from needle_core.agent.options import ModelSource
from needle_core.agent.reply import Reply
from needle_core.agent.task import Task
from needle_core.agent.waits import compute
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError, NoCallError
from needle_llamaindex.upstream import is_output, read_selection

# Asked for "only what is needed", a further choice must score this share of the best one's score.
NEEDED = 0.7


class ScoredSelection(SingleSelection):
    score: float | None = None


class NeedleSelector(BaseSelector):
    """Picks the choices whose names and descriptions fit a query, best first, each with a `score`.

    Args:
        max_outputs: The most choices to pick. Those after the first must be related to the query.
        allow_none: Pick nothing if no choice is related to the query, where the default picks the nearest.
    """

    def __init__(
        self,
        model: ModelSource = None,
        *,
        max_outputs: int = 1,
        allow_none: bool = False,
        depth: int | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        if not isinstance(max_outputs, int) or max_outputs < 1:
            raise InputError(f"max_outputs must be a whole number from 1, not {max_outputs!r}.")
        self.max_outputs, self.allow_none = max_outputs, allow_none
        self._pipeline = Pipeline(model=model, depth=depth, threads=threads, device=device)

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> SelectorResult:
        if not choices:
            raise InputError("There are no choices to select from.")
        described = [(choice.name, choice.description) for choice in choices]
        chosen = choose(self._pipeline, query.query_str, described, self.max_outputs, forced=not self.allow_none)
        if not chosen and not self.allow_none:
            raise NoCallError("The model made no choice.")
        scored = (ScoredSelection(index=each.position, reason=each.reason, score=each.score) for each in chosen)
        return SelectorResult(selections=list(scored))

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> SelectorResult:
        return await compute(self._select, choices, query)

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: dict[str, Any]) -> None:
        if prompts_dict:
            raise InputError("NeedleSelector has no prompt to update.")


def answer_selector(task: Task, tools: Sequence[BaseTool], pipeline: Pipeline) -> Reply | None:
    """Answer LlamaIndex's own selectors, which ask for a choice's number as if it could be copied from the text."""
    if (
        len(tools) != 1
        or not is_output(tools[0])
        or tools[0].metadata.fn_schema not in (SingleSelection, MultiSelection)
    ):
        return None
    if (asked := read_selection(task.request.text)) is None:
        raise InputError("NeedleLLM cannot read this selector's prompt. Use NeedleSelector.")
    chosen = choose(pipeline, asked.query, [(None, each) for each in asked.descriptions], asked.most or 1, forced=True)
    if not chosen:
        raise NoCallError("The model made no choice.")
    needed = (each for each in chosen if each is chosen[0] or (each.score or 0) >= NEEDED * (chosen[0].score or 0))
    selections = [{"index": each.position + 1, "reason": each.reason} for each in needed]
    arguments = selections[0] if tools[0].metadata.fn_schema is SingleSelection else {"selections": selections}
    return Reply(calls=[Call(task.tools[0].name, arguments)], model=pipeline.model.name)
