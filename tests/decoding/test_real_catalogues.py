"""What the model is shown of long lists and large catalogues, and how it copies text."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from benchmarks.replay import replaying
from needle_core.decoding.answering import MAX_REQUEST_TOKENS, Options, answer_all, shortlists
from needle_core.decoding.excerpts import focused
from needle_core.decoding.prefix_cache import PREFIXES, TURNS
from needle_core.decoding.prompts import format_for
from needle_core.decoding.sampling import Sampling
from needle_core.text.system_text import with_date_fact
from needle_core.tools.definitions import as_tool, as_tools
from needle_core.tools.descriptions import with_listed_options
from needle_core.types.conversation import Call, Conversation, Turn
from tests.decoding.test_decoder import Counting

GREEDY = Options("auto", True, Sampling(), 100, 1, "cpu")
FRUIT = "apple banana cherry damson elderberry fig grape honeydew kiwi lemon mango nectarine olive peach quince".split()  # noqa: SIM905
CRATES = [{"id": f"K{index}Z", "name": f"{name} crate", "store": "north barn"} for index, name in enumerate(FRUIT)]
YAML = "\n".join(f"- name: {each['name']}\n  id: {each['id']}\n  store: {each['store']}" for each in CRATES)


class Copyist(Counting):
    """Wants to write its script just as it stands, however the decoder escapes it."""

    def __init__(self, model, script):
        super().__init__(model.runtime)
        self.vocabulary, self.script = model.vocabulary, script

    def extend(self, feeds):
        outputs = super().extend(feeds)
        for feed, rows in zip(feeds, outputs, strict=True):
            for back, row in enumerate(rows[::-1]):
                text = self.vocabulary.decode(feed.context.tokens[: len(feed.context.tokens) - back])
                written = re.sub(r"\\(.)", r"\1", text.rpartition("<|im_end|>\n")[2])
                row[self.vocabulary.encode(self.script[len(written) :])[:1]] = 1000
        return outputs


def described(name, description="", **arguments):
    return {"name": name, "description": description, "parameters": {"type": "object", "properties": arguments}}


def ask(model, tools, request, history=()):
    return answer_all(model, [Conversation(request, history)], as_tools(tools), GREEDY)[0]


def shown(model, conversation):
    tools = as_tools([described("ship", "Ship a crate")])
    return model.vocabulary.decode(
        format_for(model.family, model.vocabulary).prompt(tools, focused(conversation)).tokens
    )


@pytest.mark.parametrize("family", ["smollm2", "needle3"])
@pytest.mark.parametrize("crates", [YAML, json.dumps(CRATES)])
def test_a_long_system_text_shows_the_named_entries_and_its_date(family, crates, request):
    system = with_date_fact(f"{'Be kind to everyone. ' * 50}\nCrates:\n{crates}\nToday is March 3, 2027.")
    text = shown(request.getfixturevalue(family), Conversation("ship the quinces", system=system))
    assert "date: 2027-03-03 Wed" in text
    assert "- name: quince crate\n  id: K14Z" in text or "- id: K14Z\n  name: quince crate" in text
    assert "apple" not in text


@pytest.mark.parametrize("result", [{"crates": CRATES}, YAML, [{"type": "text", "text": json.dumps(CRATES)}]])
@pytest.mark.parametrize("request_", ["ship the quinces", "ship the last one"])
def test_a_long_result_shows_the_named_entries(smollm2, result, request_):
    history = (Turn("what is in stock?", (Call("stock"),), (result,)),)
    text = shown(smollm2, Conversation(request_, history))
    assert ("K14Z" in text, "K0Z" in text) == (True, False)
    assert focused(Conversation("ship something", history)).history == history


@pytest.mark.parametrize(
    ("request_", "written", "meant"),
    [
        (r"save D:\temp\new", r'"D:\temp\new"', r"D:\temp\new"),
        (r"save C:\Users\Bo", r'"C:\Users\Bo"', r"C:\Users\Bo"),
        ('save she said "no" twice', '"she said "no" twice"', 'she said "no" twice'),
        ('save she said "no" twice', '"she said no twice"', 'she said "no" twice'),
        ("save this:\nfirst line\nsecond line", '"first line\nsecond line"', "first line\nsecond line"),
        ("save this:\nfirst line\nsecond line", '"first line second line"', "first line\nsecond line"),
        ('save "all is well" please', '"all is well"', "all is well"),
    ],
)
def test_text_is_copied_as_the_request_has_it(smollm2, request_, written, meant):
    model = replace(smollm2, runtime=Copyist(smollm2, f'[{{"name":"save","arguments":{{"text":{written}}}}}]'))
    answer = ask(model, [described("save", text={"type": "string"})], request_)
    assert (answer.calls, answer.overrides) == ((Call("save", {"text": meant}),), ())


def test_each_half_of_a_repository_goes_to_its_own_argument(smollm2):
    model = replaying(smollm2, '[{"name":"star","arguments":{"owner":"acme","repo":"acme/anvil"}}]')
    answer = ask(model, [described("star", owner={"type": "string"}, repo={"type": "string"})], "star acme/anvil")
    assert answer.calls == (Call("star", {"owner": "acme", "repo": "anvil"}),)
    assert [repair.argument for repair in answer.restored] == ["repo"]


@pytest.mark.parametrize(
    ("name", "description", "options"),
    [
        ("action", "What to do: start, stop or reload", ["start", "stop", "reload"]),
        ("operation", "The operation (add|remove).", ["add", "remove"]),
        ("state", "Must be 'open' or 'closed'. Defaults to open.", ["open", "closed"]),
        ("size", "One of: small, medium, large", ["small", "medium", "large"]),
        ("action", "What to do, e.g. one of: start, stop", None),
        ("user", "Either name or email", None),
        ("place", "Where it is: city, country", None),
        ("fields", "Comma-separated. Options: 'a', 'b'", None),
    ],
)
def test_a_closed_list_in_a_description_becomes_an_enum(name, description, options):
    tool = with_listed_options(as_tool(described("t", **{name: {"type": "string", "description": description}})))
    assert tool.parameters["properties"][name].get("enum") == options


def test_a_deprecated_tool_is_hidden_only_by_its_replacement(needle3):
    old, new = described("fetch", "Get a page. DEPRECATED: use `fetch_page` instead."), described("fetch_page")
    for tools, names in [([old, new], ["fetch_page"]), ([old, described("other")], ["fetch", "other"])]:
        (ranking,) = shortlists(needle3, [Conversation("fetch it")], as_tools(tools), 1, "cpu")
        assert [tool.name for tool in ranking.tools] == names


def test_prompts_share_the_work_of_their_first_tools(smollm2, home_tools):
    model = replace(smollm2, runtime=Counting(smollm2.runtime))
    ask(model, home_tools, "lock the front door")
    model.runtime.tokens, others = 0, [*home_tools, described("water_plants", "Water the plants")]
    warm = ask(model, others, "lock the garden door")
    fed, model.runtime.tokens = model.runtime.tokens, 0
    PREFIXES.clear()
    TURNS.clear()
    assert ask(model, others, "lock the garden door") == warm
    assert model.runtime.tokens - fed > 40


def test_a_request_that_is_too_long_to_serve_is_not_decoded(smollm2, home_tools):
    model = replace(smollm2, runtime=Counting(smollm2.runtime))
    answer = ask(model, home_tools, "dim it " * MAX_REQUEST_TOKENS)
    assert (answer.lost_tokens > 0, model.runtime.tokens) == (True, 0)


def test_the_word_index_logs_nothing():
    program = (
        "import logging; logging.basicConfig(level=logging.WARNING)\n"
        "from needle_core.decoding.shortlist import Tool, word_overlap\n"
        "word_overlap((Tool('a'), Tool('b')), 'a')"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""
