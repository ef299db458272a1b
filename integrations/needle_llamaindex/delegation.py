"""Calling the `fallback` and `answer_with` LLMs from inside NeedleLLM."""

from collections.abc import Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.llms import LLM
from llama_index.core.tools import BaseTool

from needle_core.agent.messages import Message
from needle_core.agent.reply import Remote
from needle_core.agent.task import Task
from needle_core.agent.waits import Wait
from needle_llamaindex.conversion import read_remote, without_our_notes


def escalate(llm: Any, tools: Sequence[BaseTool], task: Task, messages: Sequence[Message]) -> Wait:
    history = [without_our_notes(each.original) for each in messages if isinstance(each.original, ChatMessage)]
    if not tools or task.tool_choice == "none":
        return _chat(llm, history)
    options = {"chat_history": history, "allow_parallel_tool_calls": task.parallel}
    options["tool_required"] = task.tool_choice != "auto"
    # Providers spell a named choice differently. Requiring a call of that tool alone works with them all.
    offered = [tool for tool in tools if task.tool_choice in ("auto", "any", tool.metadata.name)]

    async def acall() -> Remote:
        return read_remote(await llm.achat_with_tools(offered, **options), llm, with_tools=True)

    return Wait(lambda: read_remote(llm.chat_with_tools(offered, **options), llm, with_tools=True), acall)


def word(llm: LLM, messages: Sequence[tuple[str, str]]) -> Wait:
    return _chat(llm, [ChatMessage(role=role, content=text) for role, text in messages])


def _chat(llm: LLM, messages: Sequence[ChatMessage]) -> Wait:
    async def acall() -> Remote:
        return read_remote(await llm.achat(messages), llm, with_tools=False)

    return Wait(lambda: read_remote(llm.chat(messages), llm, with_tools=False), acall)
