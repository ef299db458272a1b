"""Who issued a document: the name at its head, which no label goes with."""

import re

from needle_core.text.layout import Layout, is_named
from needle_core.text.words import Span, words

HEAD_LINES = 6
NAME_WORDS = 10

LEGAL_FORM = re.compile(
    r"""(?ix) \b(?: (?:(?:pty|pte|pvt|co|sdn)[.,]{0,2}[ ]?)? (?:ltd|limited|bhd|berhad) | inc | ll[cp] | plc | corp
                  | corporation | gmbh | s/b | co(?=\.?$|\.[ ]) | s\.a | b\.v | s\.r\.l ) \b \.?"""
)
_TITLE = re.compile(
    r"""(?ix) (?:\W*\b(?: tax | sales? | cash | simplified | official | customer | duplicate | original | re-?print
                | copy | invoice | receipt | bill | statement | quot(?:e|ation) | order | purchase | guest | check
                | welcome | thank | you | pro[ ]?forma | credit | note ) \b)+ \W*"""
)
_OPENING = re.compile(r"(?i)(?:welcome to|thank(?:s| you) for \w+ (?:at|with)|(?:invoice|receipt) from) ")
_FROM = re.compile(r"(?i)(?:invoice|receipt) from ")
_GREETING = re.compile(r"(?:Dear|Hi|Hello) ")
# A second column, a branch's number or a registration number.
_REST = re.compile(r"\s\s|\t| \| |,? *[(<#]?(?:(?i:co|reg|store)\.? ?(?i:no)\W*)?\b[A-Z]{0,3}\d{5}| #\d")
_ADDRESS = re.compile(r"(?i)\d.*,|,.*\d|^(?:no|lot|unit)?\W*\d[\w/-]* +[^\W\d]{2,} +\w|[^\W\d]{3} \d")


def issuer_names(layout: Layout) -> list[Span]:
    """The lines above a bill's address that may name its issuer. One with a legal form leaves no doubt."""
    if len(layout.lines) < 3 or not any(entry.label.is_sum for entry in layout.labelled_figures):
        return []
    if stated := [_name(layout, line) for line in layout.lines if _FROM.match(line.text)]:
        return [name for name in stated[:1] if _is_a_name(name.text) and not re.search(r"[\d.:]", name.text)]
    labelled = min((entry.start for entry in layout.labelled_texts if entry.more), default=len(layout.text))
    names: list[Span] = []
    for line in layout.lines[:HEAD_LINES]:
        name = _name(layout, line)
        if line.start >= labelled or any(figure.is_amount for figure in layout.figures_in(line.start, line.end)):
            break
        if is_named(line) or _TITLE.fullmatch(re.sub(r"[\w-]*\d[\w-]*|(?i:\bno\b)", "", name.text)):
            continue
        if _GREETING.match(name.text):
            break
        legal = list(LEGAL_FORM.finditer(name.text))
        if legal and _is_a_name(name.text[: legal[-1].end()]):
            # A name too long for its line ends on the next.
            is_ending = names and len(re.findall(r"\w{2,}", LEGAL_FORM.sub("", name.text))) < 1
            is_ending = is_ending or (names and (name.text[0] in "&(" or names[-1].text.endswith("&")))
            return [layout.span(names[-1].start if is_ending else name.start, name.start + legal[-1].end())]
        if _ADDRESS.search(name.text):
            break
        if _is_a_name(name.text):
            names.append(name)
    return names


def _name(layout: Layout, line: Span) -> Span:
    line = layout.span(line.start, line.end, " *=-~#_")
    opening = _OPENING.match(line.text)
    start = opening.end() if opening else 0
    rest = _REST.search(line.text, start)
    return layout.span(line.start + start, line.start + rest.start() if rest else line.end, " *=-~!")


def _is_a_name(text: str) -> bool:
    content = [text[word.start] for word in words(text) if word.is_content and len(word.text) > 1]
    is_capitalised = any(map(str.isalpha, content)) and not any(map(str.islower, content))
    return is_capitalised and len(content) <= NAME_WORDS and not text.endswith((",", ":"))
