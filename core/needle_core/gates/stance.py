"""Words of a request that do not ask for anything: negated, retracted, quoted or conditional ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from needle_core.gates.arguments import CheckedCall
from needle_core.gates.lexicon import PRONOUNS, is_a, stem
from needle_core.gates.passages import Passage
from needle_core.gates.polarity import polar_words
from needle_core.gates.profiles import profile
from needle_core.gates.text import QUOTATION
from needle_core.results import Finding, Kind

_PROHIBITION = re.compile(
    r"""(?<!why[ ])(?<!\bif[ ]you[ ])(?<!\bif[ ]i[ ])\b(?:
        (?:do\s+not|don['’]?t|never|(?:should|must)(?:\s+not|n['’]?t)|(?:rather|better|let['’]?s|please|to)\s+not|not\s+to)
          (?:,?\s+ever\b)?(?!,|\s+(?:\w+ly\s+|even\s+)?(?:forget|worry|hesitate|let\s+me\s+forget|let\b[^,.]*\b(?:past|than|above|over|below|under|exceed)|mind|disturb|know|remember|recall|understand|care|have|see|been|get[ ]it|\w+[^e]ed)\b)
      | no\s+(?:need|longer\s+(?:want|need)|reason) | needn['’]?t | refrain\s+from | hold\s+off | under\s+no\s+circumstances
      | (?:not|never)\s+(?:asking|going\s+to|ready\s+to|trying\s+to|looking\s+to|after|want) | (?:did|does)(?:\s+not|n['’]?t)\s+(?:ask|want|say|need)
      | (?:nobody|no\s+one)\s+(?:should|must|asked|is\s+to) | (?:i|we)\s+(?:won['’]?t|will\s+not|refuse\s+to) | (?:stop|quit|avoid)(?=\s+(?!play|record|charg|clean|shar|track|runn|stream|heat|cool)\w+ing\s+(?:the|my|me|to|on|off)\b)
      | avoid(?=\s+\w+ing\b) | without(?=\s+\w+ing\b)
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_EXCLUSION = re.compile(
    r"(?i)\b(?:except|apart from|other than|instead of|rather than|excluding|(?:(?<=, )|(?<=but )|(?<=and )|^)not(?! sure| only| too| \w+ing\b)"
    r"|leave(?=[^,.]*\b(?:alone|as (?:it is|they are|is)|untouched)))\b"
)
_RETRACTION = re.compile(
    r"""(?:(?<=[,.;!?…—–-])|(?<=\bbut)|(?<=\bactually))\s*(?:(?:oh|ah|um|uh|hmm|no|or|actually|wait|sorry)\W+)*
        (?: never\s?mind | nvm | forget\s+(?:about\s+)?(?:it|that|i\s+\w+) | (?:scratch|cancel|ignore|disregard|strike|scrap)\s+that(?=\s*(?:\W|$))(?!\s+\w)
          | on\s+second\s+thoughts? | (?:i(?:['’]ve)?\s+)?changed\s+my\s+mind | i\s+meant?\b | make\s+that | correction | just\s+kidding
          | no\W+wait | wait\W+no | no\W+sorry | oops | (?:actually|wait|no|nah|sorry)(?=\s*(?:[,.!]|$)) | actually | don['’]?t(?:\s+bother)?(?=\W*$) )\b
      | \b(?:no\W+wait|wait\W+no|never\s?mind|scratch\s+that|actually\s+no)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_REPORT = re.compile(
    r"(?i)\b(?:said|says|saying|wrote|writes|texted|emailed|reads|(?:told|tells|telling|asked|asks|asking) (?:me|us|him|her|them)"
    r"|(?:yell|shout|scream|whisper|suggest|joke|jok)(?:s|ed|ing)|the (?:phrase|sentence|words|command)|what does(?= [\"“'‘])|how (?:do|would) (?:you|i) say)\b"
)
_HYPOTHESIS = re.compile(
    r"(?i)\b(?:what (?:if|would happen|happens (?:if|when))|hypothetically|(?:i|we) (?:might|may(?= \w)|almost|nearly|was going to|were going to|used to|wish)"
    r"|(?:thinking|thought) (?:about|of) \w+ing|(?:^|(?<=[.,!?] ))should i|suppose|imagine|maybe later|some ?day|how (?:do|would) i)\b"
)
_CONDITION = re.compile(
    r"""(?<!check[ ])(?<!\bsee[ ])(?<!know[ ])(?<!tell[ ]me[ ])(?<!\bout[ ])(?<!even[ ])(?<!\bask[ ])(?<!dering[ ])(?<!wonder[ ])(?<!verify[ ])
        (?<!mine[ ])(?<!great[ ])(?<!nice[ ])(?<!mind[ ])
        \b(?: if(?!\s+(?:you|possible|any|so|not\b|needed|necessary|available|that['’]?s|that\s+is|it['’]?s\s+(?:ok|not\s+too|possible)))
          | unless | in\s+case | provided\s+that | as\s+(?:soon|long)\s+as | (?:when|whenever|once|after)(?=\s+(?:i|we|he|she|they|it)\b|\s+(?:the|my)\s+\w+\s+(?:is|has|\w+s)\b) )\b""",
    re.VERBOSE | re.IGNORECASE,
)
_MESSAGES: dict[Kind, str] = {
    "negated": 'The request rules out {tool}: "{words}".',
    "retracted": 'The request takes back "{words}".',
    "quoted": '"{words}" is reported speech, not a request for {tool}.',
    "conditional": '{tool} is asked for only under a condition, or as a supposition: "{words}".',
}


@dataclass(frozen=True)
class Aside:
    """Words that must not be acted on."""

    kind: Kind
    place: range
    cue: range
    is_exclusion: bool = False  # It names values, not an action: "except the kitchen".


def asides(passage: Passage, calls: list[CheckedCall]) -> list[Aside]:
    """Find them all. Words inside a value are the value's own: a "not" in a search query negates nothing."""
    inside = set()
    for checked in calls:
        for traced, indices in checked.stated if passage.source == "request" else ():
            if isinstance(traced.value, str) and traced.slot.is_free_text and len(indices) > 1:
                inside.update(range(min(indices) - (not traced.support.is_exact), max(indices) + 1))  # type: ignore[union-attr]
            elif isinstance(traced.value, str) and not traced.slot.options:
                inside.update(indices)
    found = [aside for aside in _candidates(passage, calls, inside) if aside.place]
    # "Don't notify them" is served by `notify=False`.
    flags = {
        index for checked in calls for traced, indices in checked.stated if traced.value is False for index in indices
    }
    return [aside for aside in found if not _sets_flag(aside, flags, passage)]


def objection(checked: CheckedCall, passage: Passage, found: list[Aside], values: list[set[int]]) -> Finding | None:
    """Whether a call, whose values are at these words, owes more to an aside than to the rest of the request."""
    aside_words = {index for aside in found for index in (*aside.place, *aside.cue)}
    live = {index for index, word in enumerate(passage.words) if index not in aside_words}
    about = profile(checked.tool)
    actions = [polar_words(passage, word.senses) for word in about.name]
    actions += [
        indices for traced, indices in checked.stated if isinstance(traced.value, bool) and passage.source == "request"
    ]
    for aside in found:
        dead = set(aside.place)
        own = [indices for indices in actions + values if indices & live and not indices & dead]
        borrowed = [indices for indices in actions if indices & dead and not indices & live]
        has_dead_value = any(indices & dead and not indices & live for indices in values)
        if not any(passage.words[index].is_content for index in live):
            is_barred = True
        elif aside.is_exclusion:
            is_barred = has_dead_value
        elif aside.kind == "retracted":
            is_barred = (bool(borrowed) or has_dead_value) and not any(
                index > aside.cue.start for indices in own for index in indices
            )
        else:
            is_referred_to = any(passage.word_at(index) in PRONOUNS for index in live if index > aside.cue.start)
            head = next((index for index in aside.place if index not in aside.cue and _can_lead(passage, index)), None)
            has_own_verb = bool(actions) and any(actions[0] is indices for indices in own)
            is_barred = not has_own_verb and (
                any(head in indices for indices in borrowed)
                or len(borrowed) > len(own)
                or (has_dead_value and len(borrowed) == len(own) and not (is_referred_to and _asks(passage, live)))
            )
        if is_barred:
            words = passage.quote(range(min(aside.place.start, aside.cue.start), max(aside.place.stop, aside.cue.stop)))
            return Finding(
                aside.kind, _MESSAGES[aside.kind].format(tool=checked.tool.name, words=words[:200]), checked.tool.name
            )
    return None


def _can_lead(passage: Passage, index: int) -> bool:
    word = passage.words[index]
    return (
        word.is_content and not is_a(stem(word.text), "generic") and word.text not in ("ever", "make", "use", "change")
    )


def _asks(passage: Passage, live: set[int]) -> bool:
    return any(is_a(passage.word_at(index), kind) for index in live for kind in ("command", "read_only"))


def _sets_flag(aside: Aside, flags: set[int], passage: Passage) -> bool:
    said = [passage.word_at(index) for index in flags if index in aside.place]
    return (
        aside.kind == "negated"
        and bool(said)
        and len(aside.place) < len(passage.words) - 1
        and "off" not in said
        and not any(word.startswith("un") for word in said)
    )


def _candidates(passage: Passage, calls: list[CheckedCall], inside: set[int]) -> Iterator[Aside]:
    quotations = [passage.place(*match.span()) for match in QUOTATION.finditer(passage.text)]

    def cues(pattern: re.Pattern[str]) -> Iterator[tuple[range, range, range]]:
        for match in pattern.finditer(passage.text):
            cue = passage.place(*match.span())
            if cue and cue.start not in inside and not any(cue.start in quotation for quotation in quotations):
                yield cue, passage.clause_of(cue[-1]), passage.sentence_of(cue.start)

    for cue, clause, sentence in cues(_PROHIBITION):
        rest = range(cue.start, clause.stop if clause.stop > cue.stop else sentence.stop)
        if len(rest) > len(cue) and not _describes(passage, cue):
            is_bare = not any(
                _can_lead(passage, index)
                for index in range(cue.stop, rest.stop)
                if passage.word_at(index) not in ("yet", "today", "anymore")
            )
            yield Aside("negated", sentence if is_bare and passage.word_at(cue.stop) == "do" else rest, cue)
    for cue, clause, _ in cues(_EXCLUSION):
        end = next(
            (index for index in range(cue.stop + 1, clause.stop) if is_a(passage.word_at(index), "command")),
            clause.stop,
        )
        is_action = is_a(stem(passage.word_at(cue.stop)), "command") or passage.word_at(cue.stop).endswith("ing")
        yield Aside("negated", range(cue.start, clause.stop if is_action else end), cue, is_exclusion=not is_action)
    for cue, clause, sentence in cues(_RETRACTION):
        is_total = not re.search(
            r"(?i)\b(?:mean|meant|make|correction|oops|sorry|wait|actually|no)$", passage.quote(cue)
        )
        is_last = not any(word.is_content for word in passage.words[cue.stop :])
        if cue.start and not (passage.quote(cue).lower() == "actually" and is_last):
            start = (passage.sentence_of if is_total or is_last else passage.clause_of)(cue.start - 1).start
            yield Aside("retracted", range(start, cue.start), cue)
    verbs = {sense for checked in calls for word in profile(checked.tool).name[:1] for sense in word.senses}
    for cue, clause, sentence in cues(_REPORT):
        quoted = next((place for place in quotations if place and 0 <= place.start - cue.stop <= 4), None)
        speech = quoted or range(cue.stop, clause.stop if clause.stop > cue.stop else sentence.stop)
        is_dictation = (
            passage.word_at(cue.start) in ("saying", "says", "reads", "asking", "telling")
            and not inside.isdisjoint(speech)
            and is_a(
                "command", next((passage.word_at(index) for index in sentence if passage.words[index].is_content), "")
            )
        )
        is_command = quoted or any(
            is_a(passage.word_at(index), "command") or passage.words[index].senses & verbs for index in speech
        )
        if (
            is_command
            and not is_dictation
            and not inside.issuperset(index for index in speech if passage.words[index].is_content)
        ):
            yield Aside("quoted", speech, range(clause.start, cue.stop))
    tools = [profile(checked.tool) for checked in calls]
    if not all(tool.only_reads for tool in tools):
        for cue, _, sentence in cues(_HYPOTHESIS):
            yield Aside("conditional", range(cue.start, passage.clause_of(cue[-1]).stop), cue)
    used = {index for checked in calls for index in checked.used}
    for cue, clause, sentence in cues(_CONDITION):
        condition = range(cue.start, clause.stop)
        is_served = not used.isdisjoint(condition) and any(tool.takes_condition or tool.only_reads for tool in tools)
        is_harmless = all(tool.only_reads for tool in tools) and (
            passage.word_at(cue.start) != "if" or cue.start != sentence.start
        )
        if not (is_served or is_harmless or (_is_question(passage, sentence) and not used.isdisjoint(condition))):
            joined = [
                other.start
                for other in passage.clauses
                if other.start in sentence
                and other.start <= cue.start
                and passage.word_at(other.start) in ("and", "also", "then")
            ]
            yield Aside("conditional", range(max(joined, default=sentence.start), sentence.stop), cue)


def _describes(passage: Passage, cue: range) -> bool:
    """ "The lights don't work" and "I don't like it" describe; "don't" and "I don't want" forbid."""
    if not passage.word_at(cue.start).startswith(("do", "never")):
        return False
    clause = passage.clause_of(cue.start)
    subject = passage.word_at(cue.start - 1) if cue.start > clause.start else ""
    if subject in ("i", "we"):
        return not any(passage.word_at(cue.stop + step) in ("want", "need", "wish", "think") for step in (0, 1))
    return subject in ("that", "which", "they", "who") or (
        subject.endswith("s") and not is_a(passage.word_at(cue.stop), "command")
    )


def _is_question(passage: Passage, sentence: range) -> bool:
    """ "How long is the trip if I walk?" asks for an answer, which does no harm."""
    openings = (clause[:2] for clause in passage.clauses if clause.start in sentence)
    return any(is_a(passage.word_at(index), "question") for opening in openings for index in opening)
