import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from benchmarks.soak import soak
from benchmarks.workloads import REQUESTS, TOOLS
from needle_adapters import InputError, ModelUnavailableError, Needle
from needle_core.engine.hub.store import locate
from needle_core.pipeline.installation import check_needle3


def test_the_published_needle3_gives_the_recorded_figures():
    try:
        archive = locate("needle3").path
    except ModelUnavailableError as error:
        pytest.skip(str(error))
    assert [check for check in check_needle3(archive) if not check.passed] == []


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_soak_changes_no_answer_and_does_not_grow(needle3_path):
    megabytes = [resident for _, resident in soak(needle3_path, 500)]
    assert megabytes[-1] < megabytes[3] + 25


def test_thirty_two_threads_beside_torch_answer_as_one_does(needle3_path):
    needle = Needle(TOOLS, needle3_path)
    expected = [needle(request, max_tokens=40) for request in REQUESTS]

    def ask(request):
        assert (torch.ones(300, 300) @ torch.ones(300, 300)).min() == 300
        return needle(request, max_tokens=40)

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, [*REQUESTS] * 8)) == expected * 8


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_moment_spoils_nothing(needle3_path):
    needle, request = Needle(TOOLS, needle3_path), next(iter(REQUESTS))
    expected, interrupted = needle(request, max_tokens=40), 0
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for moment in range(1, 80):
        try:
            signal.setitimer(signal.ITIMER_REAL, moment * 0.00013)
            needle(request, max_tokens=40)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            interrupted += 1
        assert needle(request, max_tokens=40) == expected
    signal.signal(signal.SIGALRM, previous)
    assert interrupted > 10


def test_a_lazy_import_shows_what_really_failed(monkeypatch):
    monkeypatch.setattr("needle_adapters.import_module", lambda _: sys.no_such_attribute)
    with pytest.raises(ImportError, match="no_such_attribute"):
        from needle_adapters import Embedder  # noqa: F401


def test_a_huge_request_is_refused_before_any_model_loads():
    with pytest.raises(InputError, match="limit"):
        Needle(TOOLS, "no such model")("x" * 50_000_000)
