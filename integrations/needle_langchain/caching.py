"""LangChain's LLM cache as a store of proposals."""

from dataclasses import dataclass

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.outputs import Generation

from needle_core.types.errors import InputError


@dataclass(frozen=True)
class CachedProposals:
    cache: BaseCache

    def lookup(self, prompt: str, model: str) -> str | None:
        generations = self.cache.lookup(prompt, model)
        return generations[0].text if generations else None

    def update(self, prompt: str, model: str, proposal: str) -> None:
        self.cache.update(prompt, model, [Generation(text=proposal)])


def proposal_cache(setting: BaseCache | bool | None) -> CachedProposals | None:
    """Follow a chat model's `cache` field as LangChain does."""
    cache = setting if isinstance(setting, BaseCache) else None if setting is False else get_llm_cache()
    if cache is None and setting:
        raise InputError("cache=True needs a global cache: call set_llm_cache first.")
    return None if cache is None else CachedProposals(cache)
