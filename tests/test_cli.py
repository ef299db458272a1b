import json
import re
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.workloads import TOOLS
from needle_adapters import Router
from needle_adapters.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools.json").write_text(json.dumps(TOOLS))

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stopped:
            status = stopped.code
        return status, *capsys.readouterr()

    return run


def write_examples(path, percents, offset=0):
    rows = (
        {
            "query": f"charge the car to {n} percent",
            "answers": [{"name": "charge_car", "arguments": {"percent": n + offset}}],
        }
        for n in percents
    )
    path.write_text("\n".join(map(json.dumps, rows)))


def test_call_prints_the_decision(run):
    status, output, _ = run(
        "call", "charge the car to 80 percent", "--tools", "tools.json", "--always-confirm", "charge_car"
    )
    decision = json.loads(output)
    assert (status, decision["action"], decision["model"]) == (0, "confirm", "smollm2-tools")
    assert decision["calls"] == [{"name": "charge_car", "arguments": {"percent": 80}}]


def test_eval_saves_a_threshold_or_says_that_none_will_do(run, tmp_path):
    write_examples(tmp_path / "examples.jsonl", range(30, 50))
    arguments = "eval", "examples.jsonl", "--tools", "tools.json", "--save", "safe.json", "--target-error"
    status, output, _ = run(*arguments, 0.01)
    assert (status, "No threshold" in output, (tmp_path / "safe.json").exists()) == (1, True, False)
    status, output, _ = run(*arguments, 0.4, "--max-error", 0.05, "--plot", "curve.svg")
    assert status == 0
    assert all(gate in output for gate in ("Form", "Selection", "Authorisation", "95% certainty"))
    assert Router(calibration="safe.json").calibration.model == "smollm2-tools"
    assert "<polyline" in (tmp_path / "curve.svg").read_text()


def test_eval_fails_past_its_limit_and_lists_the_failures(run, tmp_path):
    write_examples(tmp_path / "mislabelled.jsonl", [50, 60], offset=1)
    status, output, _ = run("eval", "mislabelled.jsonl", "--tools", "tools.json", "--max-error", 0.05)
    assert status == 1
    assert "line 2: 'charge the car to 60 percent'" in output


def test_report_says_what_stayed_local_and_what_each_threshold_would_do(run, tmp_path):
    status, output, _ = run("report", Path(__file__).parent / "fixtures/format1/journal.jsonl", "--plot", "kept.svg")
    lines = [re.sub(" {2,}", " | ", line.strip()) for line in output.splitlines()]
    assert status == 0
    assert {
        "served locally | 16.7% (1 of 6)",
        "sent to the fallback | 33.3% (2 of 6)",
        "with a label | 66.7% (4 of 6)",
        "torn lines, skipped | 15",
        "pay | 1 (unsure 1)",
        "fallback | median 800 ms, 95th percentile 1,430 ms",
        "input tokens | 1,360",
        "0.10 | 80.0% (4 of 5) | 66.7% (2 of 3) | 1",
        "0.20 | 60.0% (3 of 5) | 50.0% (1 of 2) | 1",
        "0.30 | 20.0% (1 of 5) | none to count | 1",
    } <= set(lines)
    assert {"0.2", "60%"} <= {text.text for text in ElementTree.parse(tmp_path / "kept.svg").findall("{*}text")}


def test_check_fails_an_archive_that_is_not_the_published_one(run, needle3_path):
    status, output, _ = run("check", needle3_path)
    assert (status, output.count("FAILED")) == (1, 7)
    assert "kernels" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["call", "hello"], "--tools"),
        (["call", "hello", "--tools", "absent.json"], "absent.json"),
        (["call", "hello", "--tools", "tools.json", "--model", "tools.json"], "not a usable .cact"),
        (["call", "hello", "--tools", "tools.json", "--model", "nedle3"], "No model 'nedle3'"),
        (["call", "hello", "--tools", "tools.json", "--threads", "0"], "threads"),
        (["call", "hello", "--tools", "tools.json", "--depth", "4"], "depth applies to Needle 3"),
        (["eval", "tools.json"], "line 1"),
        (["eval", "tools.json", "--max-error", "5"], "0.05"),
        (["report", "tools.json"], "not a journal"),
        (["report", "a.svg", "--plot", "tools.json"], "end in .svg"),
        (["tune", "absent.jsonl", "tuned"], "absent.jsonl" if find_spec("torch") else "torch extra"),
        (["check", "absent.cact"], "absent.cact"),
    ],
)
def test_an_error_is_one_line(run, arguments, cause):
    status, output, errors = run(*arguments)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
