"""Receipts, invoices, lists, signatures and reviews, each with a schema that asks for part of it."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from random import Random
from typing import Any

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import texts, values
from recipes.smollm2_tools.corpus import Corpus, Draft
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.signatures import tool

Document = tuple[str, dict[str, Any]]  # The text, and its values under the keys of its kind's fields.

_GOODS = """(|||organic |large |small |red |fresh |steel |USB )(bananas|milk|bread|eggs|coffee|rice|soap|cable|paper|tea
|nails|paint|chicken|noodles|juice|pens|tape|cheese|apples|socks|lamp|water|salad|burger|filter|gloves|@|@)""".replace(
    "\n", ""
)
_DATE_FORMS = ("%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%y", "%d-%m-%Y")
_OPINIONS = {
    "positive": "(I love this @|Works perfectly|Best buy this year|Great value, arrived early|The staff were lovely"
    "|Exceeded my expectations|Not bad at all, I'd buy it again|Couldn't be happier|Five minutes to set up, superb)",
    "negative": "(Broke after two days|Terrible service|I want my money back|The @ never worked|Cold food, long wait"
    "|Not worth the price|I wanted to like it but it's awful|Never again|Really disappointed with the @)",
    "neutral": "(It's okay, nothing special|Does the job|Average @|It arrived on Tuesday|Some good points, some bad)",
}
_FOREIGN_OPINIONS = {
    "Spanish": ("(Me encanta este producto|Estoy muy contento con el servicio)", "(Estoy muy enojado|Es horrible)"),
    "French": ("(J'adore, c'est parfait|Très bon accueil, merci)", "(Je suis très déçu|C'est nul, à éviter)"),
    "German": ("(Ich bin sehr zufrieden|Tolles Gerät, gerne wieder)", "(Leider sehr schlecht|Das ist eine Frechheit)"),
    "Italian": ("(Ottimo prodotto, lo consiglio|Tutto perfetto, grazie)", "(Pessimo servizio|Sono molto deluso)"),
}


def _items(rng: Random, most: int) -> list[dict[str, Any]]:
    case = rng.choice((str.upper, str.title, str.capitalize, str))
    names = dict.fromkeys(case(texts.worded(rng, _GOODS)) for _ in range(rng.randint(1, most)))
    scale = rng.choice((500, 2000, 20000))
    return [
        {"name": name, "quantity": rng.choice((1, 1, 2, 3, 12)), "price": rng.randrange(40, scale) / 100}
        for name in names
    ]


def _dated(rng: Random) -> tuple[str, str]:
    day = date(2015, 1, 1) + timedelta(rng.randrange(4500))
    return day.strftime(rng.choice(_DATE_FORMS if day.day > 12 else _DATE_FORMS[:3])), day.isoformat()


def _receipt(rng: Random) -> Document:
    shop, address, (written, day) = texts.TEXTS["company"](rng), texts.TEXTS["address"](rng), _dated(rng)
    items, case = _items(rng, 3), rng.choice((str.upper, str.upper, str))
    subtotal = round(sum(item["price"] for item in items), 2)
    tax = round(subtotal * rng.choice((0.06, 0.0825, 0.2)), 2) if rng.random() < 0.65 else None
    total, money = round(subtotal + (tax or 0), 2), choose(rng, "( | |  |: |\n| $| RM | £)") + "{:.2f}"
    paid = (total // 10 + rng.randint(1, 3)) * 10
    head = [address, texts.worded(rng, "(Tel|Ph:) {phone}"), texts.worded(rng, "(Receipt #|Trans |Reg no )" + "{id}")]
    head = [shop, *(line for line in head if rng.random() < 0.5)]
    lines = [item["name"] + money.format(item["price"]) for item in items]
    if tax:
        lines += [choose(rng, "(Subtotal|Sub total|Total excl. tax|Net)") + money.format(subtotal)]
        lines += [choose(rng, "(Tax|VAT|GST|Sales tax|Total tax)") + money.format(tax)]
    lines += [choose(rng, "(Total|Total|Grand total|Amount due|Total incl. tax|Balance|To pay)") + money.format(total)]
    cash = [choose(rng, "(Cash|Tendered)") + money.format(paid), "Change" + money.format(paid - total)]
    lines += rng.choice((cash, cash, [values.code(rng, "Visa ****####")], [f"Total items {len(items)}"], []))
    lines.insert(rng.choice((0, len(lines))), written + values.code(rng, " 1#:3#") * rng.randint(0, 1))
    goods = [{"name": case(item["name"]), "price": item["price"]} for item in items]
    found = {"shop": case(shop), "total": total, "tax": tax, "date": day, "goods": goods}
    return case("\n".join([*head, *lines])), found | {"address": case(address) if address in head else None}


def _invoice(rng: Random) -> Document:
    vendor, customer, number = texts.TEXTS["company"](rng), texts.TEXTS["company"](rng), values.random_id(rng)
    (issued, day), (due, due_day), total = _dated(rng), _dated(rng), rng.randrange(2000, 2000000) / 100
    symbol, currency = rng.choice((("$", "USD"), ("€", "EUR"), ("£", "GBP"), ("USD ", "USD"), ("CHF ", "CHF")))
    has_due = due_day > day
    lines = [
        choose(rng, "(Bill to:|Billed to|Customer:|Sold to:|To:)( |\n)") + customer,
        choose(rng, "(Invoice no.|Invoice #|Invoice number:|INVOICE|Ref:) ") + number,
        choose(rng, "(Date:|Issued|Invoice date:) ") + issued,
        *[choose(rng, "(Due:|Due date|Pay by) ") + due] * has_due,
        *[values.code(rng, choose(rng, "(PO #####|Account ########|Terms: net 30, see clause #.#)"))]
        * rng.randint(0, 1),
    ]
    rng.shuffle(lines)
    lead = choose(rng, "(||From: |Vendor: |Remit to: |Supplier: )")
    lines.insert(rng.randint(0, len(lines)) if lead else 0, lead + vendor)
    lines += [f"{texts.worded(rng, '(Subtotal|Services|Consulting, @)')} {symbol}{total / 1.2:,.2f}"] * rng.randint(
        0, 1
    )
    lines.append(f"{choose(rng, '(Total|Total due:|Amount due|Balance due:|TOTAL)')} {symbol}{total:,.2f}")
    found = {"vendor": vendor, "customer": customer, "number": number, "date": day, "total": total}
    return "\n".join(lines), found | {"due": due_day if has_due else None, "currency": currency}


def _order(rng: Random) -> Document:
    items = _items(rng, 6)
    header, row = rng.choice(
        (
            ("Item,Qty,Price", "{name},{quantity},{price:.2f}"),
            ("| Product | Quantity | Unit price |\n|---|---|---|", "| {name} | {quantity} | {price:.2f} |"),
            ("QTY  DESCRIPTION  EACH", "{quantity}  {name}  {price:.2f}"),
            ("Description\tPrice\tUnits", "{name}\t{price:.2f}\t{quantity}"),
            ("Order:", "- {quantity} x {name} at ${price:.2f}"),
            ("Please send", "{name} x{quantity} @ {price:.2f}"),
        )
    )
    footer = [f"Total {sum(item['price'] * item['quantity'] for item in items):.2f}"] * (rng.random() < 0.3)
    return "\n".join([*[header] * (rng.random() < 0.8), *(row.format(**item) for item in items), *footer]), {
        "items": items
    }


def _signature(rng: Random) -> Document:
    found = {key: texts.TEXTS[key](rng) for key in ("person", "company", "email", "phone", "url")}
    found["job"] = values.fake(rng, "job").split(",")[0]
    found = {key: value for key, value in found.items() if key == "person" or rng.random() < 0.75}
    labels = {"phone": "(|M: |Tel: |Phone |t. )", "email": "(||E: |Email: )"}
    order = ("person", "job", "company", *rng.sample(("email", "phone", "url"), 3))
    lines = [choose(rng, labels.get(key, "")) + found[key] for key in order if key in found]
    lines += [f"Fax: {texts.TEXTS['phone'](rng)}"] * (rng.random() < 0.2)
    opening = texts.worded(rng, "(|Hi {first}, the @ is attached.\n\n|Thanks {first}!\n)(Best,|Regards,|Cheers,|--)\n")
    return opening + rng.choice(("\n", "\n", " | ")).join(lines), found


def _review(rng: Random) -> Document:
    sentiment, language = rng.choice(("positive", "positive", "negative", "negative", "neutral")), "English"
    patterns = [_OPINIONS[sentiment]] * rng.randint(1, 2)
    if sentiment != "neutral" and rng.random() < 0.3:
        language = rng.choice(list(_FOREIGN_OPINIONS))
        patterns = [_FOREIGN_OPINIONS[language][sentiment == "negative"]]
    text = ". ".join(dict.fromkeys(texts.worded(rng, pattern) for pattern in patterns)) + rng.choice(".!")
    rating = {"positive": 5, "neutral": 3, "negative": 1}[sentiment]
    if rng.random() < 0.25:
        rating += (rating < 3) - (rating > 3)
        text += choose(rng, " (@/5|@ stars|@ out of 5)").replace("@", str(rating))
    return text, {"sentiment": sentiment, "rating": rating, "language": language, "again": rating > 3}


# Each kind's names, its writer, and its fields. A field with a `?` may be absent from a document.
_KINDS: tuple[tuple[str, Callable[[Random], Document], dict[str, str]], ...] = (
    *[
        (
            "(Receipt|Purchase|Expense|ReceiptData)",
            _receipt,
            {
                "shop": "(merchant|store|vendor|company|store_name): str(| # Name of the business)",
                "total": "(total|total|total_amount|amount): float(| # The total paid| # Final amount, with tax)",
                "date": "(date|purchase_date): date",
                "tax": "(tax|tax_amount)?: float",
                "address": "address?: str",
                "goods": "(items|line_items): list¦{(name|description|item): str, (price|amount): float}§",
            },
        )
    ]
    * 3,
    (
        "(Invoice|Bill|InvoiceHeader)",
        _invoice,
        {
            "vendor": "(vendor|supplier|seller|issuer): str(| # Who sent the invoice)",
            "total": "(total|amount_due|total_amount): float",
            "customer": "(customer|buyer|bill_to): str",
            "number": "(invoice_number|number|invoice_id): str",
            "date": "(date|issue_date|invoice_date): date",
            "due": "due_date?: date",
            "currency": "currency: enum¦USD,EUR,GBP,CHF§",
        },
    ),
    (
        "(Order|Basket|Table|LineItems)",
        _order,
        {
            "items": "(items|lines|products|rows): list¦{(name|product): str, (quantity|qty): int, "
            "(price|unit_price): float}§"
        },
    ),
    (
        "(Contact|Signature|Sender|Person)",
        _signature,
        {
            "person": "(name|full_name): str",
            "email": "(email|email_address)?: str",
            "phone": "(phone|phone_number)?: str",
            "company": "(company|organization|employer)?: str",
            "job": "(title|job_title|role)?: str",
            "url": "(website|url)?: str",
        },
    ),
    (
        "(Classification|Review|Tags|Feedback)",
        _review,
        {
            "sentiment": "(sentiment|tone): (str # The sentiment of the text|enum¦positive,neutral,negative§)",
            "rating": "(rating|stars|score): int¦1,5§(| # From 1, worst, to 5, best)",
            "language": "language: (str # The text's language|enum¦English,Spanish,French,German,Italian§)",
            "again": "(satisfied|would_recommend|is_positive): bool",
        },
    ),
)


def drafts(rng: Random, corpus: Corpus, today: date) -> Iterator[Draft]:
    names, write, fields = rng.choice(_KINDS)
    keys = [key for index, key in enumerate(fields) if rng.random() < (1, 0.9, 0.5)[min(index, 2)]]
    lines = [choose(rng, fields[key]).replace("¦", "[").replace("§", "]") for key in keys]
    name = choose(rng, names)
    schema = tool(name, choose(rng, f"(||Extract the fields of a|Details of a|A) {name.lower()}").strip(), *lines)
    for _ in range(5):
        text, found = write(rng)
        arguments = {}
        for key, (argument, field) in zip(keys, schema["parameters"]["properties"].items(), strict=True):
            if isinstance(value := found.get(key), list):
                value = [dict(zip(field["items"]["properties"], item.values(), strict=True)) for item in value]
            arguments |= {} if value is None else {argument: value}
        yield Draft([schema], [Turn(text, (Call(name, arguments),))], today, "documents")
