"""A doubtful reading raises or goes to the fallback, by whichever door it was asked for."""

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from llama_index.core import PromptTemplate
from llama_index.llms.openai import OpenAI
from pydantic import BaseModel

from needle_adapters import ExtractionError, Router
from needle_adapters.langchain import ChatNeedle
from needle_adapters.llamaindex import NeedleLLM
from needle_core.pipeline.extraction import reader

UNSURE = "Acme sent this. Total: $5.00"
RIVALS = "Vendor: Acme\nTotal: $9.00\n\nTotal: $5.00"
VALUES = {"vendor": "Acme", "total": 5}


class Invoice(BaseModel):
    vendor: str
    total: float


def with_structured_output(text, url, **options):
    fallback = url and ChatOpenAI(model="gpt-4o", base_url=url, api_key="none")
    return ChatNeedle(fallback=fallback, **options).with_structured_output(Invoice).invoke(text)


def response_format(text, url, **options):
    fallback = url and ChatOpenAI(model="gpt-4o", base_url=url, api_key="none")
    agent = create_agent(ChatNeedle(fallback=fallback, **options), response_format=Invoice)
    return agent.invoke({"messages": text})["structured_response"]


def structured_predict(text, url, **options):
    fallback = url and OpenAI(model="gpt-4o", api_base=url, api_key="none")
    return NeedleLLM(fallback=fallback, **options).structured_predict(Invoice, PromptTemplate(text))


@pytest.fixture(params=[with_structured_output, response_format, structured_predict])
def extract(request):
    return request.param


@pytest.fixture
def model(script, monkeypatch):
    monkeypatch.setattr(reader, "_probability", lambda *_: 0.24)
    return script({"Acme": [("invoice", VALUES)]})


@pytest.mark.parametrize(("text", "field", "confidence"), [(UNSURE, "vendor", 0.24), (RIVALS, "total", 1)])
def test_a_doubt_raises_with_the_partial_value(extract, model, text, field, confidence):
    with pytest.raises(ExtractionError, match=field) as raised:
        extract(text, None, model=model)
    assert (raised.value.partial, raised.value.doubtful, raised.value.confidence) == (VALUES, [field], confidence)


def test_a_low_confidence_goes_to_the_fallback_unless_the_router_allows_it(extract, model, cloud):
    cloud.replies.append([("Invoice", {"vendor": "Acme Corp", "total": 5})])
    assert extract(UNSURE, cloud.url, model=model).vendor == "Acme Corp"
    assert extract(UNSURE, cloud.url, model=model, router=Router(extract_from=0.2)).vendor == "Acme"
    assert len(cloud.requests) == 1


def test_the_raw_message_has_each_span_and_confidence(model):
    text = "Vendor: Acme\nTotal: $5.00"
    record = (
        ChatNeedle(model=model).with_structured_output(Invoice, include_raw=True).invoke(text)["raw"].response_metadata
    )
    spans = {each["argument"]: text[each["start"] : each["end"]] for each in record["evidence"]}
    assert (spans, record["field_confidence"]) == ({"vendor": "Acme", "total": "$5.00"}, {"vendor": 1, "total": 1})
