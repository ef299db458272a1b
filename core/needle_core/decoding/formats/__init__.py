"""How each family of models reads a conversation and writes its answer. Training imports this too."""

from collections.abc import Sequence
from functools import lru_cache

from needle_core.conversation import Call, Conversation
from needle_core.decoding.formats.base import Format, Prompt
from needle_core.decoding.formats.compact import CompactFormat
from needle_core.decoding.formats.needle import NeedleFormat
from needle_core.decoding.tools import Tool
from needle_core.weights.vocabulary import Vocabulary

__all__ = ["Format", "Prompt", "format_for", "training_ids"]


@lru_cache(maxsize=8)
def format_for(family: str, vocabulary: Vocabulary) -> Format:
    """Return the format of a `Model.family`."""
    return CompactFormat(vocabulary) if family == "llama" else NeedleFormat(vocabulary)


def training_ids(
    family: str,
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
