"""Rules that make a new request, and its answer, from labelled ones."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random
from typing import Any

from needle_core.types.conversation import Call, Turn
from recipes.smollm2_tools import values
from recipes.smollm2_tools.corpus import Corpus
from recipes.smollm2_tools.patterns import choose
from recipes.smollm2_tools.signatures import Schema

_IMPERATIVE = re.compile(
    r"""(?:please[ ])?((?:add|archive|arm|assign|block|book|buy|call|cancel|change|charge|clear|close|copy|create|delete
    |dim|disable|download|e-?mail|enable|forward|install|invite|lock|log|lower|make|mark|message|move|mute|open|order
    |pause|pay|play|post|print|publish|put|raise|reboot|record|refund|remove|rename|renew|reserve|reset|restart|run|save
    |schedule|send|set|share|shut|skip|start|stop|submit|switch|text|transfer|turn|unlock|update|upload)[ ].*?)[.!]?""",
    re.IGNORECASE | re.VERBOSE,
)
_NEGATIONS = (
    "(don't|do not|please don't|Don't|Do NOT|dont|never|Please do not|whatever you do, don't) @(| yet| for now|.|!)",
    "(no need to|there's no need to|you don't have to|I don't want you to|I'd rather you didn't|let's not) @",
    "(I was going to|I was about to|I meant to ask you to|I nearly had you) @(,|) but (I changed my mind|forget it)",
    "(I decided not to|we agreed not to|I'm not going to|I no longer want to|remember not to|be careful not to) @",
    "@(...|,|.| -) (actually no, don't|no wait, never mind|on second thought, forget it|scratch that|no, cancel that)",
    '(my (brother|boss|neighbour|kid)|someone|the note|the email|he|she) (said|says|wrote) "@"(|, how odd|, ignore it)',
    "(yesterday|last week|earlier) I (had to|asked my (sister|colleague) to|tried to) @(| and it went fine)",
    "(what would happen if I asked you to|someday I might|I may later ask you to|I wonder whether I should) @",
    "(pretend to|imagine you could|suppose I told you to|hypothetically, you'd|in the story, have the robot) @",
    "(should I|can I afford to|is it wise to|is it safe to|how much would it cost to|why would anyone|who'd) @?",
    "(did you|did I|did anyone|why did you|when did we|didn't you already|who told you to) @(?|| earlier?)",
    "@(,|.|...) (jk|just kidding|only joking|said nobody ever|or rather don't|is what I would say if I were mad)",
    "(thanks for helping me|it was a mistake to|I regret asking you to|it took ages to|{first} forgot to) @",
    "(Got this text|This just came in|Look at this spam|Fwd|From {first})(:| -) (\"|')(please |urgent: |)@¤",
)
_AFFIRMATIONS = (
    "(don't forget to|do not forget to|make sure you|be sure to|why don't you|if you don't mind,|if you can,) @",
    "(can you|could you|would you|Can you|Could you please|will you) @(?|| for me?| please)",
    "(please|Please|go ahead and|I need you to|I'd like you to|I want to|I need to|just|let's|now|quickly|help me) @",
    "(Can you help me|Would it be possible to|Is there a way you can|Do you think you could|Any chance you can) @?",
)
_BACKGROUNDS = (
    "(I'm|I am|We're) (in a hurry|on my way out|at the office|travelling|new to this|getting ready for the weekend).",
    "(I'm working on|I'm preparing|I have to finish|We are planning) (a project|a report|something|a presentation).",
    "(It's been a long day|Something has come up|I keep forgetting this|I could use a hand|I have a request).",
    "(My (boss|colleague|friend|sister) asked me about this|This is for (work|school|a client|my family)).",
)
_AFTERTHOUGHTS = (
    "(Can you help( me|)( with that|)?|Could you (do that|assist me|take care of it)?|Is that possible?)",
    "(That would be a great help.|I'd appreciate it.|Let me know how it goes.|I can't do it myself right now.)",
)
_REASONS = (
    "(I'm|we're|{first} is|my (boss|mum|partner|landlord|client) is) (about to leave|running late|waiting|on the way)",
    "(I|we) (have|'ve got) (guests coming|a deadline|an audit coming up|a demo soon|a long day ahead|a train to catch)",
    "(I|we) (forgot|meant to do it|never got round to it|couldn't do it|ran out of time) (yesterday|earlier|last week)",
    "({first}|the team|my manager|the customer|finance|legal) (asked for it|keeps asking|needs it|is chasing me)",
    "(my hands are full|I'm driving|I can't find my glasses|the app keeps crashing|I'm not at my desk|I'm exhausted)",
    "(it's|it is) (been bugging me|overdue|getting late|urgent|for the handover|driving me mad|not a big deal)",
    "(I don't want to forget|I can't remember how|I won't have time later|nobody else will|I promised I would)",
    "(the (meeting|call|trip|review)|lunch|our flight) (ran over|was a mess|got moved|went well|starts soon)",
    "(I just got (home|back|in)|we just finished (dinner|the sprint)|I've been away|I was off sick|it's my first week)",
)
_PURPOSES = (
    "so (I|we) can (get on with it|move on|relax|wrap up|stop worrying|finish the report|head out)",
    "(before I forget|before it gets late|when you get a chance|real quick|if that's ok|while you're at it|for me)",
)
_FILLERS = "(um|uh|uhh|er|like|you know|so yeah|hmm|I mean|ok so|well|alright|yo|oh)"
_CANCELLED = "(don't|do not|no need to) @(, just|, but|. Instead|; only|. Just) ¤"
_OPENERS = "(hey|hi|Hi!|Hello,|ok|okay so|um|Quick one:|Good morning.|hey assistant,|Sorry to bother you.|Right,|so) "
_CLOSERS = "( thanks| thank you|, thanks!| Thanks.| please|, cheers| Thanks in advance!| :\\))"
_LINKS = "( and | and | and |, and |, then | and then | and also |, also |, plus |; |, )"
_SENTENCE_LINKS = "( | | Also, | Then | And | After that, | Next, | Additionally, | Oh, and |\n| One more thing: )"
_AGAIN = (
    "(Then do|Do|Also do|And do|Now do|Please do) the same (for|with) @.",
    "(Repeat|Then repeat|Also run|Redo) (it|that|this) (for|with|using) @.",
    "(And|Also|Same|Likewise|Once more|Then again) (for|with) @(.|?|)",
    "(What|How) about @?",
    "I (also need|would also like) (it|that|the result) for @.",
)


def mention(value: Any, text: str) -> slice | None:
    """Find the one place where a text states a value literally, in any case."""
    if type(value) not in (str, int, float) or value == "" or len(text.lower()) != len(text):
        return None
    literal, text, places, start = str(value).lower(), text.lower(), [], -1
    while (start := text.find(literal, start + 1)) >= 0:
        end = start + len(literal)
        if not re.search(r"(\w|\d[.,:/]|-)$", text[max(start - 2, 0) : start]) and not re.match(
            r"\w|[.,:/-]\d", text[end:]
        ):
            places.append(slice(start, end))
    return places[0] if len(places) == 1 else None


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    return [map_leaves(item, change) for item in value] if isinstance(value, list) else change(value)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", name)] or [name]


def _stated(turn: Turn, tools: dict[str, Schema]) -> Iterator[tuple[str, Any, Schema]]:
    """Yield the free values that a request states once, and that are no part of another value."""
    every = [str(leaf).lower() for call in turn.calls for leaf in leaves(call.arguments)]
    for call in turn.calls:
        for key, value in call.arguments.items():
            schema = tools[call.name]["parameters"].get("properties", {}).get(key, {})
            if re.search(r'"(enum|format|pattern)"|YYYY|HH:', json.dumps(schema)):
                continue
            for leaf in leaves(value):
                text = str(leaf).lower()
                if mention(leaf, str(turn.query)) and not any(text != other and text in other for other in every):
                    yield key, leaf, schema


def _another(rng: Random, corpus: Corpus, key: str, value: Any, schema: Schema) -> Any:
    if isinstance(value, str):
        if value.isdigit():
            return str(_another(rng, corpus, key, int(value), {}))
        known = corpus.values.get(key, ())
        # A lower-case value or a time is known by its meaning, so a random word cannot stand for it.
        by_meaning = (value.islower() and not value[-1].isdigit()) or re.search("(?i)date|time|day", key)
        if len(known) > 8 and (by_meaning or rng.random() < 0.5):
            return rng.choice(known)
        return value if by_meaning else values.unfamiliar(rng, value)
    if 1900 < value < 2100:
        return int(value) + rng.randint(-30, 5)
    low, high = sorted((value / 3, value * 3 or 9))
    low, high = max(low, schema.get("minimum", low)), min(high, schema.get("maximum", high))
    return values.number(rng, low, high, len(str(value).partition(".")[2][:4]), plain=True).value


def redraw_values(rng: Random, corpus: Corpus, turn: Turn, tools: dict[str, Schema], chance: float) -> Turn:
    """Replace some stated values in both request and answer, and give the others the request's own case."""
    query, changes = str(turn.query), {}
    for key, value, schema in _stated(turn, tools):
        if (type(value), value) not in changes and (place := mention(value, query)):
            new = query[place] if isinstance(value, str) else value
            if rng.random() < chance * (1 if isinstance(value, str) else 2):
                new = _another(rng, corpus, key, new, schema)
            query, changes[type(value), value] = query[: place.start] + str(new) + query[place.stop :], new
    calls = [Call(c.name, map_leaves(c.arguments, lambda v: changes.get((type(v), v), v))) for c in turn.calls]
    return Turn(query, tuple(calls))


def fan_out(rng: Random, turns: list[Turn], tool: Schema) -> Turn | None:
    """From several draws of one single-call request, make one that asks for them all without repeating itself."""
    first, query = turns[0].calls[0], str(turns[0].query)
    varied = []
    for key, value, _ in _stated(turns[0], {first.name: tool}):
        column = [turn.calls[0].arguments.get(key) for turn in turns]
        stated = all(mention(item, str(turn.query)) for item, turn in zip(column, turns, strict=True))
        if value == column[0] and stated and len(set(column)) == len(turns) and len(str(value)) < 30:
            varied.append((key, column))
    if not varied:
        return None
    varied = rng.sample(varied, min(len(varied), rng.choice((1, 1, 2, 3))))
    calls = [Call(first.name, first.arguments | {key: column[i] for key, column in varied}) for i in range(len(turns))]
    if rng.random() < (0.65 if len(varied) == 1 else 0.25):
        for _, column in varied:
            if not (place := mention(column[0], query)):
                return None
            before, after = query[: place.start], query[place.stop :]
            lead = before[-1:] if before[-1:] in "$£€'\"" else ""
            unit = re.match(r"""(?:%|['"](?!s\b))?""", after)[0]  # type: ignore[index]
            items = listed(rng, [f"{lead}{item}{unit}" for item in column])
            query = before.removesuffix(lead) + items + after.removeprefix(unit)
        return Turn(_sentence(query) + " Take them in order." * (len(varied) > 1), tuple(calls))
    query = _sentence(query)
    for call in calls[1:]:
        named = sum(type(value) is type(varied[0][1][0]) for value in call.arguments.values()) > 1 or len(varied) > 1
        named = named or rng.random() < 0.3
        parts = [_phrase(rng, key, call.arguments[key]) if named else str(call.arguments[key]) for key, _ in varied]
        query += " " + choose(rng, rng.choice(_AGAIN)).replace("@", listed(rng, parts))
    return Turn(query, tuple(calls))


def _phrase(rng: Random, key: str, value: Any) -> str:
    form = rng.choice(("a {} of {}", "{} {}", "the {} set to {}", "{} = {}", "{1} as the {0}", "the {} {}"))
    return form.format(" ".join(words_of(key)), value)


def listed(rng: Random, items: list[str]) -> str:
    *rest, last = items
    return ", ".join(rest) + rng.choice((" and ", " and ", ", and " if rest[1:] else " and ")) + last if rest else last


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."


def join(rng: Random, first: Turn, second: Turn) -> Turn:
    one, two = str(first.query), str(second.query)
    if _ends_in_free_text(first) or one.endswith((".", "?", "!")) or rng.random() < 0.15:
        one, link = _sentence(one), choose(rng, _SENTENCE_LINKS)
    else:
        link = choose(rng, _LINKS)
    if link.strip() and not _opens_with_value(second) and re.match(r"[A-Z][a-z]", two):
        two = two[0].lower() + two[1:]
    return Turn(one + link + two, first.calls + second.calls)


def _ends_in_free_text(turn: Turn) -> bool:
    """A free text with no closing mark would run on into whatever follows."""
    texts = [leaf for call in turn.calls for leaf in leaves(call.arguments) if isinstance(leaf, str)]
    return any(len(text.split()) > 2 and str(turn.query).rstrip(".?!").endswith(text.rstrip(".?!")) for text in texts)


def _opens_with_value(turn: Turn) -> bool:
    return any(str(turn.query).startswith(str(leaf)) for call in turn.calls for leaf in leaves(call.arguments))


def command(turn: Turn) -> str | None:
    """Return a request as a bare imperative, if it is a single plain one."""
    match = _IMPERATIVE.fullmatch(str(turn.query))
    if not match or len(turn.calls) != 1 or re.search(r"[,;:?]|\. | (and|but|not|no) |n't", match[1]):
        return None
    return None if _opens_with_value(turn) else match[1][0].lower() + match[1][1:]


def negate(rng: Random, imperative: str) -> Turn:
    text = values.fill(rng, choose(rng, rng.choice(_NEGATIONS[:1] * 3 + _NEGATIONS)))
    return Turn(text.replace("¤", '"' if '"' in text else "'").replace("@", imperative))


def prefer(rng: Random, unwanted: str, wanted: Turn) -> Turn:
    return replace(wanted, query=choose(rng, _CANCELLED).replace("@", unwanted).replace("¤", str(wanted.query)))


def _with_aside(rng: Random, query: str, open_ended: bool) -> str:
    reason = values.fill(rng, choose(rng, rng.choice(_REASONS))).replace(" 've", "'ve")
    if open_ended or rng.random() < 0.45:
        return reason + choose(rng, "(, |, so |. | so | - |, anyway |; )") + query
    if query.endswith(("?", ".", "!")):
        return f"{query} {reason[0].upper()}{reason[1:]}."
    if rng.random() < 0.3:
        return f"{query} {choose(rng, rng.choice(_PURPOSES))}"
    return query + choose(rng, "(, |, | because | since |. | - | cause )") + reason


def _spoken(rng: Random, query: str, stated: str) -> str:
    """Write a request as dictation does, with fillers and without commas."""
    words = [word if word.lower() in stated else word.rstrip(",.?!") or word for word in query.split(" ")]
    if words[2:] and words[1].lower().strip("'\"") not in stated and rng.random() < 0.6:
        words.insert(1, rng.choice(("um", "uh", "like", "er")))
    return " ".join([choose(rng, _FILLERS), *words])


def roughen(rng: Random, turn: Turn) -> Turn:
    """Vary politeness, case, punctuation and spelling, leaving the values as they are."""
    query = str(turn.query)
    stated = " ".join(str(leaf) for call in turn.calls for leaf in leaves(call.arguments)).lower()
    ends_in_value = query.split()[-1].lower() in stated
    if (imperative := command(turn)) and not (ends_in_value and query.endswith((".", "!"))) and rng.random() < 0.3:
        query = choose(rng, rng.choices(_AFFIRMATIONS, (1, 2, 2, 1.5))[0]).replace("@", imperative)
    elif rng.random() < 0.13 and "\n" not in query:
        query = _with_aside(rng, query, _ends_in_free_text(turn))
    elif rng.random() < 0.05:
        query = _spoken(rng, query, stated)
    elif rng.random() < 0.02:
        query = f"{choose(rng, rng.choice(_BACKGROUNDS))} {query}"
    elif rng.random() < 0.03 and not ends_in_value and "\n" not in query:
        query = f"{_sentence(query)} {choose(rng, rng.choice(_AFTERTHOUGHTS))}"
    elif rng.random() < 0.06:
        query = choose(rng, _OPENERS) + query
    elif rng.random() < 0.05 and not ends_in_value:
        query += choose(rng, _CLOSERS).replace("\\", "")
    if rng.random() < 0.3 and not _opens_with_value(turn):
        query = query[0].upper() + query[1:] if query[0].islower() else query[0].lower() + query[1:]
    if rng.random() < 0.25 and query[-1].isalnum():
        query += "?" if re.match(r"(?i)(wh|how|is |are |can |could |do |does |did )", query) else "."
    elif rng.random() < 0.15 and not ends_in_value:
        query = query.rstrip(".?") or query
    if rng.random() < 0.05 and (words := [w for w in re.findall(r"\b[a-z]{5,}\b", query) if w not in stated]):
        word = rng.choice(words)
        cut = rng.randrange(1, len(word) - 1)
        query = query.replace(word, word[:cut] + word[cut + 1] + rng.choice((word[cut], "")) + word[cut + 2 :], 1)
    return replace(turn, query=query)
