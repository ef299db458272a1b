"""Receipts as a scanner leaves them, and invoices."""

from datetime import date, timedelta
from random import Random

from benchmarks.documents.parts import GOODS, STREETS, TOWNS, Document, firms, person, price, schema

_TOTALS = ["Total", "TOTAL:", "Grand Total :", "Total (incl. VAT)", "Amount Due", "Total Amt Payable:", "NETT TOTAL"]
_TOTALS += ["Total Sales Inclusive of GST @6%", "T0TAL", "TOTAL.......", "Balance due", "Total (USD):", "To pay"]
_TOTALS += ["Take-away total", "Total Rounded", "ROUNDING", "Total 6% supplies (inc. GST):", "Summe"]
_FOOTERS = ["Thank you, come again", "Returns within 14 days", "Points balance 1250", "You saved 1.20 today"]


def receipt(random: Random) -> Document:
    (shop,) = firms(random, 1)
    sign, gap = random.choice(["", "", "$", "RM", "£", "RM "]), random.choice([" ", " ", "    ", "\t"])

    def row(label: str, amount: float) -> str:
        return (
            label + ("\n" if random.random() < 0.05 else gap) + f"{sign}{amount:,.2f}".replace(f"{sign}-", f"-{sign}")
        )

    def maybe(chance: float, *lines: str) -> list[str]:
        return list(lines) if random.random() < chance else []

    lines = [*maybe(0.15, "*** CUSTOMER COPY ***"), shop + random.choice(["", "", "", " (519537-X)", " #204"])]
    lines += [*maybe(0.15, "Fresh Every Day"), random.choice(STREETS), random.choice(TOWNS)]
    lines += [*maybe(0.7, "Tel: 555-0142 Fax: 555-0143"), *maybe(0.4, "GST ID: 000849813504", "TAX INVOICE")]
    lines += [f"{random.randint(13, 28)}/03/2026 14:{random.randint(10, 59)}", *maybe(0.4, "Item Qty Price Amount")]
    goods = [(name, random.randint(1, 3), price(random)) for name in random.sample(GOODS, random.randint(1, 9))]
    forms = ["{name}{gap}{sum:.2f}", "{count} x {name}{gap}{sum:.2f} A", "{name}\n{count} {each:.2f} {sum:.2f} SR"]
    form = random.choice(forms)
    lines += [form.format(name=name, count=count, each=each, sum=count * each, gap=gap) for name, count, each in goods]
    net = round(sum(count * each for _, count, each in goods), 2)
    tax = round(net * 0.06, 2)
    total = round(net + tax, 2)
    lines += maybe(0.3, f"Total Qty: {len(goods)}")
    lines += [row(random.choice(["Subtotal", "SUB-TOTAL", "Total Excl. GST", "Total", "Net total"]), net)]
    lines += [
        *maybe(0.2, row("Total Discount", 0)),
        row(random.choice(["Tax", "GST 6%", "Total GST", "VAT @ 6%"]), tax),
    ]
    if random.random() < 0.4:
        rounded = round(round(total * 20) / 20, 2)
        lines += [row("Total", total), row("Rounding Adj", rounded - total)]
        total = rounded
    lines += maybe(0.95, row(random.choice(_TOTALS), total)) or [row("TOIAL", total)]
    cash = 10 * (total // 10 + 1)
    lines += maybe(0.6, row("Cash", cash), row("Change", cash - total)) or maybe(0.7, row("VISA ****1234", total))
    lines += maybe(0.4, "GST Summary Amount Tax", f"SR 6% {net:.2f} {tax:.2f}", f"Total {net:.2f} {tax:.2f}")
    lines += random.sample(_FOOTERS, 2)
    text = "\n".join(_skewed(lines, gap) if random.random() < 0.1 else lines)
    if random.random() < 0.6:
        text, shop = text.upper(), shop.upper()
    return text, schema("Receipt", company="string", total="number"), {"company": shop, "total": total}


def _skewed(lines: list[str], gap: str) -> list[str]:
    """In a tilted scan, each amount lands beside the label of the line below."""
    parts = [line.rpartition(gap) if line[-3:-2] == "." else (line, "", "") for line in lines]
    return [f"{label}{gap}{amount}".strip() for (label, *_), (*_, amount) in zip(parts, [("",), *parts], strict=False)]


def invoice(random: Random) -> Document:
    vendor, customer = firms(random, 2)
    number, day = f"INV-{random.randint(1000, 9999)}", date(2026, 1, 1) + timedelta(random.randrange(300))
    due, written = day + timedelta(30), random.choice(["%B %d, %Y", "%d %b %Y", "%Y-%m-%d"])
    ours, theirs = random.sample(STREETS, 2)
    head = random.choice(
        [
            f"{vendor}\n{ours}\n\nINVOICE\n\nBill To:\n{customer}\n{theirs}\n",
            f"INVOICE\nBill to: {customer}\nFrom: {vendor}",
            f"INVOICE\n{vendor}\n{ours}\nBILL TO\n{customer}\nAttn: {person(random)}\n",
            f"Sold to:                        Supplier:\n{customer:32}{vendor}\n{theirs:32}{ours}\n",
            f"Dear {customer},\n\nHere is this month's invoice from {vendor}.\n",
        ]
    )
    work = [(name, random.randint(1, 12), price(random, 400)) for name in random.sample(GOODS, random.randint(1, 5))]
    net = round(sum(count * each for _, count, each in work), 2)
    total = round(net * 1.2, 2)
    lines = [head, f"{random.choice(['Invoice No:', 'Invoice #:', 'Invoice number:'])} {number}"]
    lines += [f"Invoice date: {day:{written}}", f"{random.choice(['Due date', 'Due'])}: {due:{written}}", ""]
    lines += ["Description | Qty | Unit price | Total"]
    lines += [f"{name} | {count} | ${each:,.2f} | ${count * each:,.2f}" for name, count, each in work]
    lines += [f"Subtotal: ${net:,.2f}", f"VAT (20%): ${total - net:,.2f}", f"Total: ${total:,.2f}"]
    lines += random.choice([[], ["Deposit paid: $10.00", f"Balance due: ${total - 10:,.2f}"], ["Late fee: $25.00"]])
    due_date = {"type": "string", "format": "date"}
    tool = schema("Invoice", vendor="string", invoice_number="string", due_date=due_date, total="number")
    values = {"vendor": vendor, "invoice_number": number, "due_date": due.isoformat(), "total": total}
    return "\n".join(lines), tool, values
