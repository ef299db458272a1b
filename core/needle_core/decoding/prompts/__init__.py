"""How each family of models reads a conversation and writes its answer. Training imports this too."""

from collections.abc import Sequence
from functools import lru_cache

from needle_core.decoding.prompts.base import Format, Prompt
from needle_core.decoding.prompts.compact import CompactFormat
from needle_core.decoding.prompts.needle import NeedleFormat
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.models.families import Family
from needle_core.types.conversation import Call, Conversation
from needle_core.types.tool import Tool

__all__ = ["Format", "Prompt", "format_for", "training_ids"]


@lru_cache(maxsize=8)
def format_for(family: Family, vocabulary: Vocabulary) -> Format:
    return CompactFormat(vocabulary, family.prompt_version) if family.prompt == "compact" else NeedleFormat(vocabulary)


def training_ids(
    family: Family,
    vocabulary: Vocabulary,
    tools: Sequence[Tool],
    conversation: Conversation,
    calls: Sequence[Call],
    reasoning: str = "",
    reply: str = "",
) -> tuple[Prompt, list[int]]:
    """Return the prompt exactly as inference feeds it, and the tokens that should follow it."""
    form = format_for(family, vocabulary)
    return form.prompt(tools, conversation), form.answer(tools, calls, reasoning, reply)
