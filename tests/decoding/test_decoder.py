import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.replay import replaying
from needle_adapters import Call, Turn
from needle_core.decoding import answering, matcher
from needle_core.decoding.answering import Options, answer_all
from needle_core.decoding.cursor import Cursor
from needle_core.decoding.decoder import MAX_REASONING_TOKENS
from needle_core.decoding.prefix_cache import PREFIXES, TURNS, ContextCache
from needle_core.decoding.prompts import training_ids
from needle_core.decoding.sampling import Sampler, Sampling
from needle_core.engine.runtime import Feed
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Conversation

DATED = "date: 2027-03-09 Tue"
GREEDY = Options("auto", True, Sampling(), 512, None, "cpu")
REQUESTS = [
    "dim the living room lights to 40",
    "lock the front door and tell me the weather in Kuala Lumpur",
    "order me a pizza",
    "set the brightness in the study to 150",
    "Is it raining in São Paulo?",
    "lock the garden door",
    "what's the weather",
]
DIM = Call("dim_lights", {"room": "living room", "level": 40})


class Counting:
    def __init__(self, runtime):
        self.runtime, self.passes, self.tokens = runtime, 0, 0

    def __getattr__(self, name):
        return getattr(self.runtime, name)

    def extend(self, feeds):
        self.passes += 1
        self.tokens += sum(len(feed.tokens) for feed in feeds)
        return self.runtime.extend(feeds)


def script(*calls, reasoning="r"):
    listed = json.dumps([{"name": call.name, "arguments": call.arguments} for call in calls], separators=(",", ":"))
    return f"<think>\n{reasoning}\n</think>\n<tool_call>{listed}</tool_call>"


def ask(model, tools, request=REQUESTS[0], history=(), **changes):
    return answer_all(model, [Conversation(request, history, DATED)], as_tools(tools), replace(GREEDY, **changes))[0]


def test_needles_confidence_pools_everything_before_the_closing_marker(needle3, home_tools):
    answer = ask(replaying(needle3, script(DIM, reasoning="'living room' -> room")), home_tools)
    assert (answer.calls, answer.ended, answer.reasoning) == ((DIM,), "calls", "'living room' -> room")
    asked = Conversation(REQUESTS[0], system=DATED)
    prompt, written = training_ids(
        needle3.family, needle3.vocabulary, as_tools(home_tools), asked, [DIM], answer.reasoning
    )
    context = needle3.runtime.start(prompt.pinned)
    needle3.runtime.extend([Feed(context, prompt.tokens + written[:-2])])
    assert answer.confidence == pytest.approx(context.confidence(), abs=1e-6)
    assert (answer.input_tokens, answer.output_tokens) == (len(prompt.tokens), len(written) - 2)


def test_needle_2_may_skip_its_reasoning(needle2, home_tools):
    with_reasoning = ask(replaying(needle2, script(DIM)), home_tools)
    without = ask(replaying(needle2, script(DIM).partition("</think>\n")[2]), home_tools)
    assert with_reasoning.calls == without.calls == (DIM,)
    assert (with_reasoning.reasoning, without.reasoning) == ("r", "")


def test_refusal_reply_and_truncation_are_told_apart(needle3, home_tools):
    assert ask(replaying(needle3, script()), home_tools).ended == "empty"
    prose = replaying(needle3, "<think>\nr\n</think>\nAll of that is done now.")
    assert (ask(prose, home_tools).ended, ask(prose, home_tools).calls) == ("reply", ())
    assert ask(prose, home_tools, max_tokens=9).ended == "truncated"
    for limit in (1, 5, 16):
        cut = ask(replaying(needle3, script(DIM)), home_tools, max_tokens=limit)
        assert (cut.ended, cut.calls, cut.output_tokens) == ("truncated", (), limit)


def test_endless_reasoning_is_not_a_refusal(needle3, home_tools):
    answer = ask(replaying(needle3, script(reasoning="\x01" * MAX_REASONING_TOKENS)), home_tools)
    assert (answer.ended, answer.error) == ("truncated", "Its reasoning did not end")


def test_a_grammar_error_is_not_a_refusal(needle3, monkeypatch):
    monkeypatch.setattr(matcher, "call_list_grammar", lambda *_, **__: "start: missing")
    answer = ask(needle3, [{"name": "has_no_grammar"}])
    assert answer.ended == "grammar_error"
    assert "missing" in answer.error


@pytest.mark.parametrize(
    ("meant", "written"),
    [
        (Call("dim_lights", {"room": "hall", "level": 150}), "level"),
        (Call("dim_lights", {"room": "hall", "level": 1000}), "level"),
        (Call("dim_lights", {"room": "hall", "level": "half"}), "level"),
        (Call("lock_door", {"door": "garage"}), "door"),
        (Call("lock_door", {"door": "front porch"}), "door"),
    ],
)
def test_a_bent_value_is_recorded(needle3, home_tools, meant, written):
    answer = ask(replaying(needle3, script(meant)), home_tools, parallel=False)
    assert {(choice.call, choice.path) for choice in answer.overrides} == {(0, (written,))}


@pytest.mark.parametrize(
    ("arguments", "wanted", "written", "location"),
    [
        ('{"a":4', "}}]", ',"', ("key", 1, ())),
        ('{"a":4', "0", "}}]", ("value", 1, ("a",))),
        ('{"a":"x', '","', '"}}]', ("key", 1, ())),
        ('{"a":"x\\"', ",", "}", ("value", 1, ("a",))),
        ('{"a', '":"', '":', ("value", 1, ("a",))),
        ('{"a":[{"b":1},{"', "c", "b", ("key", 1, ("a", 1))),
        ('{"a":[1,2', ",", "]", ("value", 1, ("a",))),
        ('{"a":"x', '"}},{"', '"}}]', ("list", None, ())),
    ],
)
def test_an_override_is_placed_where_the_tokens_part(arguments, wanted, written, location):
    cursor = Cursor()
    cursor.advance(f'[{{"name":"t","arguments":{{}}}},{{"name":"t","arguments":{arguments}'.encode())
    assert cursor.divergence(wanted.encode(), written.encode()) == location


def test_calls_and_paths_come_back_in_the_callers_spelling(needle3):
    item = {"properties": {"unitCount": {"type": "integer", "maximum": 9}}}
    tools = [{"name": "addItems", "parameters": {"properties": {"lineItems": {"type": "array", "items": item}}}}]
    answer = ask(replaying(needle3, script(Call("add_items", {"line_items": [{"unit_count": 3}]}))), tools)
    assert answer.calls == (Call("addItems", {"lineItems": [{"unitCount": 3}]}),)
    assert ("lineItems", 0, "unitCount") in {choice.path for choice in answer.choices}


def test_tool_choice_and_triggers_bind_the_model(needle3, home_tools):
    declining, dimming = replaying(needle3, script()), replaying(needle3, script(DIM, DIM))
    assert ask(dimming, home_tools, tool_choice="none").ended == "empty"
    assert ask(dimming, home_tools, tool_choice="lock_door", parallel=False).calls[0].name == "lock_door"
    assert ask(dimming, home_tools, parallel=False).calls == (DIM,)
    assert ask(declining, home_tools[1:2], tool_choice="any", parallel=False).calls
    triggered = [home_tools[0], home_tools[1] | {"triggers": [r"\bbolt\b"]}]
    assert ask(declining, triggered, "Bolt it", parallel=False).calls[0].name == "lock_door"
    assert ask(declining, triggered, "thunderbolt").ended == "empty"


def test_the_part_of_a_request_outside_the_window_is_counted(needle3, home_tools):
    model = replaying(needle3, script())
    assert ask(model, home_tools, "dim").lost_tokens == 0
    assert ask(model, home_tools, "dim it " * needle3.runtime.window).lost_tokens >= needle3.runtime.window


@pytest.mark.parametrize(
    ("family", "sampling"),
    [("needle3", Sampling()), ("needle3", Sampling(0.8, top_k=20, top_p=0.9, seed=3)), ("smollm2", Sampling())],
)
def test_drafts_caches_batches_and_threads_change_nothing(family, sampling, home_tools, request, monkeypatch):
    model, changes = request.getfixturevalue(family), {"sampling": sampling, "max_tokens": 60, "tool_choice": "any"}

    def cold(text):
        PREFIXES.clear()
        return ask(model, home_tools, text, **changes)

    with monkeypatch.context() as patch:
        patch.setattr(answering, "DRAFTLESS_BATCH", 0)
        plain = [cold(text) for text in REQUESTS]
    conversations = [Conversation(text, system=DATED) for text in REQUESTS]
    assert answer_all(model, conversations, as_tools(home_tools), replace(GREEDY, **changes)) == plain
    with ThreadPoolExecutor(8) as threads:
        together = threads.map(lambda text: ask(model, home_tools, text, **changes), REQUESTS[::-1] * 2)
    assert list(together) == plain[::-1] * 2


def test_a_well_guessed_answer_takes_few_passes(needle3, home_tools):
    model = replaying(needle3, script(DIM, reasoning="room 'living room'; level 40"))
    model = replace(model, runtime=Counting(model.runtime))
    answer = ask(model, home_tools)
    assert answer.calls == (DIM,)
    assert model.runtime.passes <= answer.output_tokens / 2


def test_an_agents_next_step_feeds_only_what_is_new(needle3, home_tools):
    model = replaying(needle3, lambda prompt: script() if "<tool_result>" in prompt else script(DIM))
    model = replace(model, runtime=Counting(model.runtime))
    first = ask(model, home_tools)
    history = (Turn(REQUESTS[0], first.calls, ("ok",), first.reasoning),)
    model.runtime.tokens = 0
    second = ask(model, home_tools, None, history)
    assert model.runtime.tokens <= second.input_tokens - first.input_tokens - first.output_tokens + second.output_tokens
    TURNS.clear()
    assert ask(model, home_tools, None, history) == second


def test_the_cache_stays_within_its_bytes(needle3):
    runtime, contexts = needle3.runtime, [needle3.runtime.start() for _ in range(5)]
    runtime.extend([Feed(context, [30 + index, 40]) for index, context in enumerate(contexts)])
    cache = ContextCache(max_bytes=2 * contexts[0].nbytes, max_entries=10)
    for context in contexts:
        cache.keep(runtime, context)
    assert cache.nbytes <= cache.max_bytes
    assert [cache.longest_prefix(runtime, [30 + n, 40, 50]) is not None for n in range(5)] == [False] * 3 + [True] * 2


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"temperature": 1}, [0.6, 0.3, 0.1]),
        ({"temperature": 0.5}, [0.78, 0.2, 0.02]),
        ({"temperature": 1, "top_k": 2}, [2 / 3, 1 / 3, 0]),
        ({"temperature": 1, "top_p": 0.5}, [1, 0, 0]),
        ({}, [1, 0, 0]),
    ],
)
def test_sampling_follows_its_settings_among_the_allowed_tokens(settings, shares):
    sampler, logits = Sampler(Sampling(seed=0, **settings)), np.log(np.array([0.6, 0.3, 0.1, 5], np.float32))
    draws = [sampler.choose(logits, lambda tokens: tokens[tokens != 3]) for _ in range(2000)]
    assert np.bincount([token for token, _ in draws], minlength=4) / 2000 == pytest.approx([*shares, 0], abs=0.03)
    assert dict(draws)[0] == pytest.approx(0.6)
