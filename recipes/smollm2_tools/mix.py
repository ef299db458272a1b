"""The endless mix of training examples. Run it to print some."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random

from needle_core.decoding.prompts.compact import SYSTEM_CHARACTERS
from needle_core.evaluation.examples import Example
from needle_core.types.conversation import Call, Conversation, Turn
from recipes.smollm2_tools import catalogues, context, documents, homes, records, redesigns, rewording, searches
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.dialogues import Dialogues

# How many catalogues in a hundred each source gives.
SHARES = {
    # Templates, by the first word of their files' names.
    "basics": 0.5,
    "business": 4,
    "chains": 2,
    "devices": 3,
    "functions": 11.5,
    "library": 6,
    "servers": 46,
    "slots": 5,
    # Rows of the public sets.
    "public": 9,
    # Made by rule.
    "documents": 2,
    "homes": 4,
    "records": 3,
    "schemas": 1,
    "searches": 3,
}
FORCED = "forced"

# Sources that label every stated value, and those whose requests name one job that no other tool of the row does.
_WRITTEN = {"basics", "business", "chains", "devices", "functions", "library", "servers", "schemas"}
_ALL_VALUES = {*_WRITTEN, "sgd", "sgd_extract", "e2e_extract", "restaurants8k_extract"}
_CLEAR_TOOL = {*_WRITTEN, "seal_tools_single", "toolrl", "glaive", "acebench", "ha_intents", "home_llm"}
_VERBATIM = {"documents", "searches"}  # A changed word would change the answer.


class Mix:
    """Draws many conversations for each catalogue, since its tokens are then computed once for all of them."""

    def __init__(self, corpus: Corpus, seed: int, novelty: float = 0.22, shares: Mapping[str, float] = SHARES) -> None:
        self.corpus, self.rng = corpus, Random(seed)
        dialogues = Dialogues(corpus, self.rng, novelty)
        self.sources: dict[str, Callable[[date], Iterator[Draft]]] = {
            **{kind: partial(dialogues.written, kind) for kind in corpus.kinds},
            **({"public": dialogues.public} if corpus.rows else {}),
            "schemas": dialogues.synthetic,
            "records": partial(records.drafts, self.rng, dialogues),
            "searches": partial(searches.drafts, self.rng, corpus),
            "documents": partial(documents.drafts, self.rng, corpus),
            "homes": partial(homes.drafts, self.rng, corpus),
        }
        self.shares = [shares.get(source, 0) for source in self.sources]

    def draw(self, count: int = 12) -> list[Example]:
        """Return examples with the same tools. Each one's source is followed by its rules, as in `devices+joined`."""
        rng, today = self.rng, date(2024, 1, 1) + timedelta(self.rng.randrange(3000))
        source = rng.choices(list(self.sources.values()), self.shares)[0]
        tools, drafts = catalogues.gather(rng, self.corpus, map(self._reworded, source(today)), count)
        if len(tools) > 1 and drafts[0].source in _CLEAR_TOOL and rng.random() < 0.55:
            tools, drafts = catalogues.withhold(rng, tools, drafts)
        if not tools or not drafts:
            return self.draw(count)
        # The rules that change tools see all the conversations as one.
        whole = Draft(tools, [turn for draft in drafts for turn in draft.turns], today, drafts[0].source)
        self._vary_tools(whole)
        turns, frame = iter(whole.turns), context.system_frame(rng) if rng.random() < 0.25 else "@"
        examples = []
        for draft in drafts:
            own = list(islice(turns, len(draft.turns)))
            examples += _examples(replace(draft, tools=whole.tools, turns=own, rules=draft.rules + whole.rules), frame)
        return examples

    def _reworded(self, draft: Draft) -> Draft:
        rng, turn = self.rng, draft.turns[-1]
        if draft.source in _VERBATIM:
            return draft
        if len(draft.turns) == len(turn.calls) == 1:
            if rng.random() < 0.13 and (imperative := rewording.command(turn)):
                draft.turns, draft.rules = [rewording.negate(rng, imperative)], ["negated"]
                draft.tempting = turn.calls[0].name
            elif not draft.system and draft.source != "homes" and rng.random() < 0.07:
                draft.system = context.rival_fact(rng, self.corpus, turn.calls[0])
                draft.rules += ["rival-fact"] * bool(draft.system)
        draft.turns = [turn if turn.query is None else rewording.roughen(rng, turn) for turn in draft.turns]
        return draft

    def _vary_tools(self, whole: Draft) -> None:
        rng = self.rng
        if whole.calls and whole.source in _CLEAR_TOOL:
            if rng.random() < 0.006:
                self._force(whole)
            elif rng.random() < 0.6:
                redesigns.redesign(rng, self.corpus, whole)
        if whole.calls and whole.source in _ALL_VALUES and rng.random() < 0.2:
            catalogues.require_unstated(rng, whole)
        if whole.calls and whole.source in _CLEAR_TOOL and FORCED not in whole.rules and rng.random() < 0.07:
            catalogues.deprecate(rng, whole)
            whole.rules.append("deprecated")
        catalogues.Restyling(rng, self.corpus, whole).apply()

    def _force(self, whole: Draft) -> None:
        """A forced call to a tool that has nothing to do with the request must invent no values."""
        tool = self.rng.choice(self.corpus.tools)
        required = tool["parameters"].get("required", ())
        taken = {*redesigns.FREE_TEXTS, *(key for call in whole.calls for key in call.arguments)}
        if all(self.corpus.differ(tool, own) for own in whole.tools) and taken.isdisjoint(required):
            whole.tools, whole.rules = [tool], [FORCED]
            whole.turns = [Turn(turn.query, (Call(tool["name"], dict.fromkeys(required)),)) for turn in whole.turns]


def _examples(draft: Draft, frame: str) -> Iterator[Example]:
    """Yield the last turn, and each earlier one that shows its whole answer."""
    before, _, after = frame.partition("@")
    text = ("\n" if "\n" in draft.system else " ").join(filter(None, (before.strip(), draft.system, after.strip())))
    # A longer text would be cut, perhaps where the answer stands.
    system = f"date: {draft.today}; {draft.system if len(text) > SYSTEM_CHARACTERS[3] else text}".removesuffix("; ")
    for index, turn in enumerate(draft.turns):
        if index == len(draft.turns) - 1 or (turn.calls and "results" not in draft.rules):
            conversation = Conversation(turn.query, tuple(draft.turns[:index]), system)
            yield Example(tuple(draft.tools), conversation, turn.calls, source="+".join([draft.source, *draft.rules]))


def held_out(count: int, seed: int = 0, public: Path | None = None) -> list[Example]:
    """Draw examples from tool sets, and public rows, that training never sees.

    A null argument or a number out of range is what the model should write, and means that the call must not run.
    """
    mix = Mix(Corpus(public, held_out=True), seed, novelty=0.03, shares=SHARES | {"schemas": 0})
    examples: list[Example] = []
    while len(examples) < count:
        drawn = [example for example in mix.draw(6) if FORCED not in example.source]
        examples += mix.rng.sample(drawn, min(len(drawn), 2))
    return examples[:count]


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
    parser.add_argument("--count", type=int, default=5, help="how many catalogues")
    options = parser.parse_args()
    mix = Mix(Corpus(options.public, held_out=False), seed=0)
    print(*(describe(example) for _ in range(options.count) for example in mix.draw()), sep="\n")
