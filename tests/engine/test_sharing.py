import threading
from concurrent.futures import CancelledError
from contextvars import copy_context
from itertools import count

import numpy as np
import pytest

from needle_core.decoding.tape import BATCH_SIZE, drive
from needle_core.engine.runtime import CANCELLATION, Feed
from needle_core.engine.sharing import share
from needle_core.models.loading import load_model


def greedy(runtime, first, threads_seen):
    context, token = runtime.start(), first
    for _ in range(1 + first % 4):
        threads_seen.add(threading.get_ident())
        logits = yield Feed(context, [token])
        token = int(logits.argmax())
    return logits


def test_a_large_batch_is_shared_between_threads_and_keeps_its_results(needle3, needle3_path):
    shared, firsts, seen = load_model(needle3_path, threads=2).runtime, range(10, 10 + 8 * BATCH_SIZE), set()
    found = drive(shared, (greedy(shared, first, seen) for first in firsts))
    assert np.array_equal(found, [drive(needle3.runtime, [greedy(needle3.runtime, n, set())])[0] for n in firsts])
    assert len(seen) == 2


def test_few_items_stay_on_the_calling_thread():
    calls = []
    share(lambda items: calls.append((threading.get_ident(), list(items))), range(5), threads=2, least=3)
    assert calls == [(threading.get_ident(), [0, 1, 2, 3, 4])]


@pytest.mark.parametrize("in_caller", [True, False])
def test_a_failure_on_any_thread_ends_an_endless_job(in_caller):
    caller = threading.get_ident()

    def work(items):
        for _ in items:
            if (threading.get_ident() == caller) == in_caller:
                raise KeyError

    with pytest.raises(KeyError):
        share(work, count(), threads=2, least=1)


def test_cancellation_reaches_every_thread(needle3_path):
    runtime, event, stopped = load_model(needle3_path, threads=2).runtime, threading.Event(), []

    def work(_):
        with pytest.raises(CancelledError):
            runtime.extend([Feed(runtime.start(), [5])])
        stopped.append(True)

    event.set()
    context = copy_context()
    context.run(CANCELLATION.set, event)
    context.run(share, work, range(2), 2, 1)
    assert len(stopped) == 2
