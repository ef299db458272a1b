"""From conversations to answers: choose the tools to show, lay out each prompt, and decode."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from needle_core.decoding.copying import with_copies_restored
from needle_core.decoding.decoder import Job, decode
from needle_core.decoding.drafts import Drafter
from needle_core.decoding.excerpts import focused
from needle_core.decoding.presentation import presented
from needle_core.decoding.prompts import format_for
from needle_core.decoding.sampling import Sampling
from needle_core.decoding.shortlist import Ranking, catalogue_for
from needle_core.decoding.tape import Feeding, drive
from needle_core.models.model import Model
from needle_core.tools.descriptions import without_replaced
from needle_core.tools.schemas import compact_json
from needle_core.types.answer import Answer
from needle_core.types.conversation import Conversation, current_request
from needle_core.types.errors import InputError, TooLongError
from needle_core.types.tool import Tool

MAX_TOKENS = 512
MIN_ANSWER_ROOM = 64
MAX_REQUEST_TOKENS = 1_024  # For a model without an attention window. No longer request is a plain command.
WHOLE_CATALOGUE_CHARACTERS = 16_000
# From this many answers at once, passes are shared anyway and a wrong draft is pure loss.
DRAFTLESS_BATCH = 6
# The encoder's cosines from which a call is worth drafting: for each clause, and for the request at all.
LIKELY_CALL, POSSIBLE_CALL = 0.3, 0.2


@dataclass(frozen=True)
class Options:
    """How to answer. `tool_choice` is "auto", "none", "any" or a tool's name."""

    tool_choice: str
    parallel: bool
    sampling: Sampling
    max_tokens: int
    threads: int | None  # These two are the encoder's.
    device: str

    def __post_init__(self) -> None:
        if not isinstance(self.max_tokens, Integral) or self.max_tokens < 1:
            raise InputError(f"max_tokens must be a whole number from 1, not {self.max_tokens!r}")


@dataclass(frozen=True)
class Question:
    """One conversation, and the tools that the model may choose from."""

    conversation: Conversation
    ranking: Ranking
    forced: bool  # Whether it must call one.


def answer_all(
    model: Model, conversations: Sequence[Conversation], tools: tuple[Tool, ...], options: Options
) -> list[Answer]:
    """Answer each conversation as if it were alone."""
    named = options.tool_choice not in ("auto", "none", "any")
    offered = tuple(tool for tool in tools if tool.name == options.tool_choice) if named else tools
    if not offered and options.tool_choice not in ("auto", "none"):
        names = ", ".join(tool.name for tool in tools[:20]) or "there are no tools"
        raise InputError(f"tool_choice {options.tool_choice!r} cannot be met: give 'auto', 'none' or a tool ({names})")
    if options.tool_choice == "none" or not offered:
        return [Answer(ended="empty", confidence=1.0) for _ in conversations]
    # A request that is too long to follow would be escalated whatever the model said.
    excesses = [_excess(model, each.request) if options.tool_choice == "auto" else 0 for each in conversations]
    served = [conversation for conversation, excess in zip(conversations, excesses, strict=True) if not excess]
    if len(offered) == 1 and options.tool_choice != "auto":
        rankings = [Ranking(offered, {}, ())] * len(served)
    else:
        rankings = shortlists(model, served, tools, options.threads, options.device) if served else []
    questions = []
    for conversation, ranking in zip(served, rankings, strict=True):
        triggered = () if named else triggered_tools(tools, conversation.request)
        ranking = replace(ranking, tools=triggered or ranking.tools)
        questions.append(Question(focused(conversation), ranking, options.tool_choice != "auto" or bool(triggered)))
    drafting = len(questions) < DRAFTLESS_BATCH
    answers = iter(drive(model.runtime, (ask(model, each, len(tools), options, drafting) for each in questions)))
    return [Answer(ended="empty", lost_tokens=excess) if excess else next(answers) for excess in excesses]


def shortlists(
    model: Model, conversations: Sequence[Conversation], tools: tuple[Tool, ...], threads: int | None, device: str
) -> list[Ranking]:
    """Return the tools that the model is shown for each conversation."""
    tools, family = without_replaced(tools), model.family
    whole = len(tools) <= family.shortlist or (
        len(tools) <= family.whole_catalogue and sum(len(tool.key) for tool in tools) <= WHOLE_CATALOGUE_CHARACTERS
    )
    if whole and not family.consults_encoder:
        return [Ranking(tools, {}, ())] * len(conversations)
    catalogue = catalogue_for(tools, str(model.path) if family.ranks_with_own_head else "minilm", threads, device)
    if whole:
        return catalogue.rank(conversations, len(tools))
    return [ranking.without_hopeless() for ranking in catalogue.rank(conversations, family.shortlist)]


def ask(model: Model, question: Question, offered: int, options: Options, drafting: bool = True) -> Feeding[Answer]:
    """Decode one answer, under `drive`. `offered` counts the tools of the whole catalogue."""
    form, runtime = format_for(model.family, model.vocabulary), model.runtime
    conversation, ranking, forced = question.conversation, question.ranking, question.forced
    shown = tuple(sorted(ranking.tools, key=lambda tool: tool.name))
    limit = runtime.max_tokens - min(MIN_ANSWER_ROOM, options.max_tokens)
    prompt = form.prompt(presented(ranking.tools) if ranking.is_cut else shown, conversation, limit)
    if len(prompt.tokens) > limit:
        raise TooLongError(
            f"The prompt takes {len(prompt.tokens):,} tokens, {prompt.pinned:,} of them for the tools, "
            f"and {model.name} reads at most {limit:,}"
        )
    wire, request = form.wire_tools(shown), current_request(conversation)
    drafter = _drafter(conversation, ranking, dict(zip(shown, wire, strict=True)), forced) if drafting else None
    job = Job(prompt, wire, forced, options.parallel, options.sampling, options.max_tokens, request, drafter)
    answer = yield from decode(model, job)
    return replace(
        with_copies_restored(form.under_callers_names(shown, answer), request),
        dropped_turns=prompt.dropped_turns,
        shortlist=tuple(tool.name for tool in ranking.tools) if len(shown) < offered else None,
        tool_scores=ranking.scores,
        clause_matches=ranking.clause_matches,
    )


def _excess(model: Model, request: str | None) -> int:
    """Count the tokens by which a request is longer than the model can follow."""
    form, runtime = format_for(model.family, model.vocabulary), model.runtime
    reach = runtime.window or MAX_REQUEST_TOKENS
    if request is None or len(request.encode()) < reach // 2:
        return 0
    count = len(form.request(request)) - len(form.request_opening)
    if count > runtime.max_tokens:
        raise TooLongError(f"The request takes {count:,} tokens, and {model.name} reads at most {runtime.max_tokens:,}")
    return max(count - reach, 0)


def _drafter(conversation: Conversation, ranking: Ranking, wire: dict[Tool, Tool], forced: bool) -> Drafter:
    likeliest = {tool.name: wire[tool] for tool in (*ranking.tools, *wire) if tool in wire}
    expected = [match.tool for match in ranking.clause_matches if match.score > LIKELY_CALL and match.tool in likeliest]
    if not expected and (forced or max(ranking.scores.values(), default=1) > POSSIBLE_CALL):
        expected = [next(iter(likeliest))]
    if conversation.request is None and not forced:
        expected = []
    said = [turn.query or "" for turn in reversed(conversation.history[-2:])]
    found = [compact_json(turn.results) for turn in conversation.history[-1:]]
    source = "\n".join([conversation.request or "", *said])
    return Drafter(
        list(likeliest.values()),
        [likeliest[name].name for name in dict.fromkeys(expected)],
        source,
        "\n".join([*found, conversation.system]),
    )


def triggered_tools(tools: tuple[Tool, ...], request: str | None) -> tuple[Tool, ...]:
    if request is None:
        return ()
    marked = (tool for tool in tools if tool.triggers)
    return tuple(tool for tool in marked if any(re.search(each, request, re.IGNORECASE) for each in tool.triggers))
