"""The function-calling LLM."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from llama_index.core.base.llms.generic_utils import (
    achat_to_completion_decorator,
    astream_chat_to_completion_decorator,
    chat_to_completion_decorator,
    stream_chat_to_completion_decorator,
)
from llama_index.core.base.llms.types import (
    ChatMessage,
    ChatResponse,
    ChatResponseAsyncGen,
    ChatResponseGen,
    CompletionResponse,
    CompletionResponseAsyncGen,
    CompletionResponseGen,
    LLMMetadata,
)
from llama_index.core.chat_engine.types import AgentChatResponse
from llama_index.core.llms import LLM
from llama_index.core.llms.callbacks import llm_chat_callback, llm_completion_callback
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import ToolSelection
from llama_index.core.tools import BaseTool
from pydantic import BaseModel, SerializeAsAny

from needle_core.agent.filling import extraction_error
from needle_core.agent.journal import Journal
from needle_core.agent.options import (
    ModelSource,
    ToolChoice,
    constructing,
    context_tokens,
    journal_path,
    model_label,
    read_sampling,
    read_tool_choice,
)
from needle_core.agent.step import Step
from needle_core.agent.task import HANDOFF, Task
from needle_core.agent.waits import Steps, arun, run
from needle_core.gates.guards import origins_of
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.errors import InputError, NoCallError
from needle_llamaindex.conversion import read_calls, read_messages, with_readable_results, write_response
from needle_llamaindex.delegation import escalate, word
from needle_llamaindex.events import confirmed
from needle_llamaindex.selector import answer_selector
from needle_llamaindex.tools import fetch_mcp_hints, read_tools
from needle_llamaindex.upstream import failed_calls, is_output, reachable_agents, running_workflow


class NeedleLLM(FunctionCallingLLM):
    """A local model that turns requests into tool calls. Only calls that the router lets run are tool calls.

    Args:
        model: A model's name, a hub id, a `.cact` file or a folder.
        router: Decides whether calls run, need confirming, escalate or are refused.
        confirm_by_event: Pause a workflow with an `InputRequiredEvent` for calls that need confirming.
        fallback: The LLM that takes escalated requests. Its calls pass form and authorisation too.
        escalate_unmatched: Also send the fallback what is refused locally, unless the policy denied it.
        answer_with: The LLM that words the final answer from the tools' results.
        journal: A file to append each request and its outcome to.
    """

    model: Any = None
    router: Router | None = None
    confirm_by_event: bool = False
    fallback: SerializeAsAny[LLM | None] = None
    escalate_unmatched: bool = False
    answer_with: SerializeAsAny[LLM | None] = None
    journal: Path | None = None
    depth: int | None = None
    threads: int | None = None
    device: str = "cpu"
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    max_tokens: int | None = None

    def __init__(self, model: ModelSource = None, **options: Any) -> None:
        with constructing(type(self), options):
            super().__init__(model=model, **options)
        if self.fallback and not (
            isinstance(self.fallback, FunctionCallingLLM) and self.fallback.metadata.is_function_calling_model
        ):
            raise InputError(f"The fallback, {self.fallback.metadata.model_name}, is not a function-calling model.")
        if self.confirm_by_event and self.router and self.router.confirm:
            raise InputError("Confirm by event or by the router's hook, not both.")
        self.journal = journal_path(self.journal)

    def __getstate__(self) -> dict[str, Any]:
        # LlamaIndex would delete a field that does not pickle, and so lose a router's protection silently.
        return BaseModel.__getstate__(self)

    @classmethod
    def class_name(cls) -> str:
        return "NeedleLLM"

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(
            model_name=model_label(self.model),
            context_window=context_tokens(self.model),
            is_chat_model=True,
            is_function_calling_model=True,
        )

    def _answer(
        self,
        messages: Sequence[ChatMessage],
        failed: Sequence[str] = (),
        has_reviewer: bool = False,
        /,
        *,
        tools: Sequence[BaseTool] = (),
        tool_choice: ToolChoice = None,
        allow_parallel_tool_calls: bool = False,
        **options: Any,
    ) -> Steps[ChatResponse]:
        sampling = read_sampling(self, options)
        yield from fetch_mcp_hints(tools)
        offered, agents = read_tools(tools), reachable_agents(tools)
        names, router = [tool.name for tool in offered], self.router or Router()
        if self.system_prompt and all(message.content != self.system_prompt for message in messages):
            messages = [ChatMessage(role="system", content=self.system_prompt), *messages]
        task = Task(
            read_messages(messages, failed),
            offered,
            read_tool_choice(tool_choice, names),
            allow_parallel_tool_calls,
            sampling,
            outputs=frozenset(name for name, tool in zip(names, tools, strict=True) if is_output(tool)),
            transfers=frozenset([HANDOFF] if agents or HANDOFF not in names else []),
            agents=agents,
            origins={name: origins_of(tool) for name, tool in zip(names, tools, strict=True) if router.lists_tools},
        )
        # It holds only settings, which are fields that may change. The weights are shared.
        pipeline = Pipeline(model=self.model, depth=self.depth, threads=self.threads, device=self.device)
        step = Step(
            task,
            pipeline,
            router,
            journal=None if self.journal is None else Journal(self.journal),
            fallback=partial(escalate, self.fallback, tools, task) if self.fallback else None,
            answer_with=partial(word, self.answer_with) if self.answer_with else None,
            escalate_unmatched=self.escalate_unmatched,
            has_reviewer=has_reviewer,
        )
        reply = answer_selector(task, tools, pipeline) or (yield from step.take())
        if task.only_extracts and not reply.calls:
            raise extraction_error(reply.text, reply.notes)  # Streaming would otherwise yield an empty object.
        usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        notes = {"usage": usage} | ({"failed_calls": list(failed)} if failed else {})
        return write_response(reply.text, reply.calls, reply.record() | notes)

    async def _aanswer(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        if (workflow := running_workflow()) is None:
            return await arun(self._answer(messages, **kwargs))
        answer = partial(arun, self._answer(messages, await failed_calls(workflow), self.confirm_by_event, **kwargs))
        if self.confirm_by_event:
            return await confirmed(workflow, answer, messages, self.router or Router())
        return await answer()

    @llm_chat_callback()
    def chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return run(self._answer(messages, **kwargs))

    @llm_chat_callback()
    async def achat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponse:
        return await self._aanswer(messages, **kwargs)

    @llm_chat_callback()
    def stream_chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponseGen:
        yield run(self._answer(messages, **kwargs))

    @llm_chat_callback()
    async def astream_chat(self, messages: Sequence[ChatMessage], **kwargs: Any) -> ChatResponseAsyncGen:
        async def stream() -> ChatResponseAsyncGen:
            yield await self._aanswer(messages, **kwargs)

        return stream()

    @llm_completion_callback()
    def complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return chat_to_completion_decorator(self.chat)(prompt, **kwargs)

    @llm_completion_callback()
    async def acomplete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponse:
        return await achat_to_completion_decorator(self.achat)(prompt, **kwargs)

    @llm_completion_callback()
    def stream_complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponseGen:
        return stream_chat_to_completion_decorator(self.stream_chat)(prompt, **kwargs)

    @llm_completion_callback()
    async def astream_complete(self, prompt: str, formatted: bool = False, **kwargs: Any) -> CompletionResponseAsyncGen:
        return await astream_chat_to_completion_decorator(self.astream_chat)(prompt, **kwargs)

    def predict_and_call(self, *args: Any, **kwargs: Any) -> AgentChatResponse:
        return with_readable_results(super().predict_and_call(*args, **kwargs))

    async def apredict_and_call(self, *args: Any, **kwargs: Any) -> AgentChatResponse:
        return with_readable_results(await super().apredict_and_call(*args, **kwargs))

    def _prepare_chat_with_tools(
        self,
        tools: Sequence[BaseTool],
        user_msg: str | ChatMessage | None = None,
        chat_history: list[ChatMessage] | None = None,
        verbose: bool = False,
        allow_parallel_tool_calls: bool = False,
        tool_required: bool = False,
        tool_choice: ToolChoice = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        request = ChatMessage(role="user", content=user_msg) if isinstance(user_msg, str) else user_msg
        return {
            "messages": [*(chat_history or []), *([] if request is None else [request])],
            "tools": tools,
            "tool_choice": tool_required if tool_choice is None else tool_choice,
            "allow_parallel_tool_calls": allow_parallel_tool_calls,
            **kwargs,
        }

    def get_tool_calls_from_response(
        self, response: ChatResponse, error_on_no_tool_call: bool = True, **kwargs: Any
    ) -> list[ToolSelection]:
        calls = read_calls(response.message)
        if error_on_no_tool_call and not calls:
            decision = response.message.additional_kwargs.get("needle", {}).get("decision") or {}
            raise NoCallError(f"{response.message.content} {decision.get('reason', '')}".strip())
        return [ToolSelection(tool_id=id_, tool_name=c.name, tool_kwargs=c.arguments) for id_, c in calls.items()]
