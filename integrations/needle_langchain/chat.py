"""The chat model."""

import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.language_models import LangSmithParams, LanguageModelInput, ModelProfile
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable, RunnableLambda
from pydantic import Field

from needle_core.agent.choosing import shortlist
from needle_core.agent.filling import extraction_error
from needle_core.agent.journal import Journal
from needle_core.agent.options import (
    SAMPLING,
    ModelSource,
    ToolChoice,
    constructing,
    context_tokens,
    journal_path,
    model_label,
    read_sampling,
    read_tool_choice,
    refuse_unknown,
)
from needle_core.agent.step import Step
from needle_core.agent.task import Task
from needle_core.agent.waits import Steps, arun, run
from needle_core.gates.guards import Origins, origins_of
from needle_core.gates.router import Router
from needle_core.pipeline.pipeline import Pipeline
from needle_core.tools.definitions import as_tools
from needle_core.types.errors import InputError
from needle_langchain.caching import CachedPipeline
from needle_langchain.conversion import ToolLike, as_chunk, read_message, tool_spec, write_message
from needle_langchain.delegation import HAS_REVIEWER, check_fallback, consult, escalate, named_model
from needle_langchain.structured import parse, parse_beside_raw
from needle_langchain.upstream import ChatModelThatCachesItself, is_response_format, tools_to_select_from, transfers_in

# LangChain requires every chat model's constructor to take these.
NETWORK_OPTIONS = ("api_key", "timeout", "max_retries")
OTHER_MODELS = ("fallback", "answer_with")


class ChatNeedle(ChatModelThatCachesItself):
    """A local model that turns requests into tool calls. Only calls that the router lets run are tool calls.

    Args:
        model: A model's name, a hub id, a `.cact` file or a folder.
        router: Decides whether calls run, need confirming, escalate or are refused.
        fallback: The chat model, or its name, that takes escalated requests. Its calls are authorised too.
        escalate_unmatched: Also send the fallback what is refused locally, unless the policy denied it.
        answer_with: The chat model that words the final answer from the tools' results.
        journal: A file to append each request and its outcome to.
    """

    model: Any = None
    router: Router | None = None
    fallback: Runnable | None = None
    escalate_unmatched: bool = False
    answer_with: Runnable | None = None
    journal: Path | None = None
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

    def __init__(self, model: ModelSource = None, **options: Any) -> None:
        if unused := [name for name in NETWORK_OPTIONS if options.pop(name, None) is not None]:
            warnings.warn(f"ChatNeedle runs locally, so {', '.join(unused)} can be removed.", stacklevel=2)
        options |= {key: named_model(each) for key in OTHER_MODELS if isinstance(each := options.get(key), str)}
        # `structured_output` would make agents ask for JSON text instead of a call.
        limit = context_tokens(model)
        profile = ModelProfile(tool_calling=True, tool_choice=True, structured_output=False, max_input_tokens=limit)
        with constructing(type(self), options):
            super().__init__(**{"model": model, "profile": profile, **options})
        if self.fallback is not None:
            check_fallback(self.fallback)
        self.journal = journal_path(self.journal)

    def bind_tools(
        self,
        tools: Sequence[ToolLike],
        *,
        tool_choice: ToolChoice = None,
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
        origins = {name: origins_of(tool) for name, tool in zip(names, tools, strict=True)}
        options = {"parallel_tool_calls": parallel_tool_calls, "strict": strict, "outputs": outputs or None}
        given = {key: value for key, value in options.items() if value is not None}
        return self.bind(
            tools=specs, origins=origins, tool_choice=read_tool_choice(tool_choice, names), **given | kwargs
        )

    def with_structured_output(
        self,
        schema: ToolLike,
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
        if (alternatives := tools_to_select_from(schema)) and not include_raw:
            return RunnableLambda(partial(self._select_tools, alternatives), name="select_tools")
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
        return (self.custom_get_token_ids or self._pipeline(self.model).model.vocabulary.encode)(text)

    def _pipeline(self, model: ModelSource, cache: Any = False) -> Pipeline:
        """It holds only settings, which LangChain may change by copying this object. The weights are shared."""
        return CachedPipeline(cache, model=model, depth=self.depth, threads=self.threads, device=self.device)

    def _select_tools(self, tools: Sequence[tuple[str, str]], messages: list[Any]) -> dict[str, list[str]]:
        """Answer `LLMToolSelectorMiddleware`, whose schema asks for a choice and not for values to copy."""
        request = Task([read_message(message) for message in convert_to_messages(messages)]).request
        return {"tools": shortlist(self._pipeline(self.model), request.text, tools)}

    def _answer(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        *,
        tools: Sequence[ToolLike] = (),
        origins: Origins | None = None,
        tool_choice: ToolChoice = None,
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
        task = Task(
            history,
            offered,
            read_tool_choice(tool_choice, names),
            parallel_tool_calls,
            sampling,
            outputs=frozenset(outputs),
            transfers=transfers_in((call.name for message in history for call in message.calls.values()), names),
            origins=origins or {},
        )
        reply = yield from Step(
            task,
            self._pipeline(model, self.cache if proposals is ... else proposals),
            self.router or Router(),
            journal=None if self.journal is None else Journal(self.journal),
            fallback=None if self.fallback is None else partial(escalate, self.fallback, task, strict),
            answer_with=None if self.answer_with is None else partial(consult, self.answer_with),
            escalate_unmatched=self.escalate_unmatched,
            has_reviewer=HAS_REVIEWER.get(),
        ).take()
        if task.only_extracts and not reply.calls and not parsed_later:
            # Given a message with no call, this agent would ask again for ever.
            raise extraction_error(reply.text, reply.notes)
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
