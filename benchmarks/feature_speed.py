"""Each kind of work through each interface, small and large, with `smollm2-tools`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from unittest.mock import patch

from llama_index.core import PromptTemplate
from pydantic import BaseModel

from benchmarks import catalogues
from benchmarks.interfaces import Ask, interfaces
from benchmarks.timing import INTERFACES, Across, mean_over, median_of
from benchmarks.workloads import REQUESTS, TOOLS, many_tools, prose, rooms
from needle_adapters import Call, ExtractionError, Needle, Turn
from needle_adapters.langchain import ChatNeedle
from needle_adapters.llamaindex import NeedleLLM
from needle_core.decoding.prefix_cache import PREFIXES
from needle_core.pipeline.attempts.case import Case
from needle_core.pipeline.pipeline import Pipeline
from needle_core.types.conversation import Conversation

MODEL = "smollm2-tools"
_REQUEST, _CALLS = next(iter(REQUESTS.items()))
_seeds = count(1)


class Delivery(BaseModel):
    """A delivery."""

    recipient: str
    city: str
    parcels: int


def feature_rows(folder: Path, threads: int) -> Iterator[Across]:
    yield from _conversation_rows(threads)
    yield from _catalogue_rows(threads)
    yield from _second_attempt_rows(threads)
    yield from _extraction_rows(threads)
    yield from _review_rows(threads)
    yield from _journal_rows(folder, threads)


def _fresh(work: str, asks: Mapping[str, Callable[[Any], object]], make: Callable[[int], object]) -> Across:
    """Every run gets an input of its own, so that only the tools are cached."""
    return Across(work, {name: median_of(lambda ask=ask: ask(make(next(_seeds))), 5) for name, ask in asks.items()})


def _reworded(seed: int) -> Conversation:
    return Conversation(f"brew {2 + seed % 97} cups of jasmine tea")


def _conversation_rows(threads: int) -> Iterator[Across]:
    asks = interfaces(MODEL, threads)
    yield _fresh("A plain request", asks, _reworded)
    for words in (30, 300, 5000):
        note = ", escalated unread" * (words == 5000)
        yield _fresh(
            f"A request of {words:,} words{note}",
            asks,
            lambda seed, n=words: Conversation(f"{prose(n, seed)}. {_REQUEST}"),
        )
    for size in (3, 30):

        def with_history(seed: int, size: int = size) -> Conversation:
            return Conversation(_REQUEST, (Turn(f"{_REQUEST} {prose(3, seed)}", tuple(_CALLS), ("done",)),) * size)

        yield _fresh(f"A history of {size} turns", asks, with_history)
    for size in (10, 1000):

        def in_system_text(seed: int, size: int = size) -> Conversation:
            listed = rooms(size, seed)
            lines = "".join(f"\n- {room['name']} (floor {room['floor']})" for room in listed)
            return Conversation(f"close the blind in the {listed[7]['name']}", system=f"Rooms:{lines}")

        def in_result(seed: int, size: int = size) -> Conversation:
            listed = rooms(size, seed)
            turn = Turn("list the rooms", (Call("list_rooms"),), (listed,))
            return Conversation(f"close the blind in the {listed[7]['name']}", (turn,))

        yield _fresh(f"{size:,} records in the system text", asks, in_system_text)
        yield _fresh(f"{size:,} records in a tool's result", asks, in_result)


def _catalogue_rows(threads: int) -> Iterator[Across]:
    for size in (100, 1000):
        yield _fresh(f"{size:,} tools", interfaces(MODEL, threads, many_tools(size)), _reworded)


def _second_attempt_rows(threads: int) -> Iterator[Across]:
    """The requests to a real catalogue on which the model is asked again, with no prompt cached."""
    for name in ("files", "excel"):
        tools = catalogues.tools(name)
        asks, retried = interfaces(MODEL, threads, tools), []
        for conversation in (each.conversation for each in catalogues.examples(name) if not each.conversation.history):
            with patch.object(Case, "ask", autospec=True, side_effect=Case.ask) as asked_again:
                asks["Needle"](conversation)
            retried += [conversation] * asked_again.called
        if retried:
            times = {
                interface: mean_over(lambda each, ask=ask: (PREFIXES.clear(), ask(each)), retried[:4], 1)
                for interface, ask in asks.items()
            }
            yield Across(f"A request with a second attempt, {len(tools)} real tools, nothing cached", times)


def _extraction_rows(threads: int) -> Iterator[Across]:
    needle, llm = Needle(model=MODEL, threads=threads), NeedleLLM(model=MODEL, threads=threads)
    ways = (
        lambda text: needle.extract(text, Delivery),
        ChatNeedle(model=MODEL, threads=threads).with_structured_output(Delivery).invoke,
        lambda text: llm.structured_predict(Delivery, PromptTemplate("{text}"), text=text),
    )

    def refused_or_not(extract: Callable[[str], object]) -> Callable[[str], None]:
        def ask(text: str) -> None:
            with suppress(ExtractionError):
                extract(text)

        return ask

    asks = dict(zip(INTERFACES, map(refused_or_not, ways), strict=True))
    for lines in (0, 100):

        def text(seed: int, lines: int = lines) -> str:
            filler = "".join(f"{prose(10, seed * lines + line)}.\n" for line in range(lines))
            return f"{filler}Send {2 + seed % 97} parcels to Priya Nair in Leeds."

        yield _fresh(f"Extraction from {f'{10 * lines:,} words' if lines else 'a sentence'}", asks, text)


def _review_rows(threads: int) -> Iterator[Across]:
    for size in (5, 1000):
        needle = Needle(many_tools(size), MODEL, threads=threads)

        def review(cups: int, needle: Needle = needle) -> object:
            calls = [Call("brew_tea", {"cups": cups, "blend": "jasmine"})]
            return needle.review(request=f"brew {cups} cups of jasmine tea", calls=calls, confidence=0.9)

        yield _fresh(f"`review` of a call, {size:,} tools", {"Needle": review}, int)


def _journal_rows(folder: Path, threads: int) -> Iterator[Across]:
    """What a journal adds to a step. The model's answer is fixed, since its time would hide the difference."""
    proposal = replace(Needle(TOOLS, MODEL, threads=threads)(_REQUEST), calls=[])
    for size, turns in ((5, 0), (1000, 30)):
        tools, history = many_tools(size), (Turn(_REQUEST, tuple(_CALLS), ("done",)),) * turns
        conversation = Conversation(_REQUEST, history)
        needle = Needle([replace(tool, function=print) for tool in Needle(tools).tools], MODEL, threads=threads)

        def times(
            journal: Path | None, tools: Any = tools, needle: Needle = needle, asked: Any = conversation
        ) -> list[float]:
            asks: dict[str, Ask] = interfaces(MODEL, threads, tools, journal=journal)
            asks["Needle"] = lambda each: needle.run(_REQUEST, history=each.history, journal=journal)
            return [median_of(lambda ask=ask: ask(asked), 41) for ask in asks.values()]

        with patch.object(Pipeline, "propose", return_value=proposal):
            added = (kept - plain for kept, plain in zip(times(folder / "journal.jsonl"), times(None), strict=True))
        work = f"What a journal adds, {size:,} tools" + f" and {turns} turns" * bool(turns)
        yield Across(work, dict(zip(INTERFACES, added, strict=True)))
