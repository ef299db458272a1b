"""Calling the `fallback` and `answer_with` models from inside ChatNeedle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import _configure_hooks

from needle_core.agent.reply import Remote
from needle_core.agent.task import Task
from needle_core.agent.waits import Wait
from needle_langchain.conversion import read_remote


def consult(model: Any, messages: Sequence[Any], task: Task | None = None, strict: bool | None = None) -> Wait:
    """Prepare a call to another chat model, with the task's tools if a task is given.

    ChatNeedle reports the answer and its tokens as its own run's, so the caller's callbacks are kept from this one.
    Otherwise they would stream calls that have passed no gate, and count the tokens twice.
    """
    name = type(model).__name__

    def call() -> Remote:
        with _unobserved():
            return read_remote(_bound(model, task, strict).invoke(messages), name)

    async def acall() -> Remote:
        with _unobserved():
            return read_remote(await _bound(model, task, strict).ainvoke(messages), name)

    return Wait(call, acall)


def _bound(model: Any, task: Task | None, strict: bool | None) -> Runnable:
    if task is None or not task.tools:
        return model
    options: dict[str, Any] = {} if strict is None else {"strict": strict}
    if task.tool_choice != "auto":
        options["tool_choice"] = task.tool_choice
    if not task.parallel:
        options["parallel_tool_calls"] = False
    functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in task.tools]
    return model.bind_tools([{"type": "function", "function": function} for function in functions], **options)


@contextmanager
def _unobserved() -> Iterator[None]:
    """Handlers are inherited through context variables, and passing empty `callbacks` does not displace them."""
    hidden: dict[ContextVar[Any], Any] = {variable: None for variable, *_ in _configure_hooks}
    hidden[var_child_runnable_config] = {**(var_child_runnable_config.get() or {}), "callbacks": None}
    tokens = [(variable, variable.set(value)) for variable, value in hidden.items()]
    try:
        yield
    finally:
        for variable, token in tokens:
            variable.reset(token)
