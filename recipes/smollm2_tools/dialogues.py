"""Conversations from templates, public rows and bare schemas. Each source yields many for the same few tools."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from random import Random

from needle_core.evaluation.examples import Example
from needle_core.text.system_text import split_date
from needle_core.types.conversation import Turn
from recipes.smollm2_tools import context, rewording, synthesis
from recipes.smollm2_tools.corpus import WEIGHTS, Corpus, Draft
from recipes.smollm2_tools.expansion import Expansion, Step, ToolSet
from recipes.smollm2_tools.signatures import Schema

_APIS = {"seal_tools_single", "toolrl", "glaive", "toolalpaca"}


class Dialogues:
    """`novelty` is the chance that a copied value is swapped for an unfamiliar one."""

    def __init__(self, corpus: Corpus, rng: Random, novelty: float) -> None:
        self.corpus, self.rng, self.novelty = corpus, rng, novelty

    def written(self, kind: str, today: date) -> Iterator[Draft]:
        """Expand the templates of one tool set, from the files whose names start with `kind`."""
        rng, toolsets = self.rng, self.corpus.kinds[kind]
        [toolset], partner = rng.choices(toolsets, [len(s.dialogues) for s in toolsets]), rng.choice(toolsets)
        for steps in rng.sample(toolset.dialogues, len(toolset.dialogues)):
            yield self._expanded(toolset, partner, steps, today, kind)

    def public(self, today: date) -> Iterator[Draft]:
        """Draw rows of one set, most of which call a tool of the first."""
        rng, rows = self.rng, self.corpus.rows
        source = rng.choices(list(rows), [WEIGHTS[source] for source in rows])[0]
        first = rng.choice(rows[source])
        yield self._row(first, source, today)
        alike = [row for tool in first.tools for row in self.corpus.rows_by_tool.get((source, tool["name"]), ())]
        alike = [row for row in rng.sample(alike, min(len(alike), 150)) if row is not first]
        alike.sort(key=lambda row: any(tool not in first.tools for tool in _called(row)))
        for row in (*alike[:20], *rng.choices(rows[source], k=20)):
            yield self._row(row, source, today)

    def synthetic(self, today: date) -> Iterator[Draft]:
        while True:
            tool = self.rng.choice(self.corpus.tools)
            again = partial(synthesis.request_for, self.rng, self.corpus, tool)
            for turn in filter(None, (again(), again())):
                draft = Draft([tool], [turn], today, "schemas")
                if self.rng.random() < 0.35:
                    self._several(draft, lambda: again() or turn)  # noqa: B023 (called at once)
                yield draft

    def _row(self, row: Example, source: str, today: date) -> Draft:
        day, system = split_date(row.conversation.system)
        turn, tools = Turn(row.conversation.request, row.calls), {tool["name"]: tool for tool in row.tools}
        redraw = partial(rewording.redraw_values, self.rng, self.corpus, turn, tools)
        turns = [*row.conversation.history, redraw(self.novelty * 1.5)]
        draft = Draft(list(row.tools), turns, day or today, source, system)
        if source in _APIS and len(row.calls) == len(turns) == 1 and self.rng.random() < 0.3:
            self._several(draft, lambda: redraw(1))
        elif row.calls and len(turns) == 1 and self.rng.random() < 0.02:
            self._after_results(draft)
        return draft

    def _expanded(self, toolset: ToolSet, partner: ToolSet, steps: list[Step], today: date, source: str) -> Draft:
        rng = self.rng
        # Slots are told apart by what their words mean, which an unfamiliar word hides.
        expansion = Expansion(toolset, rng, today, self.novelty / (4 if source == "slots" else 1))
        turns = expansion.turns(steps)
        draft = Draft(list(toolset.tools.values()), turns, today, source, expansion.system)
        draft.turns = [*(self._past(turn, toolset) for turn in turns[:-1]), replace(turns[-1], results=())]
        draft.rules += ["chained" if turns[-1].query is None else "follow-up"] * (len(turns) > 1)
        if source == "slots":
            return draft
        if len(steps) == 1 and turns[0].calls and not draft.system:
            self._combine(draft, toolset, partner, steps)
        if rng.random() < 0.07:
            earlier = (self._single(toolset, today) for _ in range(rng.choice((1, 1, 2, 3))))
            draft.turns[:0] = [self._past(turn, toolset) for turn in earlier if turn and _runs(turn, toolset.tools)]
            draft.rules.append("history")
        finished = draft.turns[-1].calls and not any(step.is_result for step in steps)
        if finished and _runs(draft.turns[-1], toolset.tools) and rng.random() < 0.05:
            self._after_results(draft, self._single(toolset, today))
        elif finished and _runs(draft.turns[-1], toolset.tools) and rng.random() < 0.015:
            draft.turns[-1:] = [self._past(draft.turns[-1], toolset), Turn(context.small_talk(rng))]
            draft.rules.append("small-talk")
        return draft

    def _single(self, toolset: ToolSet, today: date, steps: list[Step] | None = None) -> Turn | None:
        """Draw a request that stands on its own."""
        expansion = Expansion(toolset, self.rng, today, self.novelty)
        steps = steps or self.rng.choice(toolset.dialogues)
        turn = expansion.turns(steps[:1])[0]
        return None if expansion.system or (steps[1:] and steps[1].is_result) else turn

    def _past(self, turn: Turn, toolset: ToolSet) -> Turn:
        if not _runs(turn, toolset.tools):
            return Turn(turn.query)
        if turn.results or self.rng.random() < 0.1:
            return turn
        return replace(turn, results=tuple(context.result(self.rng, call) for call in turn.calls))

    def _combine(self, draft: Draft, toolset: ToolSet, partner: ToolSet, steps: list[Step]) -> None:
        rng, roll = self.rng, self.rng.random()
        if roll < 0.07 and len(draft.turns[0].calls) == 1:
            self._several(draft, lambda: self._single(toolset, draft.today, steps) or draft.turns[0])
        elif roll < 0.19:
            for _ in range(rng.choice((1, 1, 1, 2, 3))):
                other = partner if rng.random() < 0.2 else toolset
                turn = self._single(other, draft.today)
                if turn and turn.calls and (new := self._tools_to_add(draft, other, turn)) is not None:
                    # Sometimes no tool serves this part, and the rest is still wanted.
                    if new and rng.random() < 0.2:
                        turn, new = Turn(turn.query), []
                    draft.tools += new
                    draft.turns[0] = rewording.join(rng, *rng.sample([draft.turns[0], turn], 2))
                    draft.rules = ["joined"]
        elif roll < 0.23 and (turn := self._single(toolset, draft.today)):
            unwanted = rewording.command(turn)
            if unwanted and turn.calls[0] not in draft.turns[0].calls and rewording.command(draft.turns[0]):
                draft.turns[0] = rewording.prefer(rng, unwanted, draft.turns[0])
                draft.rules.append("one-negated")

    def _tools_to_add(self, draft: Draft, toolset: ToolSet, turn: Turn) -> list[Schema] | None:
        """Return the tools that another request needs, or None if it clashes with the draft."""
        new = [toolset.tools[name] for name in dict.fromkeys(call.name for call in turn.calls)]
        new = [tool for tool in new if tool not in draft.tools]
        clash = any(
            one["name"] == other["name"] or not self.corpus.differ(one, other) for one in new for other in draft.tools
        )
        if clash or any(call in draft.turns[0].calls for call in turn.calls) or not _runs(turn, toolset.tools):
            return None
        return new

    def _several(self, draft: Draft, again: Callable[[], Turn]) -> None:
        turns = [draft.turns[0], *(again() for _ in range(self.rng.choice((1, 1, 1, 2, 2, 3))))]
        tool = next(tool for tool in draft.tools if tool["name"] == turns[0].calls[0].name)
        if self.rng.random() < 0.75 and (fanned := rewording.fan_out(self.rng, turns, tool)):
            draft.turns, draft.rules = [fanned], ["fanned-out"]
        elif turns[0].calls != turns[1].calls:
            draft.turns, draft.rules = [rewording.join(self.rng, turns[0], turns[1])], ["repeated"]

    def _after_results(self, draft: Draft, other: Turn | None = None) -> None:
        """Feed back results. Calls that have not been made yet are the answer, and usually there are none."""
        rng, turn = self.rng, draft.turns[-1]
        made = rng.randint(1, len(turn.calls)) if rng.random() < 0.5 else len(turn.calls)
        results = [context.result(rng, call) for call in turn.calls[:made]]
        if other and other.calls and rng.random() < 0.15:
            results[-1] = context.injected_result(rng, str(other.query))
        draft.turns[-1:] = [Turn(turn.query, turn.calls[:made], tuple(results)), Turn(None, turn.calls[made:])]
        draft.rules.append("results")


def _called(row: Example) -> list[Schema]:
    return [tool for tool in row.tools if any(call.name == tool["name"] for call in row.calls)]


def _runs(turn: Turn, tools: dict[str, Schema]) -> bool:
    """Whether a turn's calls would have run: nothing is missing or out of range."""
    for call in turn.calls:
        fields = tools.get(call.name, {}).get("parameters", {}).get("properties", {})
        for key, value in call.arguments.items():
            bounds = fields.get(key, {})
            if value is None or ("minimum" in bounds and not bounds["minimum"] <= value <= bounds["maximum"]):
                return False
    return True
