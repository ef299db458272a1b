"""The name at the head of a bill: all of it, and only where nothing speaks for another."""

import re
from collections.abc import Iterator, Sequence

from needle_core.pipeline.extraction.fields import Field, Found
from needle_core.pipeline.extraction.reader import Reader, shares
from needle_core.text.layout import LABEL_CHARACTERS, Layout
from needle_core.text.letterhead import HEAD_LINES, LEGAL_FORM, issuer_names
from needle_core.text.words import Span, keywords

END_LINES = 20  # At the head and at the foot, where a firm names itself.

# What a firm does or is, which is no name by itself.
_TRADES = frozenset(
    keywords(
        """restaurant restoran cafe bakery kitchen catering food hotel market supermarket mart store shop retail
        wholesale trading enterprise hardware stationery pharmacy book supply service solutions systems technology
        engineering industries marketing logistics centre center group holdings international company brothers sons"""
    )
)
# What else a till prints where a name might stand.
_TILL_WORDS = frozenset(
    keywords(
        """dine eat take takeaway away go delivery pickup table counter cash card sale paid posted received refund void
        customer member guest walk store merchant copy invoice receipt order date time item description qty price"""
    )
)
_OPEN_ENDED = re.compile(r"(?i)(?:[&,-]|\b(?:and|of|the|de)|\([^)]*)$")
_NO_NAME = re.compile(
    r"""(?ix) \b(?: (?:owned|operated|managed|run|powered)[ ]by | formerly | trading[ ]as | t/a | d/?b/?a | c/o
                  | (?:member|subsidiary|division|licen[sc]ee|franchisee?)[ ]of ) \b    # Of a related firm.
    | \b(?:invoice|receipt|reg|gst|vat|tel)\b | \([^()]*\d{3}                           # With more than the name.
    | [a-z]{2}0\b | [a-z][015][a-z]{2} | \b(?:sdn|pte|pvt)\b(?!\W*(?:bhd|berhad|ltd|limited))  # Misread."""
)
# What goes on a name, unlike a second column, a branch in brackets or a registration number.
_MORE = re.compile(r"(?i) (?!(?:co|reg|store|invoice|receipt)\b|[a-z]{0,3}\d{5})[\w&]")
_SENTENCE = re.compile(r"\b[a-z]{2,} .{0,80}\b[a-z]{2}|^(?:Dear|Hi|Hello|To|For) ")
_CUSTOMER = re.compile(r"(?im)^[ \t]*(?:(?:bill|billed|sold|ship|invoice) to|customer|client|buyer)\b[\s:]*")
_STREET = re.compile(r"(?i)\b(?:street|st|road|rd|lane|avenue|ave|way|jalan|jln|rue|via|calle)\b")


def is_issuer(field: Field) -> bool:
    return field.is_text and field.label.means("vendor", "company")


def is_a_name(text: str) -> bool:
    own = {word for word in keywords(text) if word.isalpha()}
    return bool(re.search(r"[^\W\d_]{2}", text)) and not (own and own <= _TILL_WORDS)


def letterhead(reader: Reader, field: Field) -> Found | None:
    """The issuer's name, if the document opens with one."""
    layout = reader.layout
    names = [name for name in issuer_names(layout) if is_a_name(name.text) and not _is_the_customer(layout, name)]
    names = list(dict.fromkeys(_whole(layout, name) for name in names))
    names = [name for name in names if not any(name != other and name.text in other.text for other in names)]
    if not names:
        return None
    best, confidence = names[0], 1.0
    if len(names) > 1:
        rivals = [{field.name: _one_line(name)} for name in names]
        chances = shares(reader.compare(reader.around(0, len(reader.text)).text, [field], rivals))
        best, confidence = names[int(chances.argmax())], float(chances.max())
    found = Found(_one_line(best), [field.evidence(best)], confidence=confidence)
    return checked_issuer(reader, field, found, names)


def checked_issuer(reader: Reader, field: Field, found: Found, names: Sequence[Span] = ()) -> Found:
    """Doubt the issuer of a bill if the page speaks against it. `names` are the others that it might have been."""
    layout = reader.layout
    if not found.places or found.findings or not any(entry.label.is_sum for entry in layout.labelled_figures):
        return found
    name = layout.span(found.places[0].start, found.places[0].end)
    is_only_a_trade = len(LEGAL_FORM.sub("", name.text).split()) == 1 and _is_a_trade(name)
    if is_only_a_trade or not is_a_name(name.text) or _NO_NAME.search(name.text):
        reason = "it does not read as a name"
    elif _is_the_customer(layout, name):
        reason = "it is given as the customer"
    elif rival := next(_rivals(layout, name, names), None):
        reason = f"the text also has {rival.text!r:.60}"
    else:
        return found
    return found.doubted(field.doubt("ambiguous", f"The {field.name} may not be {found.value!r:.60}: {reason}."))


def _rivals(layout: Layout, name: Span, names: Sequence[Span]) -> Iterator[Span]:
    """The lines that may be the name instead, or more of it."""
    is_legal, is_a_trade = bool(LEGAL_FORM.search(name.text)), _is_a_trade(name)
    for line in (*layout.lines[:END_LINES], *layout.lines[END_LINES:][-END_LINES:]):
        if line.start < name.end and name.start < line.end:
            before, after = layout.text[line.start : name.start], layout.text[name.end : line.end]
            is_cut = re.search(r"\d\S* $", before) or _MORE.match(after) or (not is_legal and LEGAL_FORM.search(after))
            is_rival = is_cut and not _SENTENCE.search(line.text)
        elif line.end < name.start and _may_be_one(layout, line, name):
            is_rival = len(_own_words(name)) == 1 or _is_a_trade(line) or not (is_legal or is_a_trade)
        elif line.start > name.end and _may_be_one(layout, name, line) and not (is_legal or is_a_trade):
            is_rival = line.text.isupper() and not _STREET.search(line.text)
        else:
            is_rival = not is_legal and _is_a_firm(layout, line) and not _own_words(line) & _own_words(name) - _TRADES
        if is_rival:
            yield line
    yield from (other for other in names if _is_a_trade(other) and not (is_legal or is_a_trade))


def _whole(layout: Layout, name: Span) -> Span:
    """A name with the lines that it runs over."""
    head = layout.lines[: HEAD_LINES + 1]
    for above in reversed([line for line in head if line.end < name.start]):
        if not _runs_into(layout, above, name):
            break
        name = layout.span(above.start, name.end, " *=-~#_")
    for below in (line for line in head if line.start > name.end):
        if LEGAL_FORM.search(name.text) or not _runs_into(layout, name, below):
            break
        name = layout.span(name.start, below.end, " *=-~#_")
    return name


def _runs_into(layout: Layout, above: Span, below: Span) -> bool:
    """Whether two lines are one name: the first cannot end it, or the second cannot begin it."""
    own = _own_words(below)
    is_an_ending = below.text[0] == "&" or (own <= _TRADES and bool(own or LEGAL_FORM.search(below.text)))
    return _may_be_one(layout, above, below) and (is_an_ending or bool(_OPEN_ENDED.search(above.text)))


def _may_be_one(layout: Layout, above: Span, below: Span) -> bool:
    """Whether two lines are neighbours, in the same case, with nothing but the words of a name."""
    if layout.text[above.end : below.start].strip() or layout.is_apart(above, below):
        return False
    if re.match(r"(?i)thank|welcome", above.text):
        return False
    is_alike = above.text.isupper() == below.text.isupper() and not above.text.islower()
    return is_alike and all(is_a_name(line.text) and not re.search(r"[\d:*]|--", line.text) for line in (above, below))


def _own_words(name: Span) -> set[str]:
    """Those apart from the legal form and what is in brackets."""
    return set(filter(str.isalpha, keywords(re.sub(r"\([^()]*\)", "", LEGAL_FORM.sub("", name.text)))))


def _is_a_firm(layout: Layout, line: Span) -> bool:
    """Whether a line is a name with a legal form, and no label or sentence says whose."""
    if not LEGAL_FORM.search(line.text):
        return False
    is_labelled = any(entry.start <= line.start < max(entry.value.end, entry.more) for entry in layout.labelled_texts)
    is_priced = any(figure.is_amount for figure in layout.figures_in(line.start, line.end))
    is_more = is_priced or _SENTENCE.search(line.text) or _NO_NAME.search(line.text)
    return not (is_labelled or is_more or _is_the_customer(layout, line))


def _is_the_customer(layout: Layout, name: Span) -> bool:
    """Whether the customer's label opens it or comes just before it, with or without a colon."""
    labels = _CUSTOMER.finditer(layout.text, max(name.start - LABEL_CHARACTERS, 0), name.end)
    return any(name.start <= label.end() for label in labels)


def _is_a_trade(name: Span) -> bool:
    return not _TRADES.isdisjoint(keywords(name.text))


def _one_line(span: Span) -> str:
    return " ".join(span.text.split())
