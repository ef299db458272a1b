"""No result depends on blocks, neighbours, threads, forks or rewinds."""

import multiprocessing
import os
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from unittest.mock import Mock

import numpy as np
import pytest

from needle_core.engine.runtime import CANCELLATION, MAX_ROLLBACK, Feed
from needle_core.models.embedder import Embedder
from needle_core.models.loading import load_model
from needle_core.types.errors import InputError

TOKENS = np.random.default_rng(0).integers(4, 1024, 330).tolist()


@pytest.fixture(params=["needle3_path", "needle2_path", "smollm2-tools"])
def model_name(request):
    return request.getfixturevalue(request.param) if request.param.endswith("path") else request.param


def all_logits(runtime, tokens):
    return runtime.extend([Feed(runtime.start(30), tokens, len(tokens))])[0]


def test_logits_are_identical_however_tokens_are_fed(model_name):
    runtime, random = load_model(model_name).runtime, np.random.default_rng(1)
    whole = runtime.start(30)
    expected = runtime.extend([Feed(whole, TOKENS, len(TOKENS))])[0]
    context, rows = runtime.start(30), []
    while (done := len(context.tokens)) < len(TOKENS):
        kept, wrong = TOKENS[done : done + random.integers(1, 70)], [77] * random.integers(0, MAX_ROLLBACK + 1)
        neighbour = Feed(runtime.start(), TOKENS[: random.integers(1, 9)])
        rows.append(runtime.extend([neighbour, Feed(context, kept + wrong, len(kept + wrong))])[1][: len(kept)])
        abandoned, context = context, context.fork()
        context.rewind(len(wrong))
        runtime.extend([Feed(abandoned, [5, 6, 7])])
    assert np.array_equal(np.concatenate(rows), expected)
    assert context.confidence() == whole.confidence()


def test_a_llama_context_rewinds_to_any_prefix(smollm2):
    runtime = smollm2.runtime
    whole, fresh = runtime.start(), runtime.start()
    runtime.extend([Feed(whole, TOKENS[:100], 0)])
    rewound = whole.fork()
    rewound.rewind(rewound.rewindable - 21)
    found, expected = runtime.extend([Feed(rewound, [5, 6]), Feed(fresh, [*TOKENS[:21], 5, 6])])
    assert np.array_equal(found, expected)
    assert rewound.nbytes == fresh.nbytes


def test_threads_change_nothing(needle3_path):
    expected = all_logits(load_model(needle3_path, threads=1).runtime, TOKENS)
    runtime = load_model(needle3_path, threads=3).runtime
    with ThreadPoolExecutor(32) as pool:
        for logits in pool.map(lambda count: all_logits(runtime, TOKENS[:count]), range(1, 330, 5)):
            assert np.array_equal(logits, expected[: len(logits)])


def cancel_after_one_block(work):
    def run():
        CANCELLATION.set(Mock(is_set=Mock(side_effect=[False, True])))
        work()

    with pytest.raises(CancelledError):
        copy_context().run(run)


def test_a_cancelled_feed_stops_between_blocks_and_can_go_on(needle3):
    runtime = needle3.runtime
    context = runtime.start(30)
    cancel_after_one_block(lambda: runtime.extend([Feed(context, TOKENS)]))
    assert 0 < len(context.tokens) < len(TOKENS)
    (logits,) = runtime.extend([Feed(context, TOKENS[len(context.tokens) :])])
    assert np.array_equal(logits[0], all_logits(runtime, TOKENS)[-1])


def test_embedding_can_be_cancelled():
    cancel_after_one_block(lambda: Embedder().embed(["word " * 700]))


def _last_logits(path):
    return all_logits(load_model(path, threads=2).runtime, TOKENS)[-1]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows never forks")
def test_a_child_forked_while_the_team_is_busy_works(needle3_path):
    expected = _last_logits(needle3_path)
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    with ThreadPoolExecutor(1) as busy:
        busy.map(_last_logits, [needle3_path] * 20)
        fork.Process(target=lambda: results.put(_last_logits(needle3_path)), daemon=True).start()
        assert np.array_equal(results.get(timeout=60), expected)


@pytest.mark.parametrize("tokens", [[1024], [-1], [5] * 8193], ids=["high id", "negative id", "too many"])
def test_kernels_never_see_a_bad_token(needle3_path, tokens):
    runtime = load_model(needle3_path).runtime
    with pytest.raises(InputError):
        runtime.extend([Feed(runtime.start(), tokens)])
