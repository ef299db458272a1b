"""Texts that are hard to copy: paths, code, quotations and several lines."""

from collections.abc import Callable
from random import Random

from recipes.smollm2_tools import values
from recipes.smollm2_tools.patterns import choose

_WORK = """api app archive assets audit auth backup billing budget build cache checkout client config core dashboard
    data deploy design docs draft export finance frontend guide images import infra invoices launch legal lib login logs
    main meeting metrics mobile new notes onboarding orders parser payments photos plan pricing readme release report
    reports results roadmap router sales schema scripts search server settings setup src summary support sync tasks
    team temp templates test tests todo tools travel update users utils vendor web widget worker"""
_EXTENSIONS = "(txt|txt|md|md|py|json|csv|log|yaml|ts|js|pdf|html|toml|xlsx|docx|go|sql|sh|ini)"
_TITLES = (
    "(Fix|Add|Update|Remove|Refactor|Document|Speed up|Review|Rewrite|fix|add|bump|clean up) (the |)@ (@|page|bug)",
    "@ (crashes|fails|hangs|is slow|times out|is broken|shows the wrong @) (on|after|during|in|without) @",
    "(Q1|Q3|Weekly|Spring|2026|Final|New|Annual|Team) @ (review|sync|plan|kickoff|check-in|notes|budget)",
    "(feat|fix|chore|docs): (handle|drop|support|rename) (empty|old|nested|missing) @",
)
_MESSAGES = (
    "(the|The|our) @ (is|was|will be) (ready|done|live|down|delayed|fixed|approved)(| now| again| for review)(||!|.)",
    "(I'm|I'll be|we're|running) (5|10|ten|20) minutes late(|, sorry|, start without me)",
    "(can you|please|don't forget to|remember to) (check|send|review|call about|cancel|delete) the @(| today| first)",
    "(thanks|Thanks|good morning|well done|happy birthday|welcome|congrats)(,|) ({first}|everyone|all|team)(|!)",
    "(lunch|standup|dinner|the demo|the call) (is at|moved to|starts at) (noon|3|9:30|half six|4pm)(| tomorrow)",
    "(looks good to me|on it|see you there|I can't reproduce this|buy milk|call me back|needs more tests|hello world)",
    "(waiting for|blocked on|asked|spoke to) {first} (about|re|on) the @",
)
_AWKWARD = (
    '(he said|She wrote|the sign says|reply with|set it to|it prints) "@(| @)"(| twice| and left|.)',
    '(print|log|echo)\\("@ @"\\)',
    '\\{"@": "@"\\}',
    '(the|a|my) (13|24|27|55)" (monitor|screen|TV|laptop)(| for the @)',
    '@(=| = )"@"',
    "(50%|a/b|R&D|x < 3|it's|#1|$5|<b>|C++) (of|in|and) @",
    "^@¦(d+|w*|.txt|s)(|$)",
)


def word(rng: Random) -> str:
    return rng.choice(_WORK.split()) if rng.random() < 0.7 else values.fake(rng, "word")


def worded(rng: Random, pattern: str) -> str:
    """Settle a pattern in which `@` is any word and `¦` a backslash."""
    first, *rest = choose(rng, pattern).replace("\\", "").replace("¦", "\\").split("@")
    return values.fill(rng, first + "".join(word(rng) + part for part in rest))


def _file(rng: Random) -> str:
    return worded(rng, f"(@|@|@_@|@-@|@_2025|@2).{_EXTENSIONS}")


def _folder(rng: Random) -> str:
    if rng.random() < 0.2:
        return worded(rng, "(C|C|D|E):¦(@|temp|new @|Users¦{username}|reports¦@|Program Files¦@|backup¦2025|tmp¦@)")
    return worded(rng, "(/@|/home/{username}/@|/Users/{username}/@|/srv/@|/var/@/@|/tmp/@|~/@|./@|@/@|/@/@)")


def _path(rng: Random) -> str:
    folder = _folder(rng)
    return _file(rng) if rng.random() < 0.2 else folder + ("\\" if "\\" in folder else "/") + _file(rng)


def _message(rng: Random) -> str:
    return values.fake(rng, "sentence").rstrip(".") if rng.random() < 0.2 else worded(rng, rng.choice(_MESSAGES))


def _lines(rng: Random) -> str:
    bullet, line = rng.choice(("", "", "- ")), rng.choice((word, _message, _message, TEXTS["awkward"]))
    return "\n".join(bullet + line(rng) for _ in range(rng.randint(2, 3)))


def _pattern(*patterns: str) -> Callable[[Random], str]:
    return lambda rng: worded(rng, rng.choice(patterns))


TEXTS: dict[str, Callable[[Random], str]] = {
    **values.TEXTS,
    "word": word,
    "slug": _pattern("(@|@|@-@|@_@)"),
    "keywords": _pattern("(@|@ @|@ @|@ @ (error|policy|issue|ideas))"),
    "filename": _file,
    "dirpath": _folder,
    "filepath": _path,
    "homepath": _pattern("(/@|/home/{username}/@|/Users/{username}/@|/srv/@|/data/@|/workspace|/projects/@-@)"),
    "gitbranch": _pattern("(main|develop|master|@|@-@|(feature|fix|release|hotfix)/@(|-@))"),
    "sha": lambda rng: f"{rng.getrandbits(40):010x}"[: rng.choice((7, 7, 8, 10))],
    "headline": _pattern(*_TITLES),
    "title": lambda rng: worded(rng, "@ @").title(),
    "saying": _message,
    "awkward": _pattern(*_AWKWARD),
    "lines": _lines,
}
