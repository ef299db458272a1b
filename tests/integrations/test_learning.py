import io
import runpy
from pathlib import Path

from benchmarks import learning
from benchmarks.roastery import TOOLS, stream
from needle_adapters import Call, read_examples
from needle_core.gates.form import check_form
from needle_core.tools.definitions import as_tools

EXAMPLE = Path(__file__).parents[2] / "examples" / "learning_from_the_cloud.py"


def test_the_example_turns_what_the_cloud_did_into_examples(tmp_path, monkeypatch, capsys, cloud):
    cloud.replies += [[("check_stock", {"sku": "DC-250"})], "We have 42."]
    monkeypatch.setenv("OPENAI_BASE_URL", cloud.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.delenv("OPENAI_API_BASE", raising=False)
    monkeypatch.setattr("sys.stdin", io.StringIO("\nI wonder whether the one without caffeine would last\n"))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE))
    assert "We have 42.\n[fallback]" in capsys.readouterr().out
    assert [each.calls for each in read_examples("decisions.jsonl")] == [(Call("check_stock", {"sku": "DC-250"}),), ()]


def test_the_benchmarks_stream_is_well_formed_and_its_scoring_sees_a_wrong_call(tmp_path):
    early, late = stream("early", 400), stream("late", 200)
    assert len(early | late) == 600
    assert not check_form([call for calls in (early | late).values() for call in calls], as_tools(TOOLS))
    labels = {
        f"find the customer cafe{n}@example.com": [Call("find_customer", {"email": "cafe1@example.com"})]
        for n in (1, 2)
    }
    report = learning.serve(learning.MODEL, labels, tmp_path / "decisions.jsonl", 1)
    assert learning.local_runs(report, labels) == ((1, 2), (1, 2))
