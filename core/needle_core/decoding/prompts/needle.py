"""The prompt that Needle 2 and Needle 3 were trained on.

<|im_start|>system
date: 2027-03-09 Tue<|im_end|>
<|im_start|>user
<tools>[...]</tools>
wake me at six<|im_end|>
<|im_start|>assistant
<think>
'six' -> time '06:00'
</think>
<tool_call>[{"name":"set_alarm","arguments":{"time":"06:00"}}]</tool_call><|im_end|>
<|im_start|>tool
<tool_result>["ok"]</tool_result><|im_end|>
<|im_start|>assistant
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from needle_core.decoding.prompts.base import Format, calls_json, results_json
from needle_core.decoding.prompts.makers_shape import makers_shape, omissible
from needle_core.decoding.prompts.snake_case import original_path, rename_keys, snake_names, snake_schema
from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.text.system_text import date_fact, relevant_sentences, split_date
from needle_core.tools.schemas import compact_json
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call, Turn
from needle_core.types.tool import Schema, Tool

SYSTEM_CHARACTERS = 800
REPLY_CHARACTERS = 300
_CLOCK = re.compile(r"\d:\d\d")
_TAGS = ("tools", "think", "tool_call", "tool_result")


class NeedleFormat(Format):
    markers = ("<|im_start|>", "<|im_end|>", *(f"<{end}{tag}>" for tag in _TAGS for end in ("", "/")))
    writes_null = False

    @cached_property
    def request_opening(self) -> list[int]:
        return self._role("user\n")

    @cached_property
    def answer_opening(self) -> list[int]:
        return [self.vocabulary.markers["<|im_end|>"], *self._role("assistant\n")]

    def prefix(self, tools: tuple[Tool, ...], system: str, request: str) -> tuple[list[int], int, int]:
        tokens = _prefix(self.vocabulary, tools, _dated(system))
        return tokens, len(tokens), len(tokens)

    def join(self, prefix: list[int], turns: list[int]) -> list[int]:
        # The first request shares its turn with the tools, and keeps only the newline of its opening.
        opening = self.request_opening
        return prefix + (turns[len(opening) - 1 :] if turns[: len(opening)] == opening else turns)

    def request(self, text: str) -> list[int]:
        return self.request_opening + self.vocabulary.encode(text) + self.answer_opening

    def past_answer(self, tools: Sequence[Tool], turn: Turn, result_characters: int) -> list[int]:
        # Needle never answers a request in prose, so a reply to one is not its own and shows as a refusal.
        reply = turn.reply[:REPLY_CHARACTERS] if turn.query is None else ""
        tokens = self.answer(tools, turn.calls, turn.reasoning, reply)
        if turn.results:
            results = self._between("tool_result", results_json(turn.results, result_characters))
            tokens += [*self._role("tool\n"), *results, *self.answer_opening]
        return tokens

    def answer(self, tools: Sequence[Tool], calls: Sequence[Call], reasoning: str = "", reply: str = "") -> list[int]:
        encode, end = self.vocabulary.encode, self.vocabulary.markers["<|im_end|>"]
        thought = [*self._between("think", f"\n{reasoning}\n"), *encode("\n")] if reasoning else []
        if reply and not calls:
            return [*thought, *encode(reply), end]
        names, schemas = snake_names(tool.name for tool in tools), {tool.name: tool.parameters for tool in tools}
        renamed = [
            Call(names.get(call.name, call.name), _wire_arguments(call.arguments, schemas.get(call.name, {})))
            for call in calls
        ]
        return [*thought, *self._between("tool_call", calls_json(renamed)), end]

    def wire_tools(self, tools: Sequence[Tool]) -> tuple[Tool, ...]:
        return _wire_tools(tuple(tools))

    def under_callers_names(self, tools: Sequence[Tool], answer: Answer) -> Answer:
        originals = {wire.name: tool for tool, wire in zip(tools, self.wire_tools(tools), strict=True) if wire != tool}
        if not any(call.name in originals for call in answer.calls):
            return answer
        called = [originals.get(call.name, Tool(call.name)) for call in answer.calls]
        calls = tuple(
            Call(tool.name, _callers_arguments(call.arguments, tool.parameters))
            for tool, call in zip(called, answer.calls, strict=True)
        )
        choices = tuple(
            replace(choice, path=original_path(choice.path, [called[choice.call].parameters]))
            if choice.path and choice.call is not None
            else choice
            for choice in answer.choices
        )
        return replace(answer, calls=calls, choices=choices)

    def _role(self, text: str) -> list[int]:
        encode = self.vocabulary.encode
        return [*encode("\n"), self.vocabulary.markers["<|im_start|>"], *encode(text)]

    def _between(self, tag: str, text: str) -> list[int]:
        markers = self.vocabulary.markers
        return [markers[f"<{tag}>"], *self.vocabulary.encode(text), markers[f"</{tag}>"]]


def tool_json(tool: Tool) -> str:
    """Write a tool as Needle reads it."""
    described = {"description": tool.description} if tool.description else {}
    return compact_json({"name": tool.name, **described, "parameters": makers_shape(tool.parameters)})


@lru_cache(maxsize=64)
def _wire_tools(tools: tuple[Tool, ...]) -> tuple[Tool, ...]:
    names = snake_names(tool.name for tool in tools)
    return tuple(Tool(names[tool.name], tool.description, _wire_schema(tool.parameters)) for tool in tools)


def _wire_schema(parameters: Schema) -> Schema:
    if optional := omissible(parameters):
        parameters = parameters | {"required": [name for name in parameters["required"] if name not in optional]}
    wire: Schema = snake_schema(parameters)
    return wire


def _wire_arguments(arguments: Any, parameters: Schema) -> Any:
    if isinstance(arguments, dict) and (optional := omissible(parameters)):
        arguments = {name: value for name, value in arguments.items() if value is not None or name not in optional}
    return rename_keys(arguments, [parameters], to_snake=True)


def _callers_arguments(arguments: Any, parameters: Schema) -> Any:
    named = rename_keys(arguments, [parameters], to_snake=False)
    return named | {name: None for name in omissible(parameters) if name not in named}


def _dated(system: str) -> str:
    """Needle reads only a `date:` fact. A date in other words is replaced by one, or kept too if it has a time."""
    day, rest = split_date(system)
    if day and date_fact(day) in system:
        return system.strip()
    gives_time = _CLOCK.findall(system) != _CLOCK.findall(rest)
    return "; ".join(filter(None, (date_fact(day), system.strip() if gives_time else rest)))


@lru_cache(maxsize=64)
def _prefix(vocabulary: Vocabulary, tools: tuple[Tool, ...], system: str) -> list[int]:
    markers, encode = vocabulary.markers, vocabulary.encode
    catalogue = f"[{','.join(map(tool_json, _wire_tools(tools)))}]"
    if len(system) > SYSTEM_CHARACTERS:
        # The system text comes before the tools, so choosing by the request would cost the cached prefix.
        day, text = split_date(system)
        system = "; ".join(filter(None, (date_fact(day), relevant_sentences(text, "", catalogue, SYSTEM_CHARACTERS))))
    return [
        *([] if vocabulary.bos is None else [vocabulary.bos]),
        *vocabulary.encode_markup("<|im_start|>"),
        *encode(f"system\n{system}"),
        *(markers["<|im_end|>"], *encode("\n"), markers["<|im_start|>"], *encode("user\n")),
        *(markers["<tools>"], *encode(catalogue), markers["</tools>"]),
    ]
