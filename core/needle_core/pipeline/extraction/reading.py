"""Reading a schema's values from a text, which may be longer than a model can attend to."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from needle_core.decoding.answering import Options, answer_all
from needle_core.gates.review import review
from needle_core.models.model import Model
from needle_core.text.words import keywords
from needle_core.tools.schemas import resolve
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call, Conversation, check_text
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

MAX_DOCUMENT_CHARACTERS = 200_000
# Needle's window of 256 tokens has to hold its reasoning too.
CHUNK_TOKENS = 176
_SENTENCE = re.compile(r"(?s).+?(?:[.!?;]\s+(?![a-z])|\n+|$)")
_WORDS = re.compile(r"(?s)\S.{0,38}(?:\s|$)|.{1,40}")


def read_document(model: Model, text: str, tool: Tool, system: str, options: Options) -> Proposal:
    """Propose the one call of the tool that holds the text's values."""
    check_text("text", text, MAX_DOCUMENT_CHARACTERS)
    reader = _Reader(model, system, replace(options, tool_choice="any", parallel=False))
    if len(model.vocabulary.encode(text)) <= CHUNK_TOKENS:
        return reader.review(reader.answers([text], tool)[0], text, tool)
    return _read_long(reader, _Document(text, model), tool)


class _Reader:
    def __init__(self, model: Model, system: str, options: Options) -> None:
        self.model, self.system, self.options = model, system, options

    def answers(self, texts: list[str], tool: Tool) -> list[Answer]:
        conversations = [Conversation(text, system=self.system) for text in texts]
        return answer_all(self.model, conversations, (tool,), self.options)

    def review(self, answer: Answer, text: str, tool: Tool) -> Proposal:
        proposal = review(answer, Conversation(text, system=self.system), (tool,), self.model, extracting=True)
        values = (choice.probability for choice in answer.choices if choice.place == "value")
        return replace(proposal, confidence=min(values, default=1.0))


class _Document:
    """A text as sentences or lines, cut between words only where one alone is too long."""

    def __init__(self, text: str, model: Model) -> None:
        encode = model.vocabulary.encode
        self.sentences = [
            piece
            for sentence in _SENTENCE.findall(text)
            for piece in ([sentence] if len(encode(sentence)) <= CHUNK_TOKENS else _WORDS.findall(sentence))
        ]
        self._sizes = [len(encode(sentence)) for sentence in self.sentences]
        self._words = [set(keywords(sentence)) for sentence in self.sentences]

    def text(self, indices: Iterable[int]) -> str:
        return "".join(self.sentences[index] for index in sorted(indices))

    def chunks(self, indices: Iterable[int]) -> list[list[int]]:
        """Group sentences, in the order given, so that each group fits a model's attention."""
        groups: list[list[int]] = [[]]
        for index in indices:
            if groups[-1] and sum(self._sizes[each] for each in (*groups[-1], index)) > CHUNK_TOKENS:
                groups.append([])
            groups[-1].append(index)
        return groups

    def naming(self, key: str) -> list[int]:
        """Return the sentences with words of a field's name, fullest first. A bare label brings the next line."""
        name = set(keywords(key))
        found = [index for index, words in enumerate(self._words) if words & name]
        found.sort(key=lambda index: (-len(self._words[index] & name), -len(name) / len(self._words[index] | name)))
        last = len(self.sentences) - 1
        return [each for index in found for each in (index, min(index + (self._words[index] <= name), last))]

    def at(self, chunk: list[int], offset: int) -> int:
        """Return the sentence at an offset in a chunk's text."""
        for index in chunk:
            offset -= len(self.sentences[index])
            if offset < 0:
                break
        return index


def _read_long(reader: _Reader, document: _Document, tool: Tool) -> Proposal:
    """Find the sentences that matter chunk by chunk, then read those together.

    A chunk that lacks a field tempts a small model to fill it with something else, so only lists are taken from
    the chunks themselves.
    """
    root = resolve(tool.parameters, tool.parameters)
    optional = replace(tool, parameters={key: value for key, value in root.items() if key != "required"})
    chunks = document.chunks(range(len(document.sentences)))
    answers = reader.answers(list(map(document.text, chunks)), optional)
    lists, leads = defaultdict[str, list[Any]](list), defaultdict[str, list[tuple[float, int]]](list)
    for chunk, answer in zip(chunks, answers, strict=True):
        part = reader.review(answer, document.text(chunk), optional)
        if not answer.calls:
            return part
        for key, value in (part.calls[0].arguments if part.calls else {}).items():
            if isinstance(value, list):
                lists[key] += value
        for evidence in (each for each in part.evidence if each.source == "request"):
            key = evidence.argument.partition(".")[0]
            doubt = 1 - min((choice.probability for choice in answer.choices if choice.path[:1] == (key,)), default=1)
            leads[key].append((doubt, document.at(chunk, evidence.start)))

    ranked = [
        document.naming(key) or [index for _, index in sorted(leads[key])[:2]]
        for key in root.get("properties") or list(leads)
    ]
    in_turn = [0, *(index for row in zip_longest(*ranked) for index in row if index is not None)]
    excerpt = document.chunks(dict.fromkeys(in_turn))[0]
    (answer,) = reader.answers([document.text(excerpt)], tool)
    answer = replace(
        answer,
        calls=tuple(Call(call.name, call.arguments | lists) for call in answer.calls),
        input_tokens=sum(each.input_tokens for each in (*answers, answer)),
        output_tokens=sum(each.output_tokens for each in (*answers, answer)),
    )
    return reader.review(answer, document.text({*excerpt, *(index for key in lists for _, index in leads[key])}), tool)
