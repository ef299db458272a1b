"""Scoring given answers, where decoding would settle on whichever has the likeliest first token."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from needle_core.decoding.prefix_cache import resume
from needle_core.decoding.prompts import format_for
from needle_core.decoding.tape import BATCH_SIZE
from needle_core.engine.runtime import Feed, Floats
from needle_core.models.model import Model
from needle_core.types.conversation import Call, Conversation
from needle_core.types.tool import Tool


def log_likelihoods(
    model: Model, conversation: Conversation, tool: Tool, rivals: Sequence[dict[str, Any]], reasoning: str = ""
) -> Floats:
    """Return the log probability of each of several sets of arguments, over the tokens in which they differ."""
    form, runtime = format_for(model.family, model.vocabulary), model.runtime
    prompt = form.prompt((tool,), conversation)
    answers = [form.answer((tool,), [Call(tool.name, arguments)], reasoning) for arguments in rivals]
    start = _shared(answers)
    # One token of the shared ending stays, so that "1" is not credited with "10".
    ending = max(_shared([answer[start:][::-1] for answer in answers]) - 1, 0)
    endings = [answer[start : len(answer) - ending] for answer in answers]
    context = resume(runtime, prompt)
    (first,) = runtime.extend([Feed(context, [*prompt.tokens, *answers[0][:start]][len(context.tokens) :])])
    scores = []
    for index in range(0, len(endings), BATCH_SIZE):
        batch = endings[index : index + BATCH_SIZE]
        outputs = runtime.extend([Feed(context.fork(), tokens, len(tokens)) for tokens in batch])
        scores += [_score(np.vstack([first, rows[:-1]]), tokens) for tokens, rows in zip(batch, outputs, strict=True)]
    return np.array(scores, np.float32)


def _shared(answers: list[list[int]]) -> int:
    """How many tokens they all begin with."""
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, zip(*answers, strict=False))))


def _score(logits: Floats, tokens: list[int]) -> float:
    shifted = logits - logits.max(1, keepdims=True)
    return float((shifted[np.arange(len(tokens)), tokens] - np.log(np.exp(shifted).sum(1))).sum())
