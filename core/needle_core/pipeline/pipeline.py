"""From requests to proposals."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

from needle_core.decoding.answering import MAX_TOKENS, Options, answer_all
from needle_core.decoding.plain import generate
from needle_core.decoding.sampling import Sampling
from needle_core.decoding.tape import drive
from needle_core.models.model import Model
from needle_core.pipeline.attempts import best_proposal
from needle_core.pipeline.extraction import extracted_value, read_document
from needle_core.pipeline.reviewing import Calls, review_calls
from needle_core.text.system_text import with_date_fact
from needle_core.tools.definitions import as_tool, as_tools
from needle_core.tools.descriptions import with_listed_options
from needle_core.types.conversation import (
    MAX_REQUEST_CHARACTERS,
    MAX_SYSTEM_CHARACTERS,
    Conversation,
    Turn,
    as_history,
    check_text,
    current_request,
)
from needle_core.types.errors import InputError

if TYPE_CHECKING:
    from needle_core.gates.router import Router, ToolSource
    from needle_core.types.results import Proposal

History = Iterable[Turn | Mapping[str, object]]
Extracted = TypeVar("Extracted")


class CallOptions(TypedDict, total=False):
    """How to answer, as in `Pipeline.__call__`."""

    tool_choice: str
    parallel: bool
    temperature: float
    top_k: int | None
    top_p: float | None
    seed: int | None
    max_tokens: int | None


class Pipeline:
    """All of `Needle` that runs no tool. It loads its weights on first use, and is safe to share."""

    def __init__(
        self,
        tools: Iterable[ToolSource] = (),
        model: str | os.PathLike[str] | Model | None = None,
        system: str | None = None,
        depth: int | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        if isinstance(model, Model) and depth is not None:
            raise InputError("depth cannot be changed on a model that is already loaded")
        self.tools = as_tools(tools)
        self.system = "" if system is None else system
        check_text("system text", self.system, MAX_SYSTEM_CHARACTERS)
        self._source, self._depth, self.threads, self.device = model, depth, threads, device
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        """The loaded model, shared with every other user of it in the process."""
        if isinstance(self._source, Model):
            return self._source
        if self._model is None:
            from needle_core.models.loading import load_model

            self._model = load_model(self._source, depth=self._depth, threads=self.threads, device=self.device)
        return self._model

    def __call__(
        self,
        request: str | None,
        history: History = (),
        tool_choice: str = "auto",
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        *,
        parallel: bool = True,
        max_tokens: int | None = None,
    ) -> Proposal:
        """Propose calls for a request or, if it is None, for the results that end the history. Nothing runs."""
        return self.propose(
            Conversation(request, as_history(history), self.system),
            self.tools,
            tool_choice=tool_choice,
            parallel=parallel,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            seed=seed,
            max_tokens=max_tokens,
        )

    def batch(
        self, requests: Iterable[str], *, history: History = (), **options: Unpack[CallOptions]
    ) -> list[Proposal]:
        """Answer many requests faster than one by one, with the same results. The options are those of a call."""
        if isinstance(requests, str):
            raise InputError("batch takes a list of requests, not one")
        history = as_history(history)
        return self.propose_all([Conversation(each, history, self.system) for each in requests], self.tools, **options)

    def review(self, request: str | None, calls: Calls, confidence: float | None, history: History = ()) -> Proposal:
        """Put calls that were made elsewhere, such as by the makers' engine, through the gates. No weights load."""
        from needle_core.models.loading import identify

        conversation = _checked_and_dated(Conversation(request, as_history(history), self.system))
        identity = self._source if isinstance(self._source, Model) else identify(self._source, self._depth)
        proposal = review_calls(calls, confidence, conversation, tuple(map(with_listed_options, self.tools)), identity)
        return replace(proposal, tools=self.tools)

    @overload
    def extract(self, text: str, schema: type[Extracted], router: Router | None = None) -> Extracted: ...  # type: ignore[overload-overlap]
    @overload
    def extract(self, text: str, schema: ToolSource, router: Router | None = None) -> dict[str, Any]: ...
    def extract(self, text: str, schema: ToolSource, router: Router | None = None) -> object:
        """Return an instance of a class, or a dict for any other schema. Raise `ExtractionError` rather than guess."""
        tool = as_tool(schema)
        reading = self.read(text, tool)
        return extracted_value(reading, tool, router.thresholds(reading) if router else None)

    def generate(self, prompt: str, max_tokens: int) -> list[int]:
        """Continue a raw prompt greedily, with markers parsed and no grammar or drafts. For parity checks."""
        check_text("prompt", prompt, MAX_REQUEST_CHARACTERS)
        return generate(self.model, prompt, self._options(max_tokens=max_tokens).max_tokens)

    def propose(
        self, conversation: Conversation, tools: Iterable[ToolSource], **options: Unpack[CallOptions]
    ) -> Proposal:
        """Like a call, with the tools and system text given here and not those of this object."""
        return self.propose_all([conversation], tools, **options)[0]

    def propose_all(
        self, conversations: Sequence[Conversation], tools: Iterable[ToolSource], **options: Unpack[CallOptions]
    ) -> list[Proposal]:
        """Like `propose`, as a batch."""
        offered = self.tools if tools is self.tools else as_tools(tools)
        dated = [_checked_and_dated(conversation) for conversation in conversations]
        settings = self._options(**options)
        read = tuple(map(with_listed_options, offered))
        answers = answer_all(self.model, dated, read, settings)
        pairs = zip(answers, dated, strict=True)
        attempts = (best_proposal(self.model, answer, conversation, read, settings) for answer, conversation in pairs)
        return [replace(proposal, tools=offered) for proposal in drive(self.model.runtime, attempts)]

    def read(
        self, text: str, schema: ToolSource, system: str | None = None, **options: Unpack[CallOptions]
    ) -> Proposal:
        """Propose the one call that holds a text's values. This is `extract`, before it builds them or raises."""
        system = self.system if system is None else system
        check_text("system text", system, MAX_SYSTEM_CHARACTERS)
        return read_document(self.model, text, as_tool(schema), with_date_fact(system), self._options(**options))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_model": None}

    def _options(
        self,
        *,
        tool_choice: str = "auto",
        parallel: bool = True,
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        max_tokens: int | None = None,
    ) -> Options:
        sampling = Sampling(temperature, top_k, top_p, seed)
        limit = MAX_TOKENS if max_tokens is None else max_tokens
        return Options(tool_choice, parallel, sampling, limit, self.threads, self.device)


def _checked_and_dated(conversation: Conversation) -> Conversation:
    if conversation.request is None and not (conversation.history and conversation.history[-1].results):
        raise InputError("There is nothing to answer: give a request, or a history that ends in results")
    request = current_request(conversation) if conversation.request is None else conversation.request
    check_text("request", request, MAX_REQUEST_CHARACTERS)
    check_text("system text", conversation.system, MAX_SYSTEM_CHARACTERS)
    return replace(conversation, system=with_date_fact(conversation.system))
