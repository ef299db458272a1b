"""The selector for `RouterQueryEngine` and `RouterRetriever`."""

import asyncio
from collections.abc import Sequence
from typing import Any

from llama_index.core.base.base_selector import BaseSelector, SelectorResult, SingleSelection
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import ToolMetadata

from needle_core.agent.local import Local
from needle_core.types.errors import InputError, NoCallError


class NeedleSelector(BaseSelector):
    """Picks the one choice whose name and description fit a query best."""

    def __init__(
        self, model: Any = None, *, depth: int | None = None, threads: int | None = None, device: str = "cpu"
    ) -> None:
        self._local = Local(model, depth, threads, device)

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> SelectorResult:
        if not choices:
            raise InputError("There are no choices to select from.")
        described = [(choice.name, choice.description) for choice in choices]
        index, proposal = self._local.choose(query.query_str, described, forced=True)
        if index is None:
            raise NoCallError(" ".join(["No choice was made.", *(finding.message for finding in proposal.findings)]))
        reason = proposal.reasoning or f"{proposal.model} matched the query to: {choices[index].description}"
        return SelectorResult(selections=[SingleSelection(index=index, reason=reason)])

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> SelectorResult:
        return await asyncio.to_thread(self._select, choices, query)

    def _get_prompts(self) -> dict[str, Any]:
        return {}

    def _update_prompts(self, prompts_dict: dict[str, Any]) -> None:
        if prompts_dict:
            raise InputError("NeedleSelector has no prompt to update.")
