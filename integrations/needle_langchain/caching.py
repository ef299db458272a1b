"""LangChain's LLM cache as a store of proposals. Decisions are made afresh, so that an approval is never replayed."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.outputs import Generation

from needle_core.pipeline.pipeline import CallOptions, Pipeline
from needle_core.text.system_text import with_date_fact
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Conversation
from needle_core.types.errors import InputError
from needle_core.types.results import Proposal


class CachedPipeline(Pipeline):
    def __init__(self, setting: BaseCache | bool | None, **options: Any) -> None:
        """Follow a chat model's `cache` field as LangChain does."""
        super().__init__(**options)
        self._cache = setting if isinstance(setting, BaseCache) else None if setting is False else get_llm_cache()
        if self._cache is None and setting:
            raise InputError("cache=True needs a global cache: call set_llm_cache first.")

    def propose(self, conversation: Conversation, tools: Iterable[Any], **options: Unpack[CallOptions]) -> Proposal:
        return self._cached(conversation, tools, options, partial(super().propose, conversation, tools, **options))

    def read(self, text: str, schema: Any, system: str | None = None, **options: Unpack[CallOptions]) -> Proposal:
        compute = partial(super().read, text, schema, system, **options)
        return self._cached(Conversation(text, system=system or ""), [schema], {"read": True, **options}, compute)

    def _cached(
        self, asked: Conversation, tools: Iterable[Any], options: Mapping[str, Any], compute: Callable[[], Proposal]
    ) -> Proposal:
        if self._cache is None:
            return compute()
        # With the date in the key, yesterday's "tomorrow" is not reused.
        dated, offered = replace(asked, system=with_date_fact(asked.system)), as_tools(tools)
        model = json.dumps([self.model.digest, [tool.key for tool in offered], sorted(options.items())])
        if stored := self._cache.lookup(repr(dated), model):
            return Proposal.from_dict(json.loads(stored[0].text), offered, dated)
        proposal = compute()
        self._cache.update(repr(dated), model, [Generation(text=json.dumps(proposal.to_dict()))])
        return proposal
