import json
import pickle
import sys
from random import Random
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from benchmarks.documents import bills, tables
from benchmarks.documents.parts import list_of, schema
from benchmarks.replay import replaying
from needle_adapters import ExtractionError, Needle, Router
from needle_core.pipeline.extraction import reader

TOTAL = schema("Bill", total="number")
ITEMS = schema("Order", items=list_of(name="string", price="number"))
FILLER = "We value your custom and hope that the season has treated you kindly. " * 14


class Invoice(BaseModel):
    vendor: str
    total: float


class Review(BaseModel):
    sentiment: Literal["positive", "neutral", "negative"]
    rating: int = Field(ge=1, le=5)
    language: Literal["english", "spanish", "french"]


@pytest.fixture
def saying(needle3):
    """A model that gives these values, whatever the text."""

    def needle(name="bill", /, **values):
        listed = json.dumps([{"name": name, "arguments": values}], separators=(",", ":"))
        return Needle(model=replaying(needle3, f"<think>\nr\n</think>\n<tool_call>{listed}</tool_call>"))

    return needle


@pytest.fixture
def unaided(needle3, monkeypatch):
    """For what the layout must settle alone."""
    monkeypatch.setattr(reader, "answer_all", lambda model, asked, *_: pytest.fail("It asked") if asked else [])
    return Needle(model=needle3)


def refusal_of(needle, text, wanted, **options):
    with pytest.raises(ExtractionError) as raised:
        needle.extract(text, wanted, **options)
    return raised.value


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("TRADER JOE'S\n401 Bay St\nBANANAS 1.45\nTOTAL 1.45", 1.45),
        ("\ufeffTotal:\r\n$1,200.00\r\n", 1200),
        ("Total 1 234,50 €", 1234.5),
        ("Subtotal 9.00\nTotal GST 0.54\nTotal Qty: 3\nT0TAL INCL. GST @6%: RM9.54", 9.54),
        ("Total 10.00\nTax 0.80\nTotal 10.80", 10.8),
        ("Total 60.31\nRounding -0.01\nAmount due 60.30", 60.3),
        ("Total 8.00\nTax 0.48\nTOIAL 8.48\nCash 10.00\nChange 1.52", 8.48),
        ("Tea 8.00\nTax\nTotal 0.48\nCash 8.48\nChange 10.00\n1.52", 8.48),
        ("Total 5.30\nVisa 5.30\nTax summary\nTotal 0.30", 5.3),
        ("Total: $600.00\nDeposit paid: $200.00\nBalance due: $400.00", 600),
        ("Tea 3.00\nCake 4.00\nJam 2.00\nTax 0.90\nTotal 9.90", 9.9),
        ("2 x Tea 3.00\n1 x Cake 4.00\n3 x Jam 2.00\nTotal 16.00", 16),
        ("Total (3 items): 25.00", 25),
        ("4.2 The total is $18,000. 4.3 Payment is due in 30 days.", 18000),
    ],
)
def test_a_number_belongs_to_its_label(unaided, text, total):
    assert unaided.extract(text, TOTAL) == {"total": total}


@pytest.mark.parametrize(
    "text",
    [
        "Total: $80.00\n\nCorrected copy\nTotal: $95.00",
        "Tea 4.00\nTotal 4.00\nCash 5.00\nChange 1.00\nCake 7.00\nTotal 7.00\nCash 10.00\nChange 3.00",
        "Total 9.00\nCash 20.00\nChange 5.00",
        "Steak 28.00\nTotal 1.68",
        "Tea 3.00\nCake 4.00\nJam 2.00\nTotal 50.00",
        "Total 10.00\nTax 0.60\nSumme 10.60",
    ],
)
def test_a_total_that_other_figures_dispute_is_refused(unaided, text):
    assert refusal_of(unaided, text, TOTAL).doubtful == ["total"]


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("TRADER JOE'S\n401 Bay St\nBANANAS 1.45", 401),
        ("7.2 The total is set out in Schedule B.", 7.2),
        ("Eggs 3.20\nMilk 1.10", 3.2),
        ("Subtotal 9.00\nTax 0.54", 9),
    ],
)
def test_a_number_from_the_wrong_place_is_refused(saying, text, given):
    error = refusal_of(saying(total=given), text, TOTAL)
    assert (error.doubtful, error.partial) == (["total"], {"total": given})


def test_seeded_receipts_are_read_or_refused(saying):
    needle, outcomes = saying(total=0), []
    for seed in range(60):
        text, _, values = bills.receipt(Random(seed))
        reading = needle.read(text, TOTAL)
        outcomes.append(None if reading.findings else reading.partial["total"] == values["total"])
    assert False not in outcomes and outcomes.count(True) >= 48


@pytest.mark.parametrize(
    "head",
    [
        "Alder Ltd (519537-X)\n12 Harbour Road\nBill To:\nGlobex Inc",
        "*** TAX INVOICE ***\nAlder Ltd\nBILL TO\nGlobex Inc",
        "Bill to: Globex Inc\nFrom: Alder Ltd",
        "Sold to:        Supplier:\nGlobex Inc      Alder Ltd",
        'Between Globex Inc (the "Customer") and Alder Ltd (the "Supplier").',
    ],
)
def test_the_vendor_is_not_the_customer(unaided, head):
    assert unaided.extract(f"{head}\nTotal: $450.00", Invoice) == Invoice(vendor="Alder Ltd", total=450)


@pytest.mark.parametrize(
    "text",
    [
        "Bill to: Globex Inc\nTotal: $450.00",
        "Globex Inc $400.00\nNuts $50.00\nTotal: $450.00",
        "It was billed to Globex Inc. Total: $450.00",
    ],
)
def test_a_customer_or_an_item_given_as_the_vendor_is_refused(saying, text):
    error = refusal_of(saying("invoice", vendor="Globex Inc", total=450), text, Invoice)
    assert error.doubtful == ["vendor"] and error.partial["total"] == 450
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), vars(copy)) == (str(error), vars(error))


def test_evidence_indexes_the_whole_text(saying):
    text = f"{FILLER}It cost 1,200 once. {FILLER}Our vendor for this is Acme Corp, as ever. {FILLER}Total: $1,200.00"
    reading = saying("invoice", vendor="Acme Corp", total=1200).read(text, Invoice)
    places = {each.argument: (each.start, each.end) for each in reading.evidence}
    vendor = text.index("Acme")
    assert places == {"vendor": (vendor, vendor + 9), "total": (text.index("$"), len(text))}
    assert all(text[each.start : each.end] == each.text for each in reading.evidence)


def test_a_list_of_1_to_200_lines_comes_back_whole_or_raises(saying):
    needle, whole = saying("order", items=[]), 0
    for seed in range(60):
        random = Random(seed)
        text, tool, values = tables.price_list(random, [1, 200][seed] if seed < 2 else random.randint(1, 200))
        reading = needle.read(text, tool)
        assert reading.findings or reading.partial == values, text
        assert all(text[each.start : each.end] == each.text for each in reading.evidence)
        whole += not reading.findings
    assert whole >= 57


def test_a_damaged_line_is_never_passed_over(saying):
    for seed in range(30):
        random = Random(seed)
        lines = [f"{name} {random.randint(100, 999) / 100:.2f}" for name in random.sample(bills.GOODS, 8)]
        lines[seed % 8] = random.choice(["Cake 4.5O", "Cake 4.50 ~~ see note", "Cake 4"])
        reading = saying("order", items=[]).read("\n".join(lines), ITEMS)
        assert reading.findings or len(reading.partial["items"]) == 8, lines


def test_the_work_on_a_list_is_linear(unaided):
    def calls_for(length):
        text, events = "\n".join(f"Part {index} {index}.50" for index in range(1, length + 1)), []
        sys.setprofile(lambda *_: events.append(1))
        try:
            items = unaided.extract(text, ITEMS)["items"]
        finally:
            sys.setprofile(None)
        assert len(items) == length and items[-1] == {"name": f"Part {length}", "price": length + 0.5}
        return len(events)

    _, short, long = map(calls_for, (200, 50, 200))
    assert long < 4.4 * short


@pytest.mark.parametrize(
    "text",
    [
        "Price,Name\n3.50,Tea\n4,Cake",
        "| Name | Price |\n|---|---|\n| Tea | $3.50 |\n| Cake | $4.00 |",
        "Item    Unit price    Amount\nTea     3.50          7.00\nCake    4.00          4.00",
        "Cafe\n18 Elm Ave\nTel: 555 0142\nTea 3.50\nCake 4.00\nSubtotal 7.50\nTax 0.60\nTotal 8.10\nMaestro 8.10",
        "Name: Tea\nPrice: 3.50\n\nName: Cake\nPrice: 4.00",
        "Tea\n3.50\nCake\n4.00",
    ],
)
def test_headers_and_sums_are_not_items(unaided, text):
    assert unaided.extract(text, ITEMS) == {"items": [{"name": "Tea", "price": 3.5}, {"name": "Cake", "price": 4}]}


def test_each_list_is_read_under_its_heading(unaided):
    class Recipe(BaseModel):
        ingredients: list[str]
        steps: list[str]

    text = "Ingredients:\n- 2 eggs\n- 1 tsp salt\n\nSteps:\n1. Beat, then rest.\n2. Fry."
    assert unaided.extract(text, Recipe) == Recipe(
        ingredients=["2 eggs", "1 tsp salt"], steps=["Beat, then rest.", "Fry."]
    )


def test_a_list_that_the_model_cuts_short_is_refused(saying):
    wanted = schema("Basket", fruits={"type": "array", "items": {"type": "string"}})
    error = refusal_of(saying("basket", fruits=["figs", "plums"]), "Buy figs, plums, limes and pears.", wanted)
    assert error.doubtful == ["fruits"] and "limes" in str(error)


@pytest.mark.parametrize("text", ["Order 771 was returned", "Status: lost", "Order 771 has not been delivered"])
def test_a_status_must_be_stated(saying, text):
    wanted = schema("Order", status={"enum": ["pending", "shipped", "delivered"]})
    assert refusal_of(saying("order", status="delivered"), text, wanted).doubtful == ["status"]


def test_a_judgement_needs_no_quotation(smollm2):
    review = Needle(model=smollm2).extract("I love it, this is the best thing that I have bought in two years!", Review)
    assert (review.sentiment, review.language) == ("positive", "english") and review.rating >= 4


@pytest.mark.parametrize(("text", "given"), [("Fine. 4/10.", 4), ("I give it 9 stars.", 5), ("Rating: 8", 5)])
def test_a_stated_mark_must_be_on_the_scale(saying, text, given):
    wanted = schema("Review", rating={"type": "integer", "minimum": 1, "maximum": 5})
    assert refusal_of(saying("review", rating=given), text, wanted).doubtful == ["rating"]


def test_a_low_confidence_is_refused_unless_the_router_allows_it(saying, monkeypatch):
    monkeypatch.setattr(reader, "_probability", lambda *_: 0.24)
    needle, text = saying("invoice", vendor="Acme", total=5), "Acme sent this. Total: $5.00"
    error = refusal_of(needle, text, Invoice)
    assert (error.doubtful, error.confidence, error.partial) == (["vendor"], 0.24, {"vendor": "Acme", "total": 5})
    assert needle.extract(text, Invoice, Router(extract_from=0.2)) == Invoice(vendor="Acme", total=5)


def test_a_validator_that_refuses_names_its_field(unaided):
    class Small(BaseModel):
        total: float

        @field_validator("total")
        @classmethod
        def small(cls, total):
            raise ValueError("too much")

    error = refusal_of(unaided, "Total: 9.00", Small)
    assert (error.doubtful, error.partial) == (["total"], {"total": 9})


def test_seeded_noise_is_read_or_refused(saying):
    pieces = [
        "Total",
        "Cash",
        "Change",
        "Name:",
        "-",
        "1.",
        "|",
        "\t",
        ",",
        "3",
        "4.50",
        "$",
        "\n",
        "\n",
        "Tea",
        "x",
        "(",
    ]
    wanted = schema("Order", items=list_of(name="string", price="number"), total="number", vendor="string")
    needle = saying("order", items=[], total=3, vendor="Tea")
    for seed in range(40):
        random = Random(seed)
        text = "".join(random.choice(pieces) + random.choice(["", " ", "  "]) for _ in range(random.randrange(25)))
        reading = needle.read(text, wanted, max_tokens=40)
        assert all(text[each.start : each.end] == each.text for each in reading.evidence)
        assert reading.calls or reading.findings
