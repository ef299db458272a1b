"""The chat model."""

import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import Any, Self

from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput, ModelProfile
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import Field

from needle_core.agent.local import Local
from needle_core.agent.options import (
    SAMPLING,
    constructing,
    context_tokens,
    model_label,
    read_sampling,
    read_tool_choice,
    refuse_unknown,
)
from needle_core.agent.step import Step
from needle_core.agent.task import Task
from needle_core.agent.waits import Steps, arun, run
from needle_core.gates.router import Router
from needle_core.tools.definitions import as_tools
from needle_core.types.errors import ExtractionError, InputError
from needle_langchain.caching import proposal_cache
from needle_langchain.conversion import (
    as_chunk,
    is_response_format,
    read_message,
    tool_spec,
    transfers_in,
    write_message,
)
from needle_langchain.delegation import consult
from needle_langchain.structured import parse, parse_beside_raw

# LangChain requires every chat model's constructor to take these.
NETWORK_OPTIONS = ("api_key", "timeout", "max_retries")


class ChatNeedle(BaseChatModel):
    """A local model that turns requests into tool calls. Only calls that the router lets run are tool calls.

    Args:
        model: A model's name, a hub id, a `.cact` file or a folder.
        router: Decides whether calls run, need confirming, escalate or are refused.
        fallback: The chat model that takes escalated requests. Its calls pass form and authorisation too.
        escalate_unmatched: Also send the fallback the requests that no tool fits.
        answer_with: The chat model that words the final answer from the tools' results.
    """

    model: Any = None
    router: Router | None = None
    fallback: Runnable | None = None
    escalate_unmatched: bool = False
    answer_with: Runnable | None = None
    depth: int | None = None
    threads: int | None = None
    device: str = "cpu"
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    stop: list[str] | None = Field(default=None, description="Sequences that end the text. Calls are never cut.")
    streaming: bool = False

    def __init__(self, model: Any = None, **options: Any) -> None:
        if unused := [name for name in NETWORK_OPTIONS if options.pop(name, None) is not None]:
            warnings.warn(f"ChatNeedle runs locally, so {', '.join(unused)} can be removed.", stacklevel=2)
        with constructing(type(self), options):
            super().__init__(**{"model": model, **options})

    def bind_tools(
        self,
        tools: Sequence[Any],
        *,
        tool_choice: Any = None,
        parallel_tool_calls: bool | None = None,
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Offer tools. Local calls always match their schema; `strict` is passed on to the fallback."""
        if "response_format" in kwargs:
            raise InputError("ChatNeedle fills a schema as a tool call: use ToolStrategy or with_structured_output.")
        specs = [tool_spec(tool) for tool in tools]
        names = [spec["function"]["name"] for spec in specs]
        outputs = [name for name, tool in zip(names, tools, strict=True) if is_response_format(tool)]
        options = {"parallel_tool_calls": parallel_tool_calls, "strict": strict, "outputs": outputs or None}
        given = {key: value for key, value in options.items() if value is not None}
        return self.bind(tools=specs, tool_choice=read_tool_choice(tool_choice, names), **given | kwargs)

    def with_structured_output(
        self,
        schema: Any,
        *,
        include_raw: bool = False,
        method: str | None = None,
        strict: bool | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, Any]:
        """Extract a value of the schema, or raise `ExtractionError`. The grammar serves every `method`."""
        refuse_unknown("with_structured_output", kwargs)
        if method not in (None, "function_calling", "json_schema", "json_mode"):
            raise InputError(f'method is "function_calling", "json_schema" or "json_mode", not {method!r}.')
        spec = tool_spec(schema)
        bound = self.bind_tools(
            [spec],
            tool_choice="any",
            strict=strict,
            outputs=[spec["function"]["name"]],
            parsed_later=True,
            ls_structured_output_format={"kwargs": {"method": method or "function_calling"}, "schema": schema},
        )
        return bound | RunnableLambda(partial(parse_beside_raw if include_raw else parse, schema=schema), name="parse")

    def get_token_ids(self, text: str) -> list[int]:
        needle = Local(self.model, self.depth, self.threads, self.device).needle()
        return (self.custom_get_token_ids or needle.model.vocabulary.encode)(text)

    def _answer(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        *,
        tools: Sequence[Any] = (),
        tool_choice: Any = None,
        parallel_tool_calls: bool = True,
        strict: bool | None = None,
        outputs: Sequence[str] = (),
        parsed_later: bool = False,
        proposals: Any = ...,
        stream: bool = False,
        **options: Any,
    ) -> Steps[AIMessage]:
        model = options.pop("model", self.model)
        sampling = read_sampling(self, options)
        history, offered = [read_message(message) for message in messages], as_tools(tools)
        names = [tool.name for tool in offered]
        choice, transfers = read_tool_choice(tool_choice, names), transfers_in(history, names)
        task = Task(history, offered, choice, parallel_tool_calls, sampling, frozenset(outputs), transfers)
        reply = yield from Step(
            task,
            Local(
                model,
                self.depth,
                self.threads,
                self.device,
                proposal_cache(self.cache if proposals is ... else proposals),
            ),
            self.router or Router(),
            fallback=None if self.fallback is None else consult(self.fallback, messages, task, strict),
            answer_with=None if self.answer_with is None else partial(consult, self.answer_with),
            escalate_unmatched=self.escalate_unmatched,
        ).take()
        if task.only_extracts and not reply.calls and not parsed_later:
            raise ExtractionError(reply.text)  # Given a message with no call, this agent would ask again for ever.
        return write_message(reply, (self.stop if stop is None else stop) or ())

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=run(self._answer(messages, stop, **kwargs)))])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=await arun(self._answer(messages, stop, **kwargs)))])

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        yield ChatGenerationChunk(message=as_chunk(run(self._answer(messages, stop, **kwargs))))

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        yield ChatGenerationChunk(message=as_chunk(await arun(self._answer(messages, stop, **kwargs))))

    # LangChain would cache whole messages, approvals and call ids included. It is told that there is no cache, and
    # the real one goes to the step, which stores only the proposal.
    def _generate_with_cache(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return BaseChatModel._generate_with_cache(self._uncached(), messages, *args, proposals=self.cache, **kwargs)

    async def _agenerate_with_cache(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        uncached = self._uncached()
        return await BaseChatModel._agenerate_with_cache(uncached, messages, *args, proposals=self.cache, **kwargs)

    def _uncached(self) -> Self:
        return self.model_copy(update={"cache": False})

    @property
    def model_name(self) -> str:
        """Agents and tracers read this, and fail on a `model` that is a path."""
        return model_label(self.model)

    @property
    def _llm_type(self) -> str:
        return "needle"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {
            "model": self.model_name,
            "depth": self.depth,
            **{name: getattr(self, name) for name in SAMPLING},
        }

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return super()._get_ls_params(self.stop if stop is None else stop, **kwargs)

    def _resolve_model_profile(self) -> ModelProfile:
        # `structured_output` would make agents ask for JSON text instead of a call.
        limit = context_tokens(self.model)
        return ModelProfile(tool_calling=True, tool_choice=True, structured_output=False, max_input_tokens=limit)
