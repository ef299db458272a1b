"""Questions for retrievers and search engines. The query is the question, unless the request names its terms."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import context, rewording, texts, values
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.signatures import Schema, tool

_NAMES = "(@|@|search_@|search_@|retrieve_@|query_@|@_retriever|@_search|@_tool|ask_@|lookup_@)"
_DESCRIPTIONS = (
    "(Search|Searches|Search and return information about|Look up|Query|Retrieve passages from) @",
    "(Useful for|Use this for|Use this tool for any|Answers) questions about @",
    "(Provides information about|Contains|A knowledge base of) @.(| Use a detailed plain text question as input.)",
    "Useful for when you (need|want) to answer (questions|queries) about @.(| Input should be a full question.)",
)
_QUERIES = (
    "(query|query|query|input|input|question|q|search_query): str",
    "query: str # (query to look up in retriever|The search query|What to look for|A natural language question)",
)
_OPTIONS = ("top_k?: int = 5", "max_results?: int", "filter?: dict", "include_domains?: list[str]", "min_score?: float")
_WEB = (
    "(web_search|search|internet_search|search_web|search_engine|google|wikipedia|duck_search|online_lookup)",
    "(Search the web|Search the internet for information|A search engine. Useful for current events and general facts"
    "|A wrapper around a web search. Input should be a search query|Look things up online|Call to surf the web)",
)
_UNSPECIFIC = (
    "(retrieve|retriever|search_docs|knowledge_base|query_engine_tool|retrieve_context|search_documents|rag|vector_search)",
    "(Retrieve information related to a query|Search the knowledge base|Search the indexed documents"
    "|Run a natural language query against the documents|Fetch relevant passages to help answer a question|)",
)
_TRIVIA = (
    "(who is|who was|what is known about|how old is) {person}",
    "what is the (population|capital|currency|main export) of {country}",
    "who won the (World Cup|Tour de France|Nobel Peace Prize|Super Bowl) in (1998|2014|2022)",
    "(what's the latest news on|who owns|who founded|what happened to) {company}",
    "(what does @ mean|where does the word @ come from|how tall is the tallest building in {city})",
)
_FILINGS = (
    "what (was|were) @'s (revenue|net income|risk factors|operating costs|headcount)",
    "(how fast did @ grow|how much did @ spend on research|did @ make a profit|summarize @'s outlook)",
)
_WRITINGS = (
    "what does @ (say|write|think) about (testing|hiring|habits|remote teams|pricing|failure)",
    "(what did @ do (growing up|after college)|where did @ study|how does @ define success)",
)
_ACTIONS = (
    "(send {first} the @|delete the @ folder|book a table for two|set a timer for ten minutes|pay {first} 20"
    "|turn off the lights|write me a poem|my name is {first}|call {first}|order more paper|what's 12 times 31)"
)
_LEADS = "(quick question(:|,)|hey,|hi!|I was wondering,|sorry,|one more thing:|can you check,|remind me,|ok so) "
_COMMANDS = "(search for|look up|find (something|info|anything) (on|about)|search|tell me about|I need details on) @"


class _Base(NamedTuple):
    name: str
    holds: str
    questions: list[str]


@cache
def _bases() -> list[_Base]:
    lines = Path(__file__).with_name("knowledge.txt").read_text(encoding="utf-8").splitlines()[1:]
    return [_Base(f"({name})", holds, questions) for name, holds, *questions in (line.split(" ; ") for line in lines)]


def drafts(rng: Random, corpus: Corpus, today: date) -> Iterator[Draft]:
    library = _Library(rng, corpus)
    while True:
        yield Draft(library.offered, library.dialogue(), today, "searches", tempting=library.offered[0]["name"])


class _Library:
    """A retriever for each of some knowledge bases, perhaps a general search, and perhaps unrelated tools."""

    def __init__(self, rng: Random, corpus: Corpus) -> None:
        self.rng, self.every = rng, corpus.side(_bases())
        count = rng.choice((0, 0, 1, 1, 1, 2, 3, 3))
        self.bases = _namesakes(rng) if rng.random() < 0.25 else rng.sample(self.every, count)
        arguments = [choose(rng, rng.choice(_QUERIES)), *(each for each in _OPTIONS if rng.random() < 0.12)]
        naming, wording = choose(rng, _NAMES), choose(rng, rng.choice(_DESCRIPTIONS))
        self.retrievers = [
            tool(naming.replace("@", choose(rng, name)), wording.replace("@", choose(rng, holds)), *arguments)
            for name, holds, _ in self.bases
        ]
        name, job = _WEB if self.bases or rng.random() < 0.5 else _UNSPECIFIC
        general = tool(choose(rng, name), choose(rng, job), *arguments)
        self.general = general if not self.bases or rng.random() < 0.2 else None
        self.unrelated = list(rng.choice(corpus.kinds["devices"]).tools.values())[:2] if rng.random() < 0.3 else []
        self.offered = [*self.retrievers, *filter(None, [self.general]), *self.unrelated]

    def dialogue(self) -> list[Turn]:
        rng, roll = self.rng, self.rng.random()
        if roll < 0.08:
            return [Turn(context.small_talk(rng))]
        if roll < 0.16 and not self.unrelated:
            return [Turn(texts.worded(rng, _ACTIONS))]
        if roll < 0.3 and self.general and not self.bases:
            terms = texts.TEXTS[rng.choice(("keywords", "company", "person"))](rng)
            return [Turn(choose(rng, _COMMANDS).replace("@", terms), (_call(self.general, terms),))]
        if not self.bases:
            return [self._asking(self.general, _TRIVIA if rng.random() < 0.25 else rng.choice(self.every).questions)]
        if roll < 0.3:
            return [self._asking(self.general, _TRIVIA[1:3])]
        index = rng.randrange(len(self.bases))
        turn, second = (self._asking(self.retrievers[each], self.bases[each].questions) for each in (index, index - 1))
        if roll < 0.36 and self.bases[1:]:
            return [rewording.join(rng, turn, second) if str(turn.query).endswith("?") else turn]
        if roll < 0.46:
            return [Turn(turn.query, turn.calls, (values.fake(rng, "paragraph"),)), rng.choice((Turn(None), second))]
        return [turn]

    def _asking(self, chosen: Schema | None, patterns: Sequence[str]) -> Turn:
        rng = self.rng
        question = texts.worded(rng, rng.choice(patterns)) + "?" * (rng.random() < 0.7)
        question = question[0].upper() + question[1:] if rng.random() < 0.6 else question
        lead = choose(rng, _LEADS) if rng.random() < 0.15 else ""
        return Turn(lead + question, (_call(chosen, question),) if chosen else ())


def _call(chosen: Schema, query: str) -> Call:
    return Call(chosen["name"], {next(iter(chosen["parameters"]["properties"])): query})


def _namesakes(rng: Random) -> list[_Base]:
    """Return bases of one kind, which only a name tells apart."""
    name, holds, questions = rng.choice(
        (
            ("@_(10k|report|financials)", "@'s (financials|annual report) for (2021|2024|last year)", _FILINGS),
            ("@_(blog|essays|posts)", "(blog posts by @|@'s essays|the life and writings of @)", _WRITINGS),
        )
    )
    name, holds = choose(rng, name), choose(rng, holds)
    names = dict.fromkeys(values.fake(rng, "last_name") for _ in range(rng.randint(1, 3)))
    return [
        _Base(name.replace("@", each.lower()), holds.replace("@", each), [q.replace("@", each) for q in questions])
        for each in names
    ]
