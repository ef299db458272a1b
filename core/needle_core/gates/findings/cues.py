"""The English phrases that forbid, exclude, take back, report or suppose."""

import re

_NOT = r"(?:\s+not|n['’]?t)"


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE | re.IGNORECASE)


PROHIBITION = _cue(rf"""
    \b(?<!why[ ]) (?<!\bif[ ]you[ ]) (?<!\bif[ ]i[ ]) (?:
        (?: (?:do|should|must){_NOT} | never | (?:rather|better|let['’]?s|please|to)\s+not | not\s+to ) (?:,?\s+ever\b)?
        # "Don't forget to", "I don't know" and "don't let it go above 20" forbid no call.
        (?! , | \s+(?:\w+ly\s+|even\s+)? (?:
              forget | worry | hesitate | mind | disturb | know | remember | recall | understand | care | have | see
            | been | get[ ]it | \w+[^e]ed | let\s+me\s+forget | let\b[^,.]*\b(?:past|than|above|over|below|under|exceed)
        )\b )
      | no\s+(?:need|reason|longer\s+(?:want|need)) | need{_NOT} | refrain\s+from | hold\s+off
      | (?:under\s+no\s+circumstances|on\s+no\s+account|no\s+way)
      | (?:not|never)\s+(?:asked|asking|after|want|(?:going|ready|trying|looking|supposed|allowed)\s+to)
      | (?:did|does){_NOT}\s+(?:ask|want|say|need)
      | (?:nobody|no\s+one)\s+(?:should|must|asked|is\s+to) | (?:i|we)\s+(?:won['’]?t|will\s+not|refuse\s+to)
      | (?:avoid|without) (?=\s+\w+ing\b)
      | (?:stop|quit) (?=\s+(?:turn|switch|sett|send|lock|unlock|open|clos|pay|order|book|delet|chang|cancell?)ing\b)
    )\b""")

# German, French, Spanish, Italian, Portuguese, Dutch, Nordic, Polish, Russian, Greek, Arabic, Hindi, and East Asian.
FOREIGN_NEGATION = _cue(r"""
    \b(?: nicht | kein\w{0,2} | nie | niemals | pas | jamais | n['’](?=\w) | nunca | jam[aá]s | n[aã]o | niet
        | geen | nooit
        | no (?=\s+(?:quiero|l[aeo]s?|te|se|me\s+\w+[ae]s)\b | \s+\w+[ae]s\s+(?:el|l[ao]s?|al|a|mis?|una?|nada)\b)
        | non (?=\s+(?:\w+[aei]re|voglio)\b) | inte | ikke | älä | не | нет | нельзя | μην? | δεν | لا
    )\b | मत | नहीं | [不别別勿] | ない | ません | 지\s?[마말않]""")

# These forbid only when a called tool's verb follows closely.
NEGATOR = _cue(r"""
    \b(?<!why[ ]) (?: \w+n['’]t | cannot | not | no(?!\W\W) | never | nobody | neither
                 | mistake | regret | stop\s+trying )\b
    (?!\s+(?:forget|worry|hesitate|mind|only|let|already)\b)""")

EXCLUSION = _cue(r"""
    \b(?: except | apart\s+from | other\s+than | instead\s+of | rather\s+than | excluding
        | besides | (?<=thing[ ])but | (?<=all[ ])but
        | (?<=but[ ])no | (?<=\d[ ])not
        | (?: ^ | (?<=,[ ]) | (?<=but[ ]) | (?<=and[ ]) ) not (?!\s+(?:sure|only|too|\w+ing)\b)
        | (?:leave|keep) (?=[^,.]{0,80}\b(?:alone|untouched|unchanged|as\s+(?:it\s+is|they\s+are|is))\b)
    )\b""")

# After one of these, what follows replaces the clause before. After any other retraction, nothing does.
CORRECTION = _cue(r"\b(?:meant?|make\s+that|correction|oops|sorry|wait|actually|no)$")
RETRACTION = _cue(r"""
    (?: (?<=[,.;!?…—–-]) | (?<=\bbut) | (?<=\bactually) ) \s*
    (?:(?:oh|ah|um|uh|ugh|hmm|no|or|actually|wait|sorry)\W+){0,4}
    (?: never\s?mind | nvm | forget\s+(?:about\s+)?(?:it|that|i\s+\w+) | just\s+kidding | on\s+second\s+thoughts?
      | (?:scratch|cancel|ignore|disregard|strike|scrap)\s+that (?!\s*\w) | (?:i(?:['’]ve)?\s+)?changed\s+my\s+mind
      | i\s+meant? | make\s+that | correction | oops
      | no\W+(?:wait|sorry) | wait\W+no | actually
      | (?:wait|no|nah|sorry) (?=\s*(?:[,.!]|$))
      | (?:don['’]?t(?:\s+bother)?|maybe\s+not|not\s+(?:yet|now)|no\s+thanks) (?=\W*$)
    )\b
    | \b(?: no\W+wait | wait\W+no | never\s?mind | scratch\s+that | actually\s+no )\b""")

REPORT = _cue(r"""
    \b(?: (?<!\bi[ ])said | wants\s+me | says | saying | wrote | writes | texted | emailed | reads
        | (?:told|tells|telling|asked|asks|asking)\s+(?:me|us|him|her|them)
        | (?:yell|shout|scream|whisper|suggest|joke?)(?:s|ed|ing)
        | the\s+(?:phrase|sentence|words|command) | (?:what\s+does|if\s+i\s+say) (?=\s+["“'‘])
        | how\s+(?:do|would)\s+(?:you|i)\s+say
    )\b""")

# A clause that opens like this asks about an action, and not for it.
QUESTION = _cue(r"""
    (?:(?:and|but|so|hey)\s+)?
    (?: did | does | is | are | was | were | has | who | why(?!\s+(?:don|not)) | when | how\s+(?:much|long|often)
      | (?:would|will)\s+it | can(?=\s+(?!you|i\b|we)[^?]*\bbe\b) )\b
    (?!\s+(?:it|there)\s+(?:be\s+)?(?:possible|ok|a\s+way|any))""")

DEFERRAL = _cue(r"""
    \b(?: (?<!for[ ])later | remind\s+me | wait\s+(?:until|till|for)
        | after\s+(?:dinner|lunch|breakfast|work|dark|sunset)
        | every\s+(?:morning|evening|night|hour|week|month|\w*day) | at\s+(?:sunset|sunrise|dusk|dawn|bedtime)
    )\b""")

SUPPOSITION = _cue(r"""
    \b(?: what\s+(?:if|would\s+happen|happens\s+(?:if|when)) | hypothetically | suppose | imagine
        | (?:i|we)\s+(?:might|may(?=[ ]\w)|almost|nearly|wish(?!\s+to)|(?:was|were)\s+going\s+to|used\s+to)
        | (?:thinking|thought)\s+(?:about|of)\s+\w+ing | maybe\s+later | some[ ]?day
        | (?: ^ | (?<=[.,!?][ ]) ) should\s+i | how\s+(?:do|would)\s+i
    )\b""")

CONDITION = _cue(r"""
    \b(?: if (?!\s+(?:you|possible|any|so|not|needed|necessary|available|that(?:['’]?s|\s+is)
                     |it['’]?s\s+(?:ok|okay|not\s+(?:too|already)|possible))\b)
        | unless | in\s+case | provided\s+that | as\s+(?:soon|long)\s+as (?!\s+(?:possible|you\s+can))
        | (?:when|whenever|once|after) (?=\s+(?:i|we|he|she|they|it)\b |
            \s+(?:(?:the|my)\s+)?(?!(?:is|are|was|does|did)\b)\w+\s+(?:is|has|\w+s)\b)
    )\b""")
