"""The Needle path from end to end, on the one trained Needle that we can ship. See recipes/tiny_needle."""

import functools
import json
import re
from pathlib import Path

import needle_rs
import pytest
from langchain.agents import create_agent
from llama_index.core.agent.workflow import FunctionAgent

from needle_adapters import Call, Needle
from needle_adapters.langchain import ChatNeedle
from needle_adapters.llamaindex import NeedleLLM
from needle_core.decoding.prompts import training_ids
from needle_core.decoding.prompts.needle import tool_json
from needle_core.engine.formats.cact import read_archive
from needle_core.engine.runtime import Feed
from needle_core.evaluation.examples import read_examples
from needle_core.evaluation.scoring import auroc
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Conversation
from recipes.tiny_needle.dialogues import PHRASINGS
from recipes.tiny_needle.tools import TOOLS, find_contact

MODEL = Path(__file__).parent / "fixtures" / "tiny_needle.cact"
UNSEEN = {
    row.conversation.request: list(row.calls) for row in read_examples(MODEL.with_name("tiny_needle_unseen.jsonl"))
}
SYSTEM = "date: 2027-03-09 Tue"


@pytest.fixture(scope="module")
def needle():
    return Needle(TOOLS, MODEL, SYSTEM)


@pytest.fixture(scope="module")
def proposals(needle):
    return dict(zip(UNSEEN, needle.batch(UNSEEN), strict=True))


def recording(ran):
    def record(function):
        @functools.wraps(function)
        def recorded(**arguments):
            ran.append(Call(function.__name__, arguments))
            return function(**arguments)

        return recorded

    return [record(function) for function in TOOLS]


def is_whole_job(ran, request):
    """Calling a person takes a second step, which uses the first one's result."""
    wanted = UNSEEN[request]
    dials = [Call("dial", find_contact(**call.arguments)) for call in wanted if call.name == "find_contact"]
    return sorted(map(repr, ran)) == sorted(map(repr, wanted + dials))


def test_it_is_small_and_stored_like_the_published_model():
    archive = read_archive(MODEL)
    assert MODEL.stat().st_size < 2_000_000
    assert (archive.weights["layers.0.q_proj"].bits, archive.weights["embedding"].bits) == (2, 4)
    assert archive.heads["confidence"]["probes"].bits == 4


def test_no_training_template_gives_an_unseen_phrasing():
    groups = [*PHRASINGS["commands"].values(), *PHRASINGS["statements"].values(), *PHRASINGS["refusals"].values()]
    values = PHRASINGS["values"] | {
        "on": "on|off",
        "extension": r"\d+",
        "minutes": r"\w+ min\w*",
        "length": r"\w+.min\w*",
    }

    def regex(pattern):
        optional = pattern.replace(".", r"\.").replace("[", "(").replace("]", ")?")
        return optional.format_map({name: f"({choices})" for name, choices in values.items()})

    frame = {name: regex(pattern) for name, pattern in PHRASINGS["frames"].items()}
    clause = "|".join(regex(pattern) for group in groups for pattern in group)
    request = "({opening} )?({negation} )?({0})({joint}({0}))?{closing}?[.?!]?".format(clause, **frame)
    trained = re.compile(request, re.IGNORECASE).fullmatch
    assert trained("Please turn off the hall light and call Ana back, thanks!")
    assert [request for request in UNSEEN if trained(request)] == []


def test_it_proposes_the_right_calls_for_unseen_phrasings(proposals):
    assert sum(proposal.calls == UNSEEN[request] for request, proposal in proposals.items()) >= 0.9 * len(UNSEEN)


def test_a_langchain_agent_serves_unseen_phrasings():
    ran, right = [], 0
    agent = create_agent(ChatNeedle(model=MODEL), tools=recording(ran), system_prompt=SYSTEM)
    for request in UNSEEN:
        ran.clear()
        agent.invoke({"messages": request})
        right += is_whole_job(ran, request)
    assert right >= 0.9 * len(UNSEEN)


async def test_a_llamaindex_agent_serves_unseen_phrasings():
    ran, right = [], 0
    agent = FunctionAgent(tools=recording(ran), llm=NeedleLLM(MODEL), system_prompt=SYSTEM)
    for request in UNSEEN:
        ran.clear()
        await agent.run(request)
        right += is_whole_job(ran, request)
    assert right >= 0.9 * len(UNSEEN)


def test_needle_rs_gives_the_same_first_calls(proposals):
    peer = needle_rs.V3Engine.load(str(MODEL))
    tools = f"[{','.join(map(tool_json, sorted(as_tools(TOOLS), key=lambda tool: tool.name)))}]"
    for request, proposal in proposals.items():
        theirs = peer.generate(request, tools, system=SYSTEM)
        assert theirs["reasoning"] == proposal.reasoning
        assert proposal.repairs or [Call(**call) for call in json.loads(theirs["tool_call"])] == proposal.calls


def test_the_head_rates_right_answers_above_wrong_ones(needle, proposals):
    model, answers = needle.model, list(proposals.values())

    def rating(request, answer):
        asked = Conversation(request, system=SYSTEM)
        prompt, tokens = training_ids(
            model.family, model.vocabulary, needle.tools, asked, answer.calls, answer.reasoning
        )
        context = model.runtime.start(prompt.pinned)
        model.runtime.extend([Feed(context, prompt.tokens + tokens[:-2], 0)])
        return context.confidence(), answer.calls == UNSEEN[request]

    pairs = [rating(request, answers[index - shift]) for index, request in enumerate(UNSEEN) for shift in (0, 43)]
    assert auroc(*zip(*pairs, strict=True)) > 0.75


def test_drafts_change_no_answer(needle, proposals):
    assert [needle(request) for request in UNSEEN] == list(proposals.values())


def test_it_reasons_follows_a_result_and_responds(needle):
    run = needle.run("call Maya")
    assert [(turn.reasoning, list(turn.calls)) for turn in run.turns[:2]] == [
        ("find_contact from Maya", [Call("find_contact", {"name": "Maya"})]),
        (f"dial from {find_contact('Maya')['extension']}", [Call("dial", find_contact("Maya"))]),
    ]
    assert needle(None, run.turns[:2]).ended == "reply"


def test_a_number_that_the_grammar_bends_does_not_run(needle):
    assert not needle.run("set a timer for 150 minutes").results
