"""Reading a schema's values from a text, in chunks when it is longer than a model can attend to."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from needle_core.conversation import Call, Conversation, check_text
from needle_core.decoding.answer import Answer
from needle_core.decoding.answering import Options, answer_all
from needle_core.decoding.facts import keywords
from needle_core.decoding.schemas import properties, resolve
from needle_core.decoding.tools import Tool
from needle_core.errors import ExtractionError
from needle_core.gates.review import doubts, review
from needle_core.model import Model
from needle_core.results import Finding, Proposal
from needle_core.weights.vocabulary import Vocabulary

MAX_DOCUMENT_CHARACTERS = 200_000
# Needle's window of 256 tokens has to hold its reasoning too.
CHUNK_TOKENS = 176
_SENTENCE = re.compile(r"(?s).+?(?:[.!?;]\s+(?![a-z])|\n+|$)")
_WORDS = re.compile(r"(?s)\S.{0,38}(?:\s|$)|.{1,40}")


class _Candidate(NamedTuple):
    """One chunk's value for a field. A better one compares greater."""

    labels: int  # How many words of the field's name the chunk has.
    probability: float
    chunk: int


def read_document(model: Model, text: str, tool: Tool, system: str, options: Options) -> Proposal:
    """Propose one call of the tool, checked against the whole text."""
    check_text("text", text, MAX_DOCUMENT_CHARACTERS)
    options = replace(options, tool_choice="any", parallel=False)
    whole = Conversation(text, system=system)
    chunks = [Conversation(chunk, system=system) for chunk in _chunks(text, model.vocabulary)]
    if len(chunks) <= 1:
        return review(answer_all(model, [whole], (tool,), options)[0], whole, (tool,), model, extracting=True)
    # No single chunk has to hold every field.
    root = resolve(tool.parameters, tool.parameters)
    partial = replace(tool, parameters={key: value for key, value in root.items() if key != "required"})
    answers = answer_all(model, chunks, (partial,), options)
    if failed := next((answer for answer in answers if not answer.calls), None):
        return review(failed, whole, (tool,), model, extracting=True)
    parts = [review(*pair, (partial,), model, extracting=True) for pair in zip(answers, chunks, strict=True)]
    merged, conflicts = _merge(tool, answers, parts)
    proposal = review(merged, whole, (tool,), model, extracting=True)
    return replace(proposal, findings=proposal.findings + conflicts)


def extracted_value(proposal: Proposal, tool: Tool) -> Any:
    """Build the value that a proposal of `read_document` holds, or say why it cannot be trusted."""
    from needle_core.decoding.signatures import invoke

    if (findings := doubts(proposal)) or not proposal.calls:
        reasons = " ".join(finding.message for finding in findings) or "The model gave no value."
        raise ExtractionError(f"Could not extract {tool.name}. {reasons}")
    arguments = proposal.calls[0].arguments
    try:
        return invoke(tool.function, arguments) if isinstance(tool.function, type) else arguments
    except ValueError as error:
        raise ExtractionError(f"Could not extract {tool.name}. {error}") from error


def _chunks(text: str, vocabulary: Vocabulary) -> Iterator[str]:
    """Cut between sentences or lines, and between words only where one alone is too long."""
    chunk, used = "", 0
    for sentence in _SENTENCE.findall(text):
        fits = len(vocabulary.encode(sentence)) <= CHUNK_TOKENS
        for piece in [sentence] if fits else _WORDS.findall(sentence):
            size = len(vocabulary.encode(piece))
            if used + size > CHUNK_TOKENS and chunk:
                yield chunk
                chunk, used = "", 0
            chunk, used = chunk + piece, used + size
    if chunk.strip():
        yield chunk


def _merge(tool: Tool, answers: list[Answer], parts: list[Proposal]) -> tuple[Answer, list[Finding]]:
    """Join the chunks' lists, and take every other field from the chunk that supports it best."""
    root = tool.parameters
    found = [part.calls[0].arguments if part.calls else {} for part in parts]
    words = [set(keywords(part.conversation.request or "")) for part in parts]
    arguments = dict.fromkeys(resolve(root, root).get("required", ()))
    choices, conflicts = [], []
    for key in properties(root, root) or {key: None for values in found for key in values}:
        own = [[choice for choice in answer.choices if choice.path[:1] == (key,)] for answer in answers]
        candidates = [
            _Candidate(len(words[i] & {*keywords(key)}), min((each.probability for each in own[i]), default=1), i)
            for i, values in enumerate(found)
            if values.get(key) not in (None, [], "")
        ]
        if not candidates:
            continue
        best = max(candidates)
        arguments[key] = found[best.chunk][key]
        if isinstance(arguments[key], list):
            lists = [found[each.chunk][key] for each in candidates if isinstance(found[each.chunk][key], list)]
            arguments[key] = [item for items in lists for item in items]
            choices += [choice for each in candidates for choice in own[each.chunk]]
            continue
        choices += own[best.chunk]
        rivals = [each for each in candidates if each.labels == best.labels and 2 * each.probability > best.probability]
        if other := [found[each.chunk][key] for each in rivals if found[each.chunk][key] != arguments[key]]:
            message = f"The text gives both {arguments[key]!r} and {other[0]!r} for {key}."
            conflicts.append(Finding("ambiguous", message, tool.name, key))
    heads = [answer.head_confidence for answer in answers if answer.head_confidence is not None]
    merged = Answer(
        calls=(Call(tool.name, arguments),),
        confidence=min([max(heads, default=1.0), *(choice.probability for choice in choices)]),
        head_confidence=max(heads, default=None),
        choices=tuple(choices),
        forced=True,
        input_tokens=sum(answer.input_tokens for answer in answers),
        output_tokens=sum(answer.output_tokens for answer in answers),
    )
    return merged, conflicts
