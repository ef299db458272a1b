"""The parts of a text that a model is shown, which may be all of it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from needle_core.engine.formats.vocabulary import Vocabulary
from needle_core.text.words import Span, keywords
from needle_core.types.results import Evidence

# Needle's window of 256 tokens has to hold its reasoning too.
CHUNK_TOKENS = 176
_SENTENCE = re.compile(r"(?s).+?(?:[.!?;]\s+(?![a-z])|\n+|$)")
_WORDS = re.compile(r"(?s)\S.{0,38}(?:\s|$)|.{1,40}")


class Excerpt:
    """Parts of a text, joined in their order, that remember where they came from."""

    def __init__(self, source: str, parts: Iterable[Span]) -> None:
        self._source, self.parts = source, sorted(set(parts), key=lambda part: part.start)
        following = [part.start for part in self.parts[1:]]
        texts = [part.text + "\n" * (part.end != start) for part, start in zip(self.parts, following, strict=False)]
        self.text = "".join(texts) + "".join(part.text for part in self.parts[-1:])
        self._starts = [0, *accumulate(map(len, texts))]

    def placed(self, evidence: Evidence) -> Evidence:
        """Make a span of the excerpt one of the whole text."""
        if evidence.source != "request" or evidence.start == evidence.end:
            return evidence
        start, end = self._place(evidence.start), self._place(evidence.end - 1) + 1
        return replace(evidence, text=self._source[start:end], start=start, end=end)

    def _place(self, offset: int) -> int:
        index = bisect_right(self._starts, offset) - 1
        return self.parts[index].start + offset - self._starts[index]


class Sentences:
    """A text as sentences or lines, cut between words only where one alone is too long."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._text = text
        self._sizes = dict(_measured(text, vocabulary))
        self.all = list(self._sizes)

    def chunks(self, sentences: Iterable[Span]) -> list[Excerpt]:
        """Group sentences, in the order given, so that each group fits a model's attention."""
        groups: list[list[Span]] = [[]]
        size = 0
        for sentence in dict.fromkeys(sentences):
            if groups[-1] and size + self._sizes[sentence] > CHUNK_TOKENS:
                groups.append([])
                size = 0
            groups[-1].append(sentence)
            size += self._sizes[sentence]
        return [Excerpt(self._text, group) for group in groups]

    def between(self, start: int, end: int) -> list[Span]:
        first, last = (bisect_right(self.all, at, key=lambda each: each.start) for at in (start, max(end - 1, start)))
        return self.all[first - 1 : last]

    def naming(self, name: str) -> list[Span]:
        """Return the sentences with words of a field's name, fullest first. A bare label brings the next line."""
        own = set(keywords(name))
        words = [set(keywords(sentence.text)) for sentence in self.all]
        found = [index for index, each in enumerate(words) if each & own]
        found.sort(key=lambda index: (-len(words[index] & own), len(words[index] | own)))
        return [each for index in found for each in self.all[index : index + 1 + (words[index] <= own)]]


def _measured(text: str, vocabulary: Vocabulary) -> Iterator[tuple[Span, int]]:
    for sentence in _SENTENCE.finditer(text):
        if (size := len(vocabulary.encode(sentence[0]))) <= CHUNK_TOKENS:
            yield Span(sentence[0], *sentence.span()), size
        else:
            for piece in _WORDS.finditer(text, *sentence.span()):
                yield Span(piece[0], *piece.span()), len(vocabulary.encode(piece[0]))
