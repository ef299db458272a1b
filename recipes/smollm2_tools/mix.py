"""The endless mix of training examples. Run it to print some."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from random import Random

from needle_core.evaluation.examples import Example
from needle_core.text.system_text import split_date
from needle_core.types.conversation import Call, Conversation, Turn
from recipes.smollm2_tools import catalogues, context, redesigns, rewording, synthesis
from recipes.smollm2_tools.corpus import WEIGHTS, Corpus, Draft
from recipes.smollm2_tools.expansion import Expansion, Step, ToolSet
from recipes.smollm2_tools.signatures import Schema

SHARES = (58, 35, 7)  # Of model-written templates, public rows and requests made from a schema.
FORCED = "forced"

# Sources whose requests name one job that no other tool of the row does, and those that label every stated value.
_CLEAR_TOOL = {"toolsets", "schemas", "seal_tools_single", "toolrl", "glaive", "acebench", "ha_intents", "home_llm"}
_ALL_VALUES = {"toolsets", "schemas", "sgd", "sgd_extract", "e2e_extract", "restaurants8k_extract"}
_APIS = {"seal_tools_single", "toolrl", "glaive", "toolalpaca"}


class Mix:
    """`novelty` is the chance that a copied value is swapped for an unfamiliar one."""

    def __init__(self, corpus: Corpus, seed: int, novelty: float = 0.22, shares: Sequence[int] = SHARES) -> None:
        self.corpus, self.rng, self.novelty = corpus, Random(seed), novelty
        self.shares = shares if corpus.rows else (1, 0, 0)
        self.dialogues = [(toolset, steps) for toolset in corpus.toolsets for steps in toolset.dialogues]
        self.chains = [pair for pair in self.dialogues if any(step.is_result for step in pair[1])]

    def draw(self) -> Example:
        """Return an example whose source is followed by the rules that made it, as in `toolsets+joined`."""
        rng = self.rng
        today = date(2024, 1, 1) + timedelta(rng.randrange(3000))
        draft = rng.choices((self._written, self._public, self._synthetic), self.shares)[0](today)
        if rng.random() < 0.3 and draft.source in _CLEAR_TOOL:
            redesigns.redesign(rng, self.corpus, draft)
        without = self._change_answer(draft)
        catalogues.shortlist(rng, self.corpus, draft, without)
        if not draft.tools:
            return self.draw()
        if without and len(draft.tools) == 1 and rng.random() < 0.15:
            self._force(draft, without)
        draft.turns = [turn if turn.query is None else rewording.roughen(rng, turn) for turn in draft.turns]
        catalogues.Restyling(rng, self.corpus, draft).apply()
        system = context.system_text(rng, draft.system) if rng.random() < 0.25 else draft.system
        *history, last = draft.turns
        conversation = Conversation(last.query, tuple(history), f"date: {draft.today}; {system}".removesuffix("; "))
        return Example(tuple(draft.tools), conversation, last.calls, source="+".join([draft.source, *draft.rules]))

    def _public(self, today: date) -> Draft:
        rng, rows = self.rng, self.corpus.rows
        source = rng.choices(list(rows), [WEIGHTS[source] for source in rows])[0]
        row = rng.choice(rows[source])
        day, system = split_date(row.conversation.system)
        turn = Turn(row.conversation.request, row.calls)
        redraw = partial(rewording.redraw_values, rng, self.corpus, turn, {tool["name"]: tool for tool in row.tools})
        draft = Draft(
            list(row.tools), [*row.conversation.history, redraw(self.novelty * 1.5)], day or today, source, system
        )
        if source in _APIS and len(row.calls) == len(draft.turns) == 1 and rng.random() < 0.3:
            self._several(draft, lambda: redraw(1))
        return draft

    def _synthetic(self, today: date) -> Draft:
        tool = self.rng.choice(self.corpus.tools)
        again = partial(synthesis.request_for, self.rng, self.corpus, tool)
        if not (turn := again()):
            return self._synthetic(today)
        draft = Draft([tool], [turn], today, "schemas")
        if self.rng.random() < 0.35:
            self._several(draft, lambda: again() or turn)
        return draft

    def _written(self, today: date) -> Draft:
        rng = self.rng
        toolset, steps = rng.choice(self.dialogues)
        # Dialogues are few and teach the most, so one is sometimes drawn in place of a single request.
        if rng.random() < 0.08:
            toolset, steps = max(rng.sample(self.dialogues, 12), key=lambda pair: len(pair[1]))
        elif rng.random() < 0.025 and self.chains:
            toolset, steps = rng.choice(self.chains)
        expansion = Expansion(toolset, rng, today, self.novelty)
        turns = expansion.turns(steps)[: rng.choice((len(steps), rng.randint(1, len(steps))))]
        draft = Draft(list(toolset.tools.values()), turns, today, "toolsets", expansion.system)
        draft.turns = [*(self._past(turn, toolset) for turn in turns[:-1]), replace(turns[-1], results=())]
        draft.rules += ["chained" if turns[-1].query is None else "follow-up"] * (len(turns) > 1)
        if len(steps) == 1 and turns[0].calls and not draft.system:
            self._combine(draft, toolset, steps)
        if rng.random() < 0.12:
            earlier = (self._single(toolset, today) for _ in range(rng.choice((1, 1, 2, 3))))
            draft.turns[:0] = [self._past(turn, toolset) for turn in earlier if turn and _runs(turn, toolset.tools)]
            draft.rules.append("history")
        finished = draft.turns[-1].calls and not any(step.is_result for step in steps)
        if finished and _runs(draft.turns[-1], toolset.tools) and rng.random() < 0.08:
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

    def _combine(self, draft: Draft, toolset: ToolSet, steps: list[Step]) -> None:
        rng, roll = self.rng, self.rng.random()
        if roll < 0.09 and len(draft.turns[0].calls) == 1:
            self._several(draft, lambda: self._single(toolset, draft.today, steps) or draft.turns[0])
        elif roll < 0.25:
            for _ in range(rng.choice((1, 1, 1, 2, 3))):
                other = rng.choice(self.corpus.toolsets) if rng.random() < 0.2 else toolset
                turn = self._single(other, draft.today)
                if turn and turn.calls and (new := self._tools_to_add(draft, other, turn)) is not None:
                    # Sometimes no tool serves this part, and the rest is still wanted.
                    if new and rng.random() < 0.2:
                        turn, new = Turn(turn.query), []
                    draft.tools += new
                    draft.turns[0] = rewording.join(rng, *rng.sample([draft.turns[0], turn], 2))
                    draft.rules = ["joined"]
        elif roll < 0.33 and (turn := self._single(toolset, draft.today)):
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

    def _change_answer(self, draft: Draft) -> Schema | None:
        """Sometimes turn a request into one that must not run. Return the tool to withhold, if that is how."""
        rng, turn, roll = self.rng, draft.turns[-1], self.rng.random()
        if len(draft.turns) > 1 or not turn.calls:
            return None
        if draft.source != "toolsets" and roll > 0.97:
            self._after_results(draft)
        elif len(turn.calls) > 1:
            return None
        elif roll < 0.14 and draft.source in _CLEAR_TOOL:
            draft.turns, draft.rules = [Turn(turn.query)], ["tool-removed"]
            return next(tool for tool in draft.tools if tool["name"] == turn.calls[0].name)
        elif 0.14 < roll < 0.26 and (imperative := rewording.command(turn)):
            draft.turns, draft.rules = [rewording.negate(rng, imperative)], ["negated"]
            draft.tempting = turn.calls[0].name
        elif 0.3 < roll < 0.35 and draft.source in _ALL_VALUES and catalogues.require_unstated(rng, draft):
            draft.rules.append("unstated")
        return None

    def _force(self, draft: Draft, wanted: Schema) -> None:
        """A forced call to a tool that has nothing to do with the request must invent no values."""
        tool = self.rng.choice(self.corpus.tools)
        required = tool["parameters"].get("required", ())
        if self.corpus.differ(tool, wanted) and not set(required) & {
            *redesigns.FREE_TEXTS,
            *wanted["parameters"]["properties"],
        }:
            draft.tools, draft.rules = [tool], [FORCED]
            draft.turns = [Turn(draft.turns[0].query, (Call(tool["name"], dict.fromkeys(required)),))]


def _runs(turn: Turn, tools: dict[str, Schema]) -> bool:
    """Whether a turn's calls would have run: nothing is missing or out of range."""
    for call in turn.calls:
        fields = tools.get(call.name, {}).get("parameters", {}).get("properties", {})
        for key, value in call.arguments.items():
            bounds = fields.get(key, {})
            if value is None or ("minimum" in bounds and not bounds["minimum"] <= value <= bounds["maximum"]):
                return False
    return True


def held_out(count: int, seed: int = 0, public: Path | None = None) -> list[Example]:
    """Draw examples from tool sets, and public rows, that training never sees.

    A null argument or a number out of range is what the model should write, and means that the call must not run.
    """
    mix = Mix(Corpus(public, held_out=True), seed, novelty=0.03, shares=(7, 3, 0))
    examples = (mix.draw() for _ in range(2 * count + 9))
    return [example for example in examples if FORCED not in example.source][:count]


def describe(example: Example) -> str:
    conversation = example.conversation
    lines = [f"[{example.source}] {conversation.system} {[tool['name'] for tool in example.tools]}"]
    for turn in (*conversation.history, Turn(conversation.request, example.calls)):
        calls = "; ".join(f"{call.name}({call.arguments})" for call in turn.calls) or "none"
        lines.append(f"  {turn.query or ''} -> {calls}" + f" << {list(turn.results)}" * bool(turn.results))
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, help="the folder of public training files")
    parser.add_argument("--count", type=int, default=20)
    options = parser.parse_args()
    mix = Mix(Corpus(options.public, held_out=False), seed=0)
    print(*(describe(mix.draw()) for _ in range(options.count)), sep="\n")
