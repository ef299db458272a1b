"""What a label in a document means, and how well it fits a field's name."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from needle_core.text.words import keywords, split_identifier

# Each meaning with the other ways to write it. Where two overlap, the earlier wins.
_SYNONYMS = {
    "subtotal": r"(sub|sous) ?totale?|(total|amount) (\w+ )?(excl\w*|ex|before|without) (of )?(tax|vat|gst)"
    r"|total ht|zwischensumme",
    "total": r"(total|ttl|tot)( (amount|amt))?( due| payable| to pay| ttc| a pagar)?|(rounded|nett?) (amount|amt)|nett"
    r"|summe|gesamt(betrag|summe)?|totale|totaal",
    "due": r"(amount|amt|balance) (due|payable|owed|to (pay|be paid))|to pay|payable|balance",
    "tax": r"((state|city|county|local) )?(sales )?tax(es)?|vat|[cis]?gst|[hpqs]st|mwst|[it]va",
    "discount": r"disc|savings?|coupon|voucher|promo(tion)?|rabatt|remise|descuento|sconto",
    "shipping": r"shipping( and)? handling|^postage$|^freight$|delivery (fee|charge)",
    "rounding": r"round(ing)?( adj\w*| off)?|adj(ustment)?",
    "tip": r"gratuity|service charge",
    "change": r"change( due)?|rückgeld( bar)?|rendu|cambio",
    "paid": r"(cash )?(tender(ed)?|received)|payment|deposit|cash|visa|master(card)?|amex|(credit|debit)( card)?|card"
    r"|gegeben|geg bar|esp[eè]ces|efectivo|contanti",
    "quantity": r"qty|(no of |number of )?items( sold)?|item s|item count|pcs",
    "amount": r"amt",
    "price": r"(unit|u) (price|cost)|price each",
    "vendor": r"seller|supplier|merchant|issuer|(sold|billed|issued) by|remit to|store|shop",
    "customer": r"buyer|client|(bill|billed|sold|invoice|invoiced|issued) to",
    "sender": r"^from$",
    "recipient": r"^to$|(ship|shipped|deliver) to|attn",
    "mobile": r"(mobile|mob|cell)( phone)?( no| number)?|^m$",
    "phone": r"(tel|telephone|phone|ph)( no| number)?|^[tp]$",
    "fax": r"fax( no| number)|^f$",
    "email": r"e ?mail( address)?",
    "number": r"no|nr|num|id",
    "street": r"st|road|rd|lane|avenue|ave|boulevard|blvd",
    "section": r"clause|article|paragraph|page",
}
_PHRASES = re.compile("|".join(rf"\b(?P<{meaning}>{ways}|{meaning})\b" for meaning, ways in _SYNONYMS.items()))
# Labels that stand in for a field's own when the document has none.
_STAND_INS = {
    "total": ("due", "amount"),
    "due": ("total",),
    "amount": ("total", "due"),
    "company": ("vendor",),
    "vendor": ("sender",),
    "customer": ("recipient",),
    "recipient": ("customer",),
    "phone": ("mobile",),
    "quantity": ("unit", "count"),
    "price": ("amount", "cost", "rate", "total"),
}
SUMS = frozenset({"subtotal", "total", "due", "tax", "discount", "shipping", "rounding", "tip", "change", "paid"})
CURRENCY_CODES = "USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|CNY|INR|SGD|HKD|MYR|ZAR|SEK|NOK|DKK|PLN|MXN|BRL|RM|Rs"

_FINAL = re.compile(r"\b(grand|final|rounded|due|payable|to pay|after)\b")
_ASIDES = re.compile(
    rf"""\b( (incl?|inclusive|including|with|after)[ ](of[ ])?(tax(es)?|vat|[ghs]st|discount|rounding|adj\w*)
           | (tax|vat|[ghs]st)[ ]incl(usive)? | incl | inclusive | grand | final | gross
           | (net|nett|rounded)(?=[ ]total) | (?<=total[ ])rounded | {CURRENCY_CODES.lower()} )\b""",
    re.VERBOSE,
)
_OF_A_SUM = frozenset({"amount", *keywords("price cost value sum sales fee charges bill order")})
_COUNT = re.compile(r"\(\d+ \w+\)")
_MISREAD_O = re.compile(r"(?<=[A-Za-z])0(?=[A-Za-z])")


class Fit(IntEnum):
    NONE = 0
    MENTION = 1  # The label has the field's words among others.
    STAND_IN = 2
    SAME = 3


@dataclass(frozen=True)
class Label:
    """Words as what they mean: "Grand total (incl. VAT)" and `total_amount` are both `{"total"}`."""

    meaning: frozenset[str]
    is_final: bool = False  # As in "grand total".

    def means(self, *meanings: str) -> bool:
        return len(self.meaning) == 1 and not self.meaning.isdisjoint(meanings)

    @property
    def is_sum(self) -> bool:
        """Whether it is one of the sums under a bill."""
        return bool(self.meaning & SUMS) and self.meaning <= _SYNONYMS.keys()

    @property
    def is_known(self) -> bool:
        return bool(self.meaning) and self.meaning <= _SYNONYMS.keys()

    def without(self, words: frozenset[str]) -> "Label":
        """Leave out words that go without saying, unless there are no others."""
        return Label(self.meaning - words or self.meaning, self.is_final)

    def fit(self, label: "Label") -> Fit:
        """How well a document's label fits this name."""
        if not self.meaning:
            return Fit.NONE
        if label.meaning == self.meaning:
            return Fit.SAME
        if any(self.means(own) and label.means(*others) for own, others in _STAND_INS.items()):
            return Fit.STAND_IN
        is_another_sum = (label.meaning - self.meaning) & (SUMS | {"quantity", "number"})
        return Fit.MENTION if self.meaning < label.meaning and not is_another_sum else Fit.NONE


@lru_cache(maxsize=4096)
def read_label(text: str) -> Label:
    """Read a label, or a field's name."""
    text = _MISREAD_O.sub(lambda zero: "O" if zero.string[zero.end()].isupper() else "o", text)
    parts = split_identifier(_COUNT.sub(" ", text).replace("#", " no "))
    plain = " ".join(part.lower() for part in parts if not part.isdigit())
    plain = re.sub(r"(?<=vat|[ghs]st|tax)\d+", "", plain)
    phrase = " ".join(_ASIDES.sub(" ", plain).split())
    meaning = {match.lastgroup or "" for match in _PHRASES.finditer(phrase)}
    meaning |= {"company" if word == "compani" else word for word in keywords(_PHRASES.sub(" ", phrase))}
    if meaning & SUMS:
        meaning -= _OF_A_SUM
    return Label(frozenset(meaning), bool(_FINAL.search(plain)))
