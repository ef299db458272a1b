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
        ("Total: (45.00)", -45),
        ("Total ($1,045.00)", -1045),
        ("Total $(45.00)", -45),
        ("Total 45.00-", -45),
        ("Total: $45.00 CR", -45),
        ("Total: –45.00", -45),
        ("TOTAL 12 .50", 12.5),
        ("TOTAL $12. 50", 12.5),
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
        "Total 10.00\nTax 0.60\nRazem 10.60",
        "Deposit: $200.00\nBalance due: $400.00",
        "Amount due: $0.00\nPaid: $100.00",
        "Total: TBD\nDeposit: $50.00",
        "Total 30.000",
        "Fee 5.00 DR\nTotal 45.00 CR",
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


@pytest.mark.parametrize(
    ("text", "field", "given"),
    [
        ("The price was $40 but is now $25.", "price", 40),
        ("It costs up to $500.", "price", 500),
        ("Your account stands at 45.00 CR today.", "balance", 45),
        ("Net income (1,204.00)", "net_income", 1204),
        ("Subtotal 100.00\nCGST 9% 9.00\nSGST 9% 9.00\nTotal 118.00", "tax", 9),
        ("Total: 90.00 EUR", "total_usd", 90),
        ("Greta has worked here for 8 years.", "age", 8),
        ("Noor is 18 months old.", "age", 18),
        ("Anna was born in 1990.", "age", 1990),
    ],
)
def test_a_number_that_its_context_speaks_against_is_refused(saying, text, field, given):
    assert refusal_of(saying("note", **{field: given}), text, schema("Note", **{field: "number"})).doubtful == [field]


@pytest.mark.parametrize(
    ("text", "field", "given"),
    [
        ("It costs up to $500.", "max_price", 500),
        ("The fee is forty-five dollars ($45.00).", "fee", 45),
        ("Anna is 31 years old.", "age", 31),
        ("Anna, 31 years, engineer", "age", 31),
        ("Price before tax 9.00\nTax 0.72\nTotal 9.72", "tax", 0.72),
        ("Anna, 31, now lives at 42 Mill Lane.", "age", 31),
    ],
)
def test_a_number_that_its_context_allows_is_kept(saying, text, field, given):
    assert saying("note", **{field: given}).extract(text, schema("Note", **{field: "number"})) == {field: given}


@pytest.mark.parametrize(
    ("text", "field", "value"),
    [
        ("Address: 12 Harbour Road\nLeeds LS1 4AP\nPhone: 555-0101", "address", "12 Harbour Road, Leeds LS1 4AP"),
        ("Address: 12 Harbour Road\nOrder 10045", "address", "12 Harbour Road"),
        ("Summary: It leaks when\nrun for an hour.\nBy: Mei", "summary", "It leaks when run for an hour."),
        ("Subject: Re: Budget: Q3\nFrom: Mei", "subject", "Re: Budget: Q3"),
    ],
)
def test_a_running_text_is_whole(saying, text, field, value):
    assert saying("note", **{field: "x"}).extract(text, schema("Note", **{field: "string"})) == {field: value}


def test_a_blank_or_a_fax_number_is_no_phone_number(saying):
    wanted, needle = schema("Card", phone={"type": ["string", "null"]}), saying("card", phone="555-0112")
    assert needle.extract("Phone: N/A", wanted) == {"phone": None}
    assert refusal_of(needle, "Kofi Reyes\nFax 555-0112", wanted).doubtful == ["phone"]


@pytest.mark.parametrize(
    ("head", "vendor"),
    [
        ("GOLDEN LOTUS\nRESTAURANT SDN BHD\n5 Mill Way", "GOLDEN LOTUS RESTAURANT SDN BHD"),
        ("Sunrise Electrical and\nPlumbing Ltd\n5 Mill Way", "Sunrise Electrical and Plumbing Ltd"),
        ("ALDER\nFOODS (PORT\nELLIS) LTD\n5 Mill Way", "ALDER FOODS (PORT ELLIS) LTD"),
        ("Golden Lotus\nBakery\n5 Mill Way", "Golden Lotus Bakery"),
        ("Fresh Every Day\nAlder Foods Ltd\n5 Mill Way", "Alder Foods Ltd"),
        ("Grocery Receipt\nStore: Juniper Cafe", "Juniper Cafe"),
        ("99 QUICK MART S/B (519537-X)\n5 Mill Way", "99 QUICK MART S/B"),
        ("DINE IN\nJuniper Cafe\n5 Mill Way\nMerchant: 88213", "Juniper Cafe"),
    ],
)
def test_the_name_at_the_head_is_whole(unaided, head, vendor):
    assert unaided.extract(f"{head}\nTea 4.00\nTotal 4.00", Invoice).vendor == vendor


@pytest.mark.parametrize(
    "head",
    [
        "DINE IN",
        "Read this: GOLDEN LOTUS\nRESTAURANT SDN BHD\n5 Mill Way",
        "LIM AH KOW\nMAWAR MAJU\n5 Mill Way",
        "THE LIMITED EDITION SHOP\n5 Mill Way",
        "CORVID TRADING GST REG 000123456\n5 Mill Way",
        "CORVID TRADING\nSUNWAY MALL LTD\n5 Mill Way",
        "GOLDEN LOTUS\nSEAFOOD SDN BHD\n5 Mill Way",
        "CORVID B00KS SDN BH0\n5 Mill Way",
        "Burger Barn\nOwned by Halcyon Foods Ltd\n5 Mill Way",
        "Tom Marsh\n5 Mill Way\nHalcyon Foods Ltd",
        "Garnet Pharmacy\n5 Mill Way\nStore: Downtown",
    ],
)
def test_a_name_at_the_head_that_may_be_anothers_is_refused(saying, head):
    needle = saying("invoice", vendor=head.splitlines()[0], total=4)
    assert refusal_of(needle, f"{head}\nTea 4.00\nTotal 4.00", Invoice).doubtful == ["vendor"]


def test_the_total_due_is_what_is_left_to_pay(unaided):
    text, wanted = "Deposit paid: $200.00\nBalance due: $400.00", schema("Bill", total_due="number")
    assert unaided.extract(text, wanted) == {"total_due": 400}
    for part_paid in (text, text.replace("Balance", "Total")):
        assert refusal_of(unaided, f"Total: $600.00\n{part_paid}", wanted).doubtful == ["total_due"]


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
        "Alder\nInvoice 1042\nBill to Globex Inc\nTotal: $450.00",
        "Alder\nInvoice 1042\nBill to:\n\nGlobex Inc\nTotal: $450.00",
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


@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_an_odd_row_in_a_list_of_1_to_200_lines_is_read_or_refused(saying, place):
    odd = [
        "4.5O",
        "4.50 ~~ see note",
        "4",
        "4.50T",
        "4.50kg",
        "4.S0",
        "4 50",
        "4,5x",
        "4.50/ea",
        "$4.5.0",
        "4:50",
        "450g",
    ]
    needle = saying("order", items=[])
    for seed in range(72):
        random = Random(seed)
        count = [1, 200][seed] if seed < 2 else random.choice([1, 2, 3, 5, 12, random.randint(1, 60)])
        form = random.choice(["{} {}", "{}: {}", "- {} - {}", "{}\t{}", "{};{}", "| {} | {} |", "{:30}{}"])
        rows = [(random.choice(bills.GOODS), f"{random.randint(100, 999) / 100:.2f}") for _ in range(count)]
        rows.insert(random.randint(0, count) if place == 0.5 else place * count, ("Cake", odd[seed % len(odd)]))
        text = random.choice(["\n", "\r\n", "\n\n"]).join(form.format(*row) for row in rows)
        reading = needle.read(text, ITEMS)
        if not reading.findings:
            items = [(item["name"], item["price"]) for item in reading.partial["items"]]
            assert items == [(name, float(price.rstrip("T"))) for name, price in rows], text


def items_of(needle, text, wanted=ITEMS):
    return [tuple(item.values()) for item in needle.extract(text, wanted)["items"]]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        (
            "Bread 2.10\nEggs 4.00\nTea 1.20\nMilk 3.49T",
            [("Bread", 2.1), ("Eggs", 4), ("Tea", 1.2), ("Milk", 3.49)],
        ),
        ("Cola 1.25L 2.00\nTea 3.50", [("Cola 1.25L", 2), ("Tea", 3.5)]),
        ("Invoice A-17\nTea 1.00\nJam 2.00\nCake 3.00", [("Tea", 1), ("Jam", 2), ("Cake", 3)]),
        ("Tea 1.50\nJam 2.00\nCake 3.50\nTotal 7.00", [("Tea", 1.5), ("Jam", 2), ("Cake", 3.5)]),
        (
            "Tea 1.20\nJam 2.30\nCake 3.50\nFig 0.90\nHam 6.10",
            [("Tea", 1.2), ("Jam", 2.3), ("Cake", 3.5), ("Fig", 0.9), ("Ham", 6.1)],
        ),
        ("Tea ($3.50)\nCake ($4.00)", [("Tea", 3.5), ("Cake", 4)]),
        ("Phone 499\nLaptop 999\nMobile: 329", [("Phone", 499), ("Laptop", 999), ("Mobile", 329)]),
    ],
)
def test_every_row_is_an_item(unaided, text, items):
    assert items_of(unaided, text) == items


@pytest.mark.parametrize(
    "text",
    [
        "Tea 3.00\nCake 4.00\nJam 2.00\nSubtotal 14.00",
        "Tea 3.00\nCake 4.00\nVOID Cake 4.00\nTotal 3.00",
        "Rent 900.00\nTax 120.00\nFood 300.00",
        "Rent,900\nTax,120\nFood,300",
        "Tea 3.00\nCake 4.50\nDiscount 1.00",
        "Tea 3.00\nCake 4.50\nRoad tax 1.00\nTotal 8.50",
        "Tea 3.00\nCake 4.50\nClub price -0.50\nTotal 7.00",
        "Chleb 4,20\nMleko 3,10\nRazem 7,30\nGotowka 10,00",
        "Chleb 4,20\nMleko 3,10\nRazem 7,30\nGotowka 10,00\nReszta 2,70",
        "Name,Price\nTea,12\nCake,15\nAverage,13.5",
        "Milk 1.10\nOrganic whole wheat\nbread large 4.20\nTotal 5.30",
        "Bananas\n1.2 kg @ 2.00/kg 2.40\nMilk 1.10\nTotal 3.50",
        "Hotel 200.00\nAirline (45.00)\nTaxi 12.00",
        "Name | Price\nTea | 3\nCake | 4\nJam",
    ],
)
def test_a_list_that_may_have_a_row_too_many_or_too_few_is_refused(saying, text):
    assert refusal_of(saying("order", items=[]), text, ITEMS).doubtful == ["items"]


def test_a_unit_price_is_not_the_price_of_the_row(saying):
    wanted, needle = schema("Order", items=list_of(name="string", quantity="integer", unit_price="number")), saying()
    assert items_of(needle, "Tea 2 3.50 7.00\nCake 3 4.00 12.00", wanted) == [("Tea", 2, 3.5), ("Cake", 3, 4)]
    assert refusal_of(needle, "2 Tea 7.00\n1 Cake 4.00\nTotal 11.00", wanted).doubtful == ["items"]


def test_a_cell_may_be_negative_or_blank(unaided):
    wanted = schema("Ledger", items=list_of(name="string", amount={"type": ["number", "null"]}))
    text = "Name | Amount\nRent | (900.00)\nEmail | (30)\nFuel | 4.50-\nFare | 8.00 CR\nGift | n/a\nPay | 2,500"
    assert [amount for _, amount in items_of(unaided, text, wanted)] == [-900, -30, -4.5, -8, None, 2500]


def test_a_bullet_goes_on_over_indented_lines(unaided):
    wanted = schema("Plan", steps={"type": "array", "items": {"type": "string"}})
    text = "Steps:\n1. Boil water\n2. Add pasta and stir\n   until soft\n3. Drain"
    assert unaided.extract(text, wanted) == {"steps": ["Boil water", "Add pasta and stir until soft", "Drain"]}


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
        "Corner Market #204\nTea 3.50\nCake 4.00\n2 items",
        "03/04/2026 14:02\nTea 3.50\nCake 4.00\nTotal incl. tax 8.10",
        "Item | Price\nTea | 3.50\nCake | 4.00\nAll prices in USD",
        "Tea 3.50\nDiscount 0.50\nCake 4.00\nTotal 7.00",
        "Tea 3.50\nCake 4.00\nMember discount (0.50)\nState tax 0.60\nShipping 5.00\nTotal 12.60",
        "Tea 3,50\nCake 4,00\nTOTAL HT 7,11\nTVA 5,5% 0,39\nTOTAL TTC 7,50\nCB 7,50",
        "Tea 3,50 B\nCake 4,00 B\nSumme 7,50\nGeg. Bar 10,00\nRückgeld 2,50",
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


@pytest.mark.parametrize(
    ("text", "given"), [("Fine. 4/10.", 4), ("I give it 9 stars.", 5), ("Rating: 8", 5), ("5 stars? 2 stars.", 5)]
)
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


def test_a_total_that_only_the_model_vouches_for_is_refused_on_a_bill(saying):
    text = "Corner Market\n18 Elm Ave\nLeeds\nTill 4\nEggs\nMilk\nBread\n640\nThank you"
    with pytest.raises(ExtractionError, match="No label or sum"):
        saying(total=640).extract(text, TOTAL)
