"""The English phrases that mark words as no present command of the user's, and how far each reaches."""

import re
from typing import Literal, NamedTuple

from needle_core.types.results import Kind

# onwards: to the end of its clause. speech: the quotation after it or else the rest of its sentence. sentence: all of
# it, from the last "and". back: the clause before a correction, or the sentence before anything else.
Reach = Literal["itself", "onwards", "speech", "sentence", "back", "everything"]


class Cue(NamedTuple):
    name: str
    kind: Kind | None  # None marks words that are harmless, and need no accounting for.
    reach: Reach
    pattern: re.Pattern[str]


def _cue(name: str, kind: Kind | None, reach: Reach, pattern: str) -> Cue:
    return Cue(name, kind, reach, re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.VERBOSE | re.IGNORECASE))


_NOT = r"(?:\s+not|n['’]?t)"
_OPENING = r"(?:^|(?<=[,.;:!?…—–-][ ])|(?<=[,.…—–])|(?<=\bbut[ ])|(?<=\band[ ]))"

# A word belongs to the first cue that takes it.
CUES = (
    _cue("courtesy", None, "itself", rf"""
        (?:do{_NOT}|never)\s+(?:let\s+me\s+)?(?:forget|hesitate) | why\s+(?:do{_NOT}\s+you|not)
        | is\s+there\s+(?:a|any)\s+(?:way|chance)
        | make\s+sure
        | be\s+sure
        | if\s+(?:you\s+(?:can|could|would|please|do{_NOT}\s+mind|have\s+(?:a\s+\w+|time)|would{_NOT}\s+mind)
                |possible|any|so|needed|necessary|available|(?:that|it)(?:['’]?s|\s+is)\s+(?:ok|okay|alright|possible
        |fine)
                |it['’]?s\s+not\s+(?:too\s+much\s+\w+|already(?:\s+\w+)?))
        | (?:appreciate|love|like)\s+it\s+if
        | when(?:ever)?\s+you\s+(?:can|(?:get|have)\s+(?:a|the)\s+\w+|have\s+time|are\s+ready)
        | as\s+soon\s+as\s+(?:possible|you\s+can) | while\s+you['’]?re\s+at\s+it | not\s+only
        | no\s+(?:rush|hurry|problem|worries) | i\s+was\s+(?:wondering|hoping)(?:\s+if)? | wonder\s+if"""),
    # German, French, Spanish, Italian, Portuguese, Dutch, Nordic, Russian, Greek, Arabic, Hindi, and East Asian.
    _cue("foreign", "foreign", "everything", r"""
        nicht | kein\w{0,2} | nie | niemals | pas | jamais | n['’]\w+ | nunca | jam[aá]s | n[aã]o | niet | geen | nooit
        | no (?=\s+(?:quiero|l[aeo]s?|te|se|me\s+\w+[ae]s)\b | \s+\w+[ae]s\s+(?:el|l[ao]s?|al|a|mis?|una?|nada)\b)
        | non (?=\s+(?:\w+[aei]re|voglio)\b) | inte | ikke | älä | не | нет | нельзя | μην? | δεν | لا | मत | नहीं
        | \w{0,40} (?:[不别別勿]|ない|ません|지\s?[마말않]) \w*"""),
    _cue("joke", "retracted", "everything", r"""
        j/?k | (?:just|only|i['’]?m|i\s+am|i\s+was)\s+(?:kidding|joking|testing|messing) | kidding | joking
        | not\s+really
        | (?:a|just\s+a|only\s+a)\s+(?:joke|test|drill|example)(?!\s+\w) | sike | psych"""),
    _cue("correction", "retracted", "back", rf"""
        {_OPENING} (?:(?:oh|ah|um|uh|er|ugh|hmm|no|or|actually|wait|sorry)\W+){{0,4}}
        (?: i\s+meant? | make\s+that | correction | oops | rather | actually | (?:wait|no|nah|sorry)(?=\s*[,.!]) )
        (?=\W+\w) | no\W+wait | wait\W+no | actually\s+no"""),
    _cue("retraction", "retracted", "back", rf"""
        never\s?mind | nvm | forget\s+(?:about\s+)?(?:it|that|i\s+\w+) | on\s+second\s+thoughts? | changed\s+my\s+mind
        | (?:scratch|ignore|disregard|strike|scrap|belay)\s+that (?!\s*\w) | {_OPENING} (?: cancel\s+that (?!\s*\w)
        | hold\s+on | hang\s+on | (?:wait|no|nah|don['’]?t(?:\s+bother|\s+do\s+(?:it|that)(?:\s+\w+)?)?
        | maybe\s+not | not\s+(?:just\s+)?(?:yet|now|today)|no\s+thanks) (?=\W*$) )"""),
    _cue("exclusion", "negated", "onwards", r"""
        except | apart\s+from | other\s+than | excluding | besides | save\s+for | aside\s+from | but\s+(?:not|no|leave)
        | but(?=\s+(?:the|my|for|in|\d+)\b(?![^,.]{0,40}\b(?:is|are|was|were|has|have)\b))
        | (?:leave|keep) (?=[^,.]{0,80}\b(?:alone|untouched|unchanged|as\s+(?:it\s+is|they\s+are|is))\b)"""),
    _cue("contrast", "negated", "onwards", r"instead\s+of | rather\s+than"),
    _cue("negation", "negated", "onwards", r"""
        \w+n['’]t | (?:do|does|did|is|are|was|should|would|could|must|has|have|wo|ca)nt | cannot | not
        | never(?!\s+(?:seen|been|heard))
        | no(?!\.)
        | nobody | neither | nor | without | yet\s+to | refrain | avoid | refuse | regret
        | (?:stop|quit) (?=\s+(?:turn|switch|sett|send|lock|unlock|open|clos|pay|order|book|delet|chang|try)ing\b)"""),
    _cue("report", "quoted", "speech", r"""
        (?<!\bi[ ])said | says | saying | wrote | writes | texted | emailed | messaged | reads(?!\s+\d)
        | wants\s+(?:me|us)
        | (?<!mind[ ])(?:told|tells|telling|asked|asks|asking)\s+(?:me|us|him|her|them)
        | (?:yell|shout|scream|whisper|suggest|claim)(?:s|ed|ing) | the\s+(?:phrase|sentence|words|command)
        | (?:got|received)\s+(?:a|an|this)\s+(?:\w+\s+)?(?:text|message|email|note|dm)
        | how\s+(?:do|would)\s+(?:you|i)\s+say"""),
    _cue("supposition", "conditional", "sentence", r"""
        what\s+if | hypothetical\w* | theoretical\w* | in\s+theory | suppose | supposing | imagine | pretend
        | let['’]?s\s+say
        | (?:i|we)\s+(?:might|may(?=[ ]\w)|almost|nearly|(?:was|were)\s+(?:going|about)\s+to|used\s+to)
        | (?:thinking|thought)\s+(?:about|of)\s+\w+ing | maybe | perhaps | some[ ]?day"""),
    _cue("condition", "conditional", "sentence", r"""
        if | unless | in\s+case | provided | assuming | as\s+(?:soon|long)\s+as
        | (?:should|were|had)(?=\s+(?:it|he|she|they|there|the|my)\b[^,.?]{0,80},)
        | (?:only|wait)\s+(?:when|once|after|until|till|for)
        | (?:when|whenever|once|after|until) (?=\s+(?:i|we|he|she|they|it|you)\b
          | \s+(?:(?:the|my|our)\s+)?(?!(?:is|are|was|does|did)\b)(?:\w+\s+){1,2}(?:is|are|has|\w+s)\b)"""),
    _cue("deferral", "conditional", "sentence", r"""
        (?<!for[ ])later | eventually | hold\s+off | remind\s+me | after\s+(?:dinner|lunch|breakfast|work|dark|sunset)
        | every\s+(?:morning|evening|night|hour|week|month|\w*day) | at\s+(?:sunset|sunrise|dusk|dawn|bedtime)"""),
    _cue("reason", None, "onwards", r"""
        because | ['’]?cause | cuz | coz | otherwise | in\s+order\s+to | (?<=\w[ ]) (?: (?:so|since|as|before|while)
        (?=\s+(?:that|i|we|it|he|she|they|the|my|im|its|you|nobody)\b) | i['’]?m | we['’]re | it['’]s | i['’]ve )"""),
)  # fmt: skip
