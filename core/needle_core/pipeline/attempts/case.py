"""One request with its first answer, and the means to ask about it again."""

from dataclasses import dataclass, replace
from functools import cached_property

from needle_core.decoding.answering import Options, Question, ask
from needle_core.decoding.excerpts import focused
from needle_core.decoding.shortlist import LEXICAL_WEIGHT, Ranking, word_overlap
from needle_core.decoding.tape import Feeding
from needle_core.gates.review import review
from needle_core.models.model import Model
from needle_core.tools.descriptions import without_replaced
from needle_core.types.answer import Answer
from needle_core.types.conversation import Conversation, current_request
from needle_core.types.results import Proposal
from needle_core.types.tool import Tool

RELATED = 0.3  # From this fit, a tool is about what the request is about.
CLOSE = 0.1  # Two tools whose fits differ by less are both likely.
OVERLAP_ALONE = 0.4  # The fit of the best match of words, for a model that consults no encoder.

# These leave a call to the router, which may run it or ask.
DOUBTS = frozenset({"ambiguous", "untrusted", "inferred"})


@dataclass(frozen=True)
class Case:
    model: Model
    answer: Answer
    conversation: Conversation
    tools: tuple[Tool, ...]
    options: Options

    @cached_property
    def first(self) -> Proposal:
        return self.review(self.answer)

    @cached_property
    def request(self) -> str:
        return current_request(self.conversation)

    @cached_property
    def chosen(self) -> list[Tool]:
        """The tools that the first answer calls."""
        return [tool for tool in self.tools if any(call.name == tool.name for call in self.answer.calls)]

    @cached_property
    def fits(self) -> dict[Tool, float]:
        """Each tool's cosine with the request, plus a little for shared words. The best comes first."""
        tools = tuple(sorted(without_replaced(self.tools), key=lambda tool: tool.name))
        cosines = self.answer.tool_scores
        overlaps = word_overlap(tools, self.request) * (LEXICAL_WEIGHT if cosines else OVERLAP_ALONE)
        fits = {tool: cosines.get(tool.name, 0) + float(overlap) for tool, overlap in zip(tools, overlaps, strict=True)}
        return dict(sorted(fits.items(), key=lambda pair: -pair[1]))

    @cached_property
    def likeliest(self) -> list[Tool]:
        least = max(RELATED, max(self.fits.values()) - CLOSE)
        return [tool for tool, fit in self.fits.items() if fit >= least]

    @cached_property
    def narrowed(self) -> Conversation:
        """The conversation with only the entries that the request names, however short its lists are."""
        return focused(self.conversation, long=0)

    def ask(self, tool: Tool, *, forced: bool) -> Feeding[Proposal]:
        """Ask about one tool alone."""
        question = Question(
            self.narrowed, Ranking((tool,), self.answer.tool_scores, self.answer.clause_matches), forced
        )
        options = replace(self.options, parallel=self.options.parallel and not forced)
        answer = yield from ask(self.model, question, len(self.tools), options)
        # The tools that the model saw at first remain the call's rivals.
        rivals = self.answer.shortlist and tuple(dict.fromkeys((*self.answer.shortlist, tool.name)))
        return self.review(replace(answer, attempt="second", shortlist=rivals))

    def review(self, answer: Answer) -> Proposal:
        return review(answer, self.conversation, self.tools, self.model)


def is_sound(proposal: Proposal) -> bool:
    return bool(proposal.calls) and all(finding.kind in DOUBTS for finding in proposal.findings)
