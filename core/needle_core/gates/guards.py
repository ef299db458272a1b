"""Which of the bound tools an application means, when it lists functions, tools or names."""

import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol

from needle_core.text.words import split_identifier
from needle_core.tools.definitions import as_tool
from needle_core.types.errors import InputError

# What servers and versions add to a name: "mcp__bank__pay", "bank.pay", "pay_v2".
_DECORATION = re.compile(r"^.*(?:__|[./:])(?=\w)|[_-]?[vV]?\d+$")
# Marks a function that several tools may share, each with its own object or fixed arguments.
_BOUND = "<bound>"


class Named(Protocol):
    @property
    def name(self) -> str: ...


class Described(Protocol):
    @property
    def metadata(self) -> object: ...


# A name, a function, a schema, one of our tools or LangChain's, or one of LlamaIndex's.
Listed = str | Callable[..., object] | Mapping[str, object] | Named | Described
# Each bound tool's name, and what `origins_of` says of it.
Origins = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class ToolList:
    """The tools in one of the router's options. It holds only text, so it pickles whatever it was made from."""

    option: str
    names: frozenset[str]
    typed: frozenset[str]  # The names that were given as text, and so may be misspelt.
    functions: frozenset[str]  # The origins of what was given as a function.
    sole: frozenset[str]  # The origins that stand for one tool only: functions at the top of a module.

    @classmethod
    def of(cls, option: str, listed: Listed | Iterable[Listed]) -> "ToolList":
        is_one = isinstance(listed, str | Mapping) or callable(listed) or hasattr(listed, "name")
        if not is_one and not isinstance(listed, Iterable):
            raise InputError(f"{option} takes tools, functions or names, not {listed!r:.80}.")
        tools: list[object] = [listed] if is_one else list(listed)  # type: ignore[arg-type]
        # A function counts if it was given itself or names its tool. One closure may serve all of a server's tools.
        own = (
            origin.removesuffix(_BOUND)
            for tool in tools
            for origin in origins_of(tool)
            if (name := _stated_name(tool)) is None or origin.removesuffix(_BOUND).endswith(f".{name}")
        )
        return cls(
            option,
            names=frozenset(_stated_name(tool) or as_tool(tool).name for tool in tools),
            typed=frozenset(tool for tool in tools if isinstance(tool, str)),
            functions=frozenset(own),
            sole=frozenset(origin for tool in tools for origin in origins_of(tool) if "<" not in origin),
        )

    def surely(self, bound: Origins) -> frozenset[str]:
        """Return the tools that are listed beyond doubt. This is for options that let more run."""
        found = frozenset(name for name in bound if name in self.names or not self.sole.isdisjoint(bound[name]))
        for typed in sorted(self.typed - bound.keys()):
            if meant := [name for name in bound if name not in found and _bare(name) == _bare(typed)]:
                raise _misspelt(self.option, typed, meant[0])
        return found

    def possibly(self, bound: Origins) -> frozenset[str]:
        """Return every tool that may be meant. This is for guards, where a miss runs a call unasked."""
        if not self.names:
            return frozenset()
        code = self.functions | self.sole
        by_code = {name for name in bound if any(origin.removesuffix(_BOUND) in code for origin in bound[name])}
        return _by_name(self, frozenset(bound), frozenset(by_code))


def origins_of(tool: object) -> list[str]:
    """Name the code that a tool runs. Unlike the tool's name, this survives any framework's wrapping."""
    holders = ("function", "func", "coroutine", "real_fn")  # Ours, LangChain's two and LlamaIndex's.
    is_wrapper = _stated_name(tool) is not None and any(hasattr(tool, holder) for holder in holders)
    functions = [getattr(tool, holder, None) for holder in holders] if is_wrapper else [tool]
    return [_origin(function) for function in functions if callable(function) or hasattr(function, "invoke")]


def _origin(function: object) -> str:
    function = inspect.unwrap(function) if callable(function) else function
    if isinstance(function, partial):
        return _origin(function.func).removesuffix(_BOUND) + _BOUND
    code = function if hasattr(function, "__qualname__") else type(function)
    is_plain = inspect.isfunction(function) or inspect.isclass(function)
    return f"{code.__module__}.{code.__qualname__}{'' if is_plain else _BOUND}"


def _stated_name(tool: object) -> str | None:
    name = tool if isinstance(tool, str) else getattr(getattr(tool, "metadata", None), "name", getattr(tool, "name", 0))
    return name if isinstance(name, str) else None


@lru_cache(maxsize=64)
def _by_name(listed: ToolList, bound: frozenset[str], by_code: frozenset[str]) -> frozenset[str]:
    found = by_code | {tool for tool in bound for name in listed.names if _may_mean(name, tool, name in bound)}
    others = {"_".join(_bare(name)): name for name in sorted(bound - found)}
    for typed in sorted(listed.typed - bound):
        spelt = "_".join(_bare(typed))
        transposed = [other for other in others if sorted(other) == sorted(spelt)]
        if near := transposed or difflib.get_close_matches(spelt, others, n=1, cutoff=0.8):
            raise _misspelt(listed.option, typed, others[near[0]])
    return found


def _may_mean(name: str, tool: str, is_bound: bool) -> bool:
    """Say whether the name is the tool's, give or take a server or a version, or else is no tool's but part of it."""
    if _words(name) == _words(tool):
        return name == tool  # Another spelling is an error.
    if _bare(name) == _bare(tool):
        return not is_bound or _words(name) == _bare(name)  # Of two servers' tools, "a__pay" does not mean "b__pay".
    shorter, longer = sorted((f" {' '.join(_words(each))} " for each in (name, tool)), key=len)
    return not is_bound and shorter in longer


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in split_identifier(name))


@lru_cache(maxsize=4096)
def _bare(name: str) -> tuple[str, ...]:
    return _words(_DECORATION.sub("", name) or name)


def _misspelt(option: str, typed: str, meant: str) -> InputError:
    return InputError(f"{option} names {typed!r}, which is no tool. Did you mean {meant!r}?")
