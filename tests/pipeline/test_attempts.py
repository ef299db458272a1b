"""Later attempts, with the first answers scripted and the real encoder and gates."""

import json

import pytest

from benchmarks.replay import replaying
from needle_adapters import Call, Needle, Turn
from needle_core.tools.definitions import as_tool
from needle_core.tools.roles import providers, question_argument


def described(name, description="", *required):
    parameters = {"type": "object", "properties": {key: {"type": "string"} for key in required}, "required": required}
    return {"name": name, "description": description, "parameters": parameters}


def written(name, **arguments):
    return json.dumps([{"name": name, "arguments": arguments}], separators=(",", ":"))


CONTACTS = [
    described("find_contact", "Find a contact by name.", "name"),
    described("send_text", "Send a text message to a phone number.", "phone", "message"),
]
SHELVES = [
    described("it_help", "Search IT support articles: laptops, VPN, passwords and printers.", "query"),
    described("sales_playbook", "Search the sales documents on pricing, discounts and competitors.", "query"),
]
GARDEN = [described("water_bed", "Water a flower bed.", "bed"), described("stop_mower", "Stop the mower.", "lawn")]


def test_a_missing_number_is_looked_up_and_then_used(smollm2):
    def answer(prompt):
        if "<jupyter_output>" not in prompt:
            return written("send_text", phone=None, message="I am late")
        return "[]" if "find_contact:" in prompt else written("send_text", phone="+15550142", message="I am late")

    needle, request = Needle(CONTACTS, replaying(smollm2, answer)), "text Nora that I am late"
    first = needle(request)
    assert (first.calls, first.findings) == ([Call("find_contact", {"name": "Nora"})], [])
    found = ({"name": "Nora Vale", "phone": "+15550142"},)
    second = needle(None, [Turn(request, tuple(first.calls), found)])
    assert (second.calls, second.findings) == ([Call("send_text", {"phone": "+15550142", "message": "I am late"})], [])
    assert needle(None, [Turn("what is Nora's phone number?", tuple(first.calls), found)]).calls == []
    assert needle("don't text Nora that I am late").calls == []


@pytest.mark.parametrize(
    ("request_", "tool"),
    [
        ("how do I reset my password?", "it_help"),
        ("What discount can a charity get?", "sales_playbook"),
        ("printer passwords", "it_help"),
        ("how is it going today?", None),
        ("who wrote Emma?", None),
        ("don't search for it, but how do I reset my password?", None),
        ("reset my password", None),
    ],
)
def test_a_question_that_the_model_declines_goes_to_the_nearest_search(smollm2, request_, tool):
    calls = Needle(SHELVES, replaying(smollm2, "[]"))(request_).calls
    assert calls == ([Call(tool, {"query": request_})] if tool else [])


def test_a_likelier_tool_gets_a_second_attempt_unless_the_user_said_no(smollm2):
    prompts = []

    def answer(prompt):
        prompts.append(prompt)
        return written("stop_mower", lawn="east") if "stop_mower:" in prompt else written("water_bed", bed="rose")

    needle = Needle(GARDEN, replaying(smollm2, answer))
    assert needle("water the rose bed").calls == [Call("water_bed", {"bed": "rose"})]
    assert needle("water the rose bed", tool_choice="any").calls != [Call("water_bed", {"bed": "rose"})]
    prompts.clear()
    assert needle("don't water the rose bed or stop the mower on the east lawn").findings[0].kind == "negated"
    assert all("stop_mower:" in prompt for prompt in prompts)


def test_a_refusal_among_a_few_short_tools_stands(smollm2):
    model = replaying(smollm2, lambda prompt: "[]" if "stop_mower:" in prompt else written("water_bed", bed="rose"))
    assert Needle(GARDEN, model)("water the rose bed").calls == []


@pytest.mark.parametrize(
    ("tool", "argument"),
    [
        (described("blog", "Search and return information about the blog.", "query"), "query"),
        (described("sales", "Figures for 2021.", "input") | {"annotations": {"readOnlyHint": True}}, "input"),
        (described("search_products", "Search the shop's products.", "query"), None),
        (described("lookup", "Look up information with an SQL query.", "query"), None),
        (described("delete_docs", "Search for documents and delete them.", "query"), None),
    ],
)
def test_only_a_search_of_knowledge_takes_any_question(tool, argument):
    assert question_argument(as_tool(tool)) == argument


def test_a_look_up_is_named_for_what_it_returns():
    names = ["list_channels", "get_channel_history", "create_channel", "getUserLocation", "get_user_by_name"]
    tools = [as_tool(described(name)) for name in names]
    found = {key: [tool.name for tool in providers(key, tools)] for key in ("channel_id", "city", "userId", "id")}
    assert list(found.values()) == [["list_channels"], ["getUserLocation"], ["get_user_by_name"], []]
