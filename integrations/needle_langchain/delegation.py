"""Calling the `fallback` and `answer_with` models from inside ChatNeedle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import var_child_runnable_config

from needle_core.agent.messages import Message
from needle_core.agent.reply import Remote
from needle_core.agent.task import Task
from needle_core.agent.waits import Wait
from needle_core.types.errors import InputError, MissingExtraError
from needle_langchain.conversion import read_remote
from needle_langchain.upstream import handler_variables

# Set by the middleware around a model call, so that it reaches a ChatNeedle inside any wrapper.
HAS_REVIEWER: ContextVar[bool] = ContextVar("has_reviewer", default=False)


def named_model(name: str) -> Runnable:
    """Return the chat model for a name such as "openai:gpt-4.1-mini"."""
    try:
        from langchain.chat_models import init_chat_model
    except ModuleNotFoundError as error:
        raise MissingExtraError("langchain") from error
    try:
        return init_chat_model(name)
    except ValueError as error:
        raise InputError(f"{name!r} gives no chat model: {error}") from error


def check_fallback(model: Runnable) -> None:
    """Raise now, and not at the first escalation, if the model cannot be given tools."""
    if isinstance(model, RunnableBindingBase):
        check_fallback(model.bound)
    elif isinstance(model, RunnableWithFallbacks):
        for each in model.runnables:
            check_fallback(each)
    elif not hasattr(model, "bind_tools"):
        raise InputError(f"The fallback must be a chat model that calls tools, not a {type(model).__name__}.")


def escalate(model: Runnable, task: Task, strict: bool | None, messages: Sequence[Message]) -> Wait:
    options: dict[str, Any] = {} if strict is None else {"strict": strict}
    if task.tool_choice != "auto":
        options["tool_choice"] = task.tool_choice
    if not task.parallel:
        options["parallel_tool_calls"] = False
    functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in task.tools]
    tools = [{"type": "function", "function": function} for function in functions]
    originals: list[Any] = [message.original for message in messages]
    return consult(_with_tools(model, tools, options) if tools else model, originals)


def consult(model: Runnable, messages: LanguageModelInput) -> Wait:
    """Prepare a call to another chat model.

    ChatNeedle reports the answer and its tokens as its own run's, so the caller's callbacks are kept from this one.
    Otherwise they would stream calls that have passed no gate, and count the tokens twice.
    """
    name = type(getattr(model, "bound", model)).__name__

    def call() -> Remote:
        with _unobserved():
            return read_remote(model.invoke(messages), name)

    async def acall() -> Remote:
        with _unobserved():
            return read_remote(await model.ainvoke(messages), name)

    return Wait(call, acall)


def _with_tools(model: Any, tools: list[dict[str, Any]], options: dict[str, Any]) -> Runnable:
    """Bind the tools inside any wrappers. `with_retry` has no `bind_tools`, and `with_config`'s drops the wrapper."""
    if isinstance(model, RunnableBindingBase):
        return model.model_copy(update={"bound": _with_tools(model.bound, tools, options)})
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (_with_tools(each, tools, options) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    return model.bind_tools(tools, **options)


@contextmanager
def _unobserved() -> Iterator[None]:
    """Handlers are inherited through context variables, and passing empty `callbacks` does not displace them."""
    hidden: dict[ContextVar[Any], Any] = dict.fromkeys(handler_variables())
    hidden[var_child_runnable_config] = {**(var_child_runnable_config.get() or {}), "callbacks": None}
    tokens = [(variable, variable.set(value)) for variable, value in hidden.items()]
    try:
        yield
    finally:
        for variable, token in tokens:
            variable.reset(token)
