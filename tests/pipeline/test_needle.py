import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

import needle_adapters
from benchmarks.replay import replaying
from needle_adapters import Call, ExtractionError, InputError, Needle, Router
from needle_core.agent.progress import MAX_STEPS
from needle_core.engine.runtime import Feed

TRUSTING = Router(execute_from=0, floor=0)
FILLER = "We value your custom and hope that the season has treated you kindly. " * 12


class Invoice(BaseModel):
    vendor: str
    total: float
    items: list[str] = []


def get_weather(city: str):
    """Get the weather in a city."""
    return {"city": city, "sky": "clear"}


def calls(*pairs):
    listed = json.dumps([{"name": name, "arguments": values} for name, values in pairs], separators=(",", ":"))
    return f"<think>\nr\n</think>\n<tool_call>{listed}</tool_call>"


def once_then_done(model, *pairs):
    return replaying(model, lambda prompt: calls() if "<tool_result>" in prompt else calls(*pairs))


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, needle_adapters; print({'numpy', 'pydantic', 'llguidance'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(getattr(needle_adapters, name) for name in needle_adapters.__all__)


def test_it_loads_lazily_and_pickles_without_weights(needle3_path):
    Needle([get_weather], model="no/such-file.cact")
    needle = Needle([{"name": "ping"}], model=needle3_path, threads=1)
    proposal = needle("ping", max_tokens=20)
    saved = pickle.dumps(needle)
    assert len(saved) < 2000
    assert pickle.loads(saved)("ping", max_tokens=20) == proposal


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"request": "x" * 50_000_000}, "limit is 50,000"),
        ({"request": "a\n" * 20_000}, "reads at most"),
        ({"request": "a\ud800"}, "surrogate"),
        ({"request": b"hi"}, "must be text"),
        ({"request": None}, "nothing to answer"),
        ({"history": "hi"}, "list of turns"),
        ({"history": [{"role": "user", "content": "hi"}]}, r"history\[0\]"),
        ({"tool_choice": "get_wether"}, "get_weather"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"top_k": 0}, "top_k"),
        ({"max_tokens": 0}, "max_tokens"),
    ],
)
def test_bad_input_is_refused_with_the_cause(needle3, arguments, cause):
    with pytest.raises(InputError, match=cause):
        Needle([get_weather], needle3)(**{"request": "hi"} | arguments)


def test_any_script_passes_through(needle3):
    city = "東京 🌸"
    model = replaying(needle3, calls(("get_weather", {"city": "@"})).replace("@", city))
    assert Needle([get_weather], model)(f"weather in {city}\0").calls == [Call("get_weather", {"city": city})]


def test_history_may_be_dicts(needle3):
    prompts = []
    needle = Needle([get_weather], replaying(needle3, lambda prompt: prompts.append(prompt) or calls()))
    turn = {"query": "Oslo?", "answers": [{"name": "get_weather", "arguments": {"city": "Oslo"}}], "results": ["rain"]}
    needle("thanks", [turn])
    assert '{"city":"Oslo"}' in prompts[0]
    assert '<tool_result>["rain"]' in prompts[0]


def test_generate_is_plain_greedy_decoding(needle3):
    prompt = "<|im_start|>user\nhi"
    tokens = Needle(model=needle3).generate(prompt, 6)
    start = [needle3.vocabulary.bos, *needle3.vocabulary.encode_markup(prompt)]
    (logits,) = needle3.runtime.extend([Feed(needle3.runtime.start(), start + tokens[:-1], 6)])
    assert logits.argmax(1).tolist() == tokens


def test_run_executes_feeds_back_and_ends(needle3):
    needle = Needle([get_weather], once_then_done(needle3, ("get_weather", {"city": "Oslo"})))
    run = needle.run("weather in Oslo", TRUSTING)
    assert run.results == [{"city": "Oslo", "sky": "clear"}]
    assert [decision.cause for decision in run.decisions] == ["confident", "finished"]
    assert json.loads(run.text) == run.results[0]


def test_run_executes_nothing_that_the_router_holds(needle3):
    needle = Needle([get_weather], once_then_done(needle3, ("get_weather", {"city": "Oslo"})))
    run = needle.run("weather in Oslo", Router(execute_from=0, floor=0, always_confirm=[get_weather]))
    assert (run.results, run.decisions[-1].action) == ([], "confirm")
    assert "get weather" in run.text


def test_run_awaits_async_tools_and_reports_failures_as_results(needle3):
    async def get_weather(city: str):
        raise LookupError(city)

    needle = Needle([get_weather], once_then_done(needle3, ("get_weather", {"city": "Oslo"})))
    assert needle.run("weather in Oslo", TRUSTING).results == [{"error": "LookupError: Oslo"}]


def test_run_ends_when_the_model_never_stops(needle3):
    def get_page(number: int):
        return {"next": number + 1}

    stuck = replaying(needle3, calls(("get_page", {"number": 1})))
    assert len(Needle([get_page], stuck).run("get page 1", TRUSTING).results) == 1
    paging = replaying(needle3, lambda prompt: calls(("get_page", {"number": prompt.count("<tool_result>") + 1})))
    approving = Router(execute_from=0, floor=0, confirm=lambda decision: True)
    assert 1 < len(Needle([get_page], paging).run("get page 1", approving).results) <= MAX_STEPS


def test_run_refuses_tools_that_it_cannot_execute(needle3, home_tools):
    with pytest.raises(InputError, match="only a schema"):
        Needle(home_tools, needle3).run("lock the front door")


def reading(model, facts):
    """A model that gives each field the first of its values that the text holds."""

    def answer(prompt):
        text = prompt.rpartition("</tools>")[2]
        assert len(model.vocabulary.encode(text)) < model.runtime.window
        return calls(("invoice", {key: value for words, (key, value) in reversed(facts.items()) if words in text}))

    return Needle(model=replaying(model, answer))


def test_extract_reads_a_long_text_in_chunks(needle3):
    facts = {"Acme": ("vendor", "Acme Corp"), "14": ("total", 14), "1,200": ("total", 1200)}
    facts |= {"Bolts": ("items", ["Bolts"]), "Nuts": ("items", ["Nuts"])}
    text = (
        f"{FILLER}Sent by Acme Corp. Bolts. {FILLER}Nuts. Claims within 14 days. {FILLER}\nTotal:\n$1,200.00\n{FILLER}"
    )
    invoice = reading(needle3, facts).extract(text, Invoice)
    assert invoice == Invoice(vendor="Acme Corp", total=1200, items=["Bolts", "Nuts"])


@pytest.mark.parametrize("rest", ["", FILLER])
def test_extract_raises_rather_than_guess(needle3, rest):
    needle = reading(needle3, {"Acme": ("vendor", "Acme Corp"), "Corp": ("total", 1200)})
    with pytest.raises(ExtractionError, match="total"):
        needle.extract(f"Vendor: Acme Corp. {rest}", Invoice)


def test_a_large_catalogue_is_shortlisted_for_each_clause_in_any_order(needle3, home_tools):
    things = ["invoice", "ticket", "playlist", "recipe", "parcel", "contract", "photo", "server", "lesson", "loan"]
    verbs = ["create", "delete", "rename", "share", "archive", "print", "search", "translate", "approve", "export"]
    tools = home_tools + [{"name": f"{verb}_{thing}"} for verb in verbs for thing in things]
    model, request = replaying(needle3, calls()), "will it rain in Oslo, then bolt the front door and share my recipe"
    shortlist = Needle(tools, model)(request).shortlist
    assert len(shortlist) <= 8
    assert {"get_weather", "lock_door", "share_recipe"} <= set(shortlist)
    assert Needle(random.Random(0).sample(tools, len(tools)), model)(request).shortlist == shortlist
    earlier = {"query": "weather in Oslo", "answers": [{"name": "get_weather", "arguments": {"city": "Oslo"}}]}
    assert "get_weather" in Needle(tools, model)("and the other one?", [earlier]).shortlist
    assert not Needle(tools[:20], model)(request).shortlist


def test_needle_2_shortlists_five_tools(needle2):
    tools = [{"name": f"tool_{letter}"} for letter in "abcdefg"]
    assert len(Needle(tools, replaying(needle2, calls()))("use one").shortlist) == 5


def test_the_request_wins_over_a_fact_in_the_system_text(smollm2):
    needle = Needle([get_weather], smollm2, system="The user lives in Oslo.")
    for request, city in (("in Paris", "Paris"), ("in Lima", "Lima"), ("where I live", "Oslo")):
        assert needle(f"what's the weather {request}?").calls == [Call("get_weather", {"city": city})]


def test_eight_threads_and_a_batch_answer_as_one_caller_does(smollm2, home_tools):
    needle = Needle(home_tools, smollm2)
    requests = [f"weather in {city}" for city in ("Oslo", "Lima", "Cape Town", "Hanoi")]
    requests += ["lock the front door", "dim the hall lights to 20", "order me a pizza", "don't lock the garden door"]
    alone = {request: needle(request) for request in requests}
    assert alone["weather in Cape Town"].calls == [Call("get_weather", {"city": "Cape Town"})]
    shuffled = random.Random(0).sample(requests * 3, 24)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(needle, shuffled)) == [alone[request] for request in shuffled]
    assert needle.batch(shuffled) == [alone[request] for request in shuffled]


@pytest.mark.parametrize(
    ("constraint", "value"),
    [
        ({"format": "email"}, "kim@corp.example"),
        ({"format": "uri"}, "https://corp.example/inbox"),
        ({"pattern": "^[A-Z]{2}-[0-9]+$"}, "QX-204"),
    ],
)
def test_a_value_with_a_format_or_pattern_is_copied(smollm2, constraint, value):
    parameters = {"type": "object", "properties": {"to": {"type": "string", **constraint}}, "required": ["to"]}
    needle = Needle([{"name": "send_report", "description": "Send the report", "parameters": parameters}], smollm2)
    assert [call.arguments for call in needle(f"send the report to {value}").calls] == [{"to": value}]


def test_arguments_without_types_are_filled(smollm2):
    def send_sms(to, text):
        """Send a text message."""

    def add(a, b):
        """Add two numbers."""

    proposals = Needle([send_sms, add], smollm2).batch(["text Ann that I'm late", "add 3 and 4.5"])
    assert [each.calls[0].arguments for each in proposals] == [
        {"to": "Ann", "text": "I'm late"},
        {"a": 3, "b": 4.5},
    ]
