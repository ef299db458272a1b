"""What can be asked of a model and of the gates about one document."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from needle_core.decoding.answering import Options, answer_all
from needle_core.decoding.comparing import log_likelihoods
from needle_core.engine.runtime import Floats
from needle_core.gates.review import review
from needle_core.gates.slots import slot_at
from needle_core.models.model import Model
from needle_core.pipeline.extraction.excerpts import Excerpt, Sentences
from needle_core.pipeline.extraction.fields import Field, Found, asking_for, fields_of
from needle_core.text.labels import CURRENCY_CODES
from needle_core.text.layout import Figure, Layout
from needle_core.types.answer import Answer
from needle_core.types.conversation import Call, Conversation
from needle_core.types.results import Evidence, Finding, Proposal
from needle_core.types.tool import Tool
from needle_core.types.values import leaves, with_value

_THREE_PLACES = re.compile(r"(?!.*(?:€|EUR))\D*[1-9]\d{0,2}\.\d{3}\D*")  # In euros, it is thousands.


class Reader:
    def __init__(self, model: Model, text: str, tool: Tool, system: str, options: Options) -> None:
        self.model, self.text, self.tool, self.system = model, text, tool, system
        self.options = replace(options, tool_choice="any", parallel=False)
        self.layout, self.fields = Layout(text), fields_of(tool, tool.parameters)
        self.answers: list[Answer] = []
        self.faults: list[Finding] = []  # Those of no one field, such as an answer that was cut short.
        self._as_stated: set[tuple[Field, str, str]] = set()  # The currencies and units that need no converting.

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.text, self.model.vocabulary)

    def around(self, start: int, end: int) -> Excerpt:
        """A part of the text, or as much of its beginning as a model can attend to."""
        parts = self.sentences.chunks(self.sentences.between(start, end))[0].parts
        return Excerpt(self.text, [self.layout.span(start, min(end, parts[-1].end))])

    def ask(
        self, excerpts: Sequence[Excerpt], fields: Sequence[Field], ignoring: Collection[str] = ()
    ) -> list[dict[str, Found]]:
        """Have the model fill fields from each excerpt. Those to ignore only keep their values from the others."""
        answers = self._answers([excerpt.text for excerpt in excerpts], asking_for(self.tool, fields))
        wanted = [field for field in fields if field.name not in ignoring]
        return [self._reviewed(*pair, wanted, ignoring) for pair in zip(answers, excerpts, strict=True)]

    def compare(self, text: str, fields: Sequence[Field], rivals: Sequence[dict[str, Any]]) -> Floats:
        """Return the log probability that the model gives each of some answers."""
        tool = asking_for(self.tool, fields)
        reasoning = "" if self.model.family.reasons == "never" else self._answers([text], tool)[0].reasoning
        return log_likelihoods(self.model, Conversation(text, system=self.system), tool, rivals, reasoning)

    def copy(self, field: Field, figure: Figure, unit: str = "") -> Found:
        """Take a figure as a field's value. The gates convert it if the field is in another unit."""
        value = int(figure.value) if figure.value.is_integer() else figure.value
        found, currency = Found(value, [field.evidence(figure.span)]), re.sub("[^$€£¥₹]", "", figure.text)
        unit = unit or "".join(re.findall(CURRENCY_CODES, figure.text)[:1] * (not currency))
        if self._has_two_readings(field, figure):
            return found.doubted(field.doubt("ambiguous", f"{figure.text} can be read in two ways."))
        if (field, currency, unit) in self._as_stated:
            return found
        answer = Answer((Call(self.tool.name, {field.name: value}),), confidence=1.0)
        checked = self._review(answer, f"{currency}{value} {unit}".strip(), [replace(field, is_required=True)])
        if value and checked.calls == list(answer.calls) and not checked.findings:
            self._as_stated.add((field, currency, unit))
        value = checked.calls[0].arguments.get(field.name, value) if checked.calls else value
        return replace(found, value=value, findings=checked.findings, repairs=checked.repairs)

    def _has_two_readings(self, field: Field, figure: Figure) -> bool:
        """Money such as 30.000 may be in thousands. And among debits, a credit may be a plus."""
        is_money = figure.is_amount or field.label.is_sum or field.label.means("price", "amount")
        is_credit = figure.text.upper().endswith("CR")
        return bool((is_money and _THREE_PLACES.fullmatch(figure.text)) or (is_credit and self._has_debits))

    @cached_property
    def _has_debits(self) -> bool:
        return bool(re.search(r"\d ?D[RrB]\b", self.text))

    def _answers(self, texts: list[str], tool: Tool) -> list[Answer]:
        conversations = [Conversation(text, system=self.system) for text in texts]
        answers = answer_all(self.model, conversations, (tool,), self.options)
        self.answers += answers
        return answers

    def _review(self, answer: Answer, text: str, fields: Sequence[Field]) -> Proposal:
        conversation = Conversation(text, system=self.system)
        return review(answer, conversation, (asking_for(self.tool, fields),), self.model, extracting=True)

    def _reviewed(
        self, answer: Answer, excerpt: Excerpt, fields: Sequence[Field], ignoring: Collection[str]
    ) -> dict[str, Found]:
        given = answer.calls[0].arguments if answer.calls else {}
        given = {name: value for name, value in given.items() if value is not None and name not in ignoring}
        fields = [replace(field, is_required=field.is_required and field.name in given) for field in fields]
        calls = tuple(Call(call.name, given) for call in answer.calls)
        proposal = self._review(replace(answer, calls=calls), excerpt.text, fields)
        self.faults += [finding for finding in proposal.findings if finding.argument is None]
        values = proposal.calls[0].arguments if proposal.calls else given
        found = {}
        for name in dict.fromkeys([*values, *(field.name for field in fields)]):
            value = values.get(name)
            evidence = [excerpt.placed(each) for each in proposal.evidence if _is_under(each.argument, name)]
            # Without a valid call nothing has been traced, so no value stands.
            findings = [each for each in proposal.findings if _is_under(each.argument, name) or not proposal.calls]
            findings += self._lost_signs(name, value, evidence)
            is_decoded = value is not None and (value == given.get(name) or isinstance(value, list | dict))
            confidence = _probability(answer, name) if is_decoded else 1.0
            written = self._as_written(value, name, {each.argument: each.text for each in evidence})
            repairs = [each for each in proposal.repairs if _is_under(each.argument, name)]
            found[name] = Found(written, evidence, findings, confidence, repairs)
        return found

    def _lost_signs(self, name: str, value: Any, evidence: Sequence[Evidence]) -> list[Finding]:
        """The gates know no minus but the one before a number. A discount or a refund needs none."""
        numbers = {".".join(map(str, path)): leaf for path, leaf in leaves({name: value})}
        return [
            Finding("contradicted", f"{figure.text} is negative.", self.tool.name, each.argument)
            for each in evidence
            if each.source == "request" and not re.search("(?i)discount|refund|credit|debit", each.argument)
            for figure in self.layout.figures_in(each.start, each.end + 4)
            if figure.is_amount and figure.start < each.end and 0 < -figure.value == numbers.get(each.argument)
        ]

    def _as_written(self, value: Any, name: str, quotes: dict[str, str]) -> Any:
        """The gates let a word change its ending, which a copy from a document must not."""
        whole = {name: value}
        for path, text in leaves(whole):
            quote = quotes.get(".".join(map(str, path)))
            is_longer = quote and isinstance(text, str) and text != quote and text.removeprefix(quote).isalpha()
            if quote and is_longer and text.startswith(quote) and not slot_at(self.tool, path).options:
                whole = with_value(whole, path, quote)
        return whole[name]


def shares(log_probabilities: Floats) -> Floats:
    """Probabilities that add up to 1."""
    weights = np.exp(log_probabilities - log_probabilities.max())
    return weights / weights.sum()


def _is_under(path: str | None, name: str) -> bool:
    return path is not None and (path == name or path.startswith(f"{name}."))


def _probability(answer: Answer, name: str) -> float:
    """That of the least likely token of a value. Which key comes next is free, and so no doubt."""
    own = (choice for choice in answer.choices if choice.path[:1] == (name,) and choice.place == "value")
    return min((choice.probability for choice in own), default=1.0)
