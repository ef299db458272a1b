"""What the parts around the network cost: masks, gates and adapters."""

from collections.abc import Iterator
from itertools import count, repeat
from typing import Any
from unittest.mock import patch

import numpy as np
from langchain_core.language_models import GenericFakeChatModel

from benchmarks.interfaces import interfaces
from benchmarks.timing import Row, mean_over, median_of
from benchmarks.workloads import REPLAYED_REQUEST, REQUESTS, TOOLS, many_tools
from needle_adapters import Needle, Router
from needle_core.decoding.matcher import grammar_for
from needle_core.decoding.prompts.base import calls_json
from needle_core.gates.review import review
from needle_core.pipeline.pipeline import Pipeline
from needle_core.tools.definitions import as_tools
from needle_core.types.answer import Answer
from needle_core.types.conversation import Conversation


def overhead_rows(threads: int) -> Iterator[Row]:
    needle, router = Needle(TOOLS, "smollm2-tools", threads=threads), Router()
    model, tools = needle.model, as_tools(many_tools(20))
    grammar = grammar_for(
        model.vocabulary, model.runtime.vocab_size, tools, may_be_empty=True, parallel=True, nullable=True
    )
    answers = [model.vocabulary.encode(calls_json(calls)) for calls in REQUESTS.values()]

    def follow() -> None:
        for tokens in answers:
            with grammar.matcher() as matcher:
                for token in tokens:
                    matcher.forced_tokens()
                    matcher.allowed_among(np.array([token, 500, 1000]))
                    matcher.consume(token)

    yield Row("The grammar, 20 tools", median_of(follow) / sum(map(len, answers)), "ms/token")

    def judge(request: str) -> None:
        # New wording each time, so that nothing about the request is cached.
        conversation = Conversation(request + " " * next(spaces), system="date: 2027-03-09")
        router.decide(review(Answer(tuple(REQUESTS[request]), confidence=0.9), conversation, needle.tools, model))

    spaces = count()
    yield Row("Evidence and routing", mean_over(judge, REQUESTS, 21))

    fake: Any = GenericFakeChatModel(messages=repeat("done"))
    with patch.object(Pipeline, "propose", return_value=needle(REPLAYED_REQUEST)):
        times = {
            name: median_of(lambda ask=ask: ask(Conversation(REPLAYED_REQUEST)), 501)
            for name, ask in interfaces(model, threads).items()
        }
    framework = median_of(lambda: fake.invoke(REPLAYED_REQUEST), 501)
    yield Row(
        "`ChatNeedle`, beyond the core call and an empty chat model", times["ChatNeedle"] - times["Needle"] - framework
    )
    yield Row("`NeedleLLM`, beyond the core call, with LlamaIndex's own time", times["NeedleLLM"] - times["Needle"])
