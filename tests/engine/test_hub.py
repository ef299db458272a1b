"""Downloads, the default model and offline use, each in a new process against a hub on the loopback."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from needle_adapters import Needle
from needle_core.decoding.prompts.base import calls_json
from needle_core.decoding.prompts.needle import tool_json
from needle_core.engine.files import cache_folder
from needle_core.engine.hub import downloads
from needle_core.engine.hub.store import locate
from needle_core.engine.native import library
from needle_core.models import known_answers
from recipes.tiny_needle.tools import TOOLS

PIN = "from needle_core.engine.hub.downloads import PINS; PINS['needle3'] = PINS['needle3']._replace(sha256={!r})\n"
LOAD = "from needle_core.models.loading import load_model; print(load_model({!r}).name)"
DEFAULT = "from needle_core.models.loading import default_name; print(default_name())"
CLI = "from needle_adapters.cli import main; print('exit', main({!r}))"
NOT_INHERITED = "NEEDLE_MODEL|HF_(?!HUB_DISABLE_SYMLINKS)"
TINY = Path(__file__).parents[1] / "fixtures" / "tiny_needle.cact"


@cache
def known_answers_of_the_tiny_needle():
    """Return code that puts what the tiny Needle decodes in place of the published model's answers."""
    needle = Needle(TOOLS, TINY, known_answers.SYSTEM[: len("date: 2026-10-11 Sun")])
    tools = f"[{','.join(tool_json(tool) for tool in sorted(needle.tools, key=lambda tool: tool.name))}]"
    proposals = {request: needle(request) for request in ("set a timer for 5 minutes", "tell me a joke")}
    answers = [
        known_answers.Recorded(request, each.reasoning, calls_json(each.calls), each.confidence)
        for request, each in proposals.items()
    ]
    return (
        "from needle_core.models import known_answers as known; Recorded = known.Recorded\n"
        f"known.SYSTEM, known.TOOLS, known.ANSWERS = {needle.system!r}, {tools!r}, {answers!r}\n"
    )


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", downloads.PINS["needle3"].revision)
        self.send_header("ETag", f'"{hashlib.sha256(self.server.content).hexdigest()}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def do_CONNECT(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


class Device:
    """A cache that holds only the kernels, and a hub that serves the tiny Needle as Needle 3."""

    def __init__(self, folder, server):
        self.cache, self.server = folder / "cache", server
        library.address("lead")
        shutil.copytree(cache_folder() / "kernels", self.cache / "kernels")
        self.serves(TINY)
        inherited = {key: value for key, value in os.environ.items() if not re.match(NOT_INHERITED, key)}
        self.variables = inherited | {
            "NEEDLE_CACHE": str(self.cache),
            "HF_HOME": str(folder / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        }

    def serves(self, archive):
        self.server.content = archive.read_bytes()
        self.digest = hashlib.sha256(self.server.content).hexdigest()

    def has(self, *names, copied=False):
        (self.cache / "models").mkdir()
        for path in (locate(name).path for name in names):
            if copied or sys.platform == "win32":
                shutil.copytree(path, self.cache / "models" / path.name)
            else:
                (self.cache / "models" / path.name).symlink_to(path)

    def loses_its_network(self):
        self.server.shutdown()
        self.server.server_close()

    def start(self, code, prefix=(), **options):
        command = [*prefix, sys.executable, "-c", PIN.format(self.digest) + known_answers_of_the_tiny_needle() + code]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, "text": True}
        return subprocess.Popen(command, env=self.variables, **pipes, **options)

    def run(self, code, **options):
        return self.start(code, **options).communicate(timeout=120)


@pytest.fixture
def device(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.requests = 200, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Device(tmp_path, server)
        server.shutdown()


def test_two_processes_download_the_pinned_revision_and_later_ones_ask_nothing(device):
    for process in [device.start(LOAD.format(None)) for _ in range(2)]:
        assert process.communicate()[0] == "needle3\n"
    assert (
        f"/Cactus-Compute/needle3/resolve/{downloads.PINS['needle3'].revision}/needle3.cact" in device.server.requests
    )
    device.server.requests.clear()
    assert device.run(LOAD.format(None))[0] == "needle3\n"
    assert device.server.requests == []


def test_a_wrong_hash_raises_and_is_not_kept(device):
    device.has("smollm2-tools")
    device.digest = "0" * 64
    assert re.search("ModelError: .* has the SHA-256", device.run(LOAD.format(None))[1].splitlines()[-1])
    assert not (device.cache / "models" / "needle3.cact").exists()


@pytest.mark.parametrize("status", [401, 404])
def test_only_the_default_falls_back_when_the_hub_refuses(device, status):
    device.has("smollm2-tools")
    device.server.status = status
    output, errors = device.run(f"{LOAD.format(None)}\n{LOAD.format(None)}\n{LOAD.format('needle3')}")
    assert output == "smollm2-tools\n" * 2
    assert errors.count(f"(HTTP {status}). Using smollm2-tools") == 1
    assert "HubRefusedError" in errors


def test_a_proxys_refusal_is_a_refusal(device):
    proxy = device.variables["HF_ENDPOINT"]
    device.variables |= {"HF_ENDPOINT": proxy.replace("http", "https"), "https_proxy": proxy, "no_proxy": ""}
    output, errors = device.run(DEFAULT)
    assert output == "smollm2-tools\n"
    assert "A proxy refused" in errors


@pytest.mark.parametrize(("later", "expected"), [("served", "needle3"), ("unreachable", "smollm2-tools")])
def test_a_refusal_stands_for_a_day_and_then_until_the_hub_serves(device, later, expected):
    device.server.status = 403
    device.run(DEFAULT)
    device.server.status, device.server.requests = 200, []
    assert (device.run(DEFAULT)[0], device.server.requests) == ("smollm2-tools\n", [])
    os.utime(device.cache / "needle3-latest-refusal.txt", (0, 0))
    if later == "unreachable":
        device.loses_its_network()
    output, errors = device.run(DEFAULT)
    assert output == f"{expected}\n"
    assert "Retry" not in errors


def test_offline_mode_falls_back_without_asking_and_is_not_remembered(device):
    device.has("smollm2-tools", "minilm")
    device.variables["HF_HUB_OFFLINE"] = "1"
    output, errors = device.run(CLI.format(["fetch"]))
    assert (output.partition(":")[0], device.server.requests) == ("smollm2-tools", [])
    assert "offline mode" in errors
    del device.variables["HF_HUB_OFFLINE"]
    assert device.run(DEFAULT)[0] == "needle3\n"


def test_passing_the_known_answer_test_is_remembered(device):
    assert device.run(LOAD.format("needle3"))[0] == "needle3\n"
    assert device.run(f"known.ANSWERS = None\n{LOAD.format('needle3')}")[0] == "needle3\n"


def test_only_the_default_falls_back_when_needle3_fails_its_known_answers(device, needle3_path):
    device.serves(needle3_path)
    output, errors = device.run(f"{DEFAULT}\n{LOAD.format('Cactus-Compute/needle3')}")
    warning, *_, raised = errors.strip().splitlines()
    assert output == "smollm2-tools\n"
    assert "failed its known-answer test" in warning and "Using smollm2-tools" in warning
    assert "ModelUnavailableError: Needle 3 failed its known-answer test" in raised
    assert not (device.cache / "passed").exists()


def test_a_damaged_archive_is_downloaded_again_wherever_it_is_cached(device):
    device.run(DEFAULT)
    for copy in [device.cache / "models" / "needle3.cact", *Path(device.variables["HF_HOME"]).rglob("needle3.cact")]:
        copy.write_bytes(device.server.content[:-100])
    assert device.run(LOAD.format(None))[0] == "needle3\n"
    assert (device.cache / "models" / "needle3.cact").read_bytes() == device.server.content


def test_damaged_weights_fail_the_check_and_are_refused_or_made_again(device):
    device.has("minilm", copied=True)
    (weights,) = device.cache.glob("models/*/quantized.safetensors")
    sound = weights.read_bytes()
    weights.write_bytes(sound[: 5 << 20] + bytes(1 << 20) + sound[6 << 20 :])
    device.variables["HF_HUB_OFFLINE"] = "1"
    output, errors = device.run(f"{CLI.format(['check'])}\n{CLI.format(['fetch', 'minilm'])}")
    assert "(FAILED)" in output and output.endswith("exit 1\nexit 2\n")
    assert "damaged or outdated, and could not be made again" in errors
    device.variables["HF_HUB_CACHE"] = str(downloads.fetch_checkpoint("minilm").parents[2])
    assert device.run(f"{CLI.format(['fetch', 'minilm'])}\n{CLI.format(['check'])}")[0].count("exit 0") == 2


@pytest.mark.parametrize("variable", ["NEEDLE_CACHE", "HF_HOME"])
def test_a_folder_that_cannot_be_written_names_its_variable(device, tmp_path, variable):
    (tmp_path / "file").touch()
    device.variables[variable] = str(tmp_path / "file" / "folder")
    assert variable in device.run(DEFAULT)[1].splitlines()[-1]


def test_a_failing_hub_is_not_a_refusal(device):
    device.has("smollm2-tools")
    device.server.status = 500
    output, errors = device.run(f"import time; time.sleep = lambda _: None\n{LOAD.format(None)}")
    assert output == ""
    assert "Could not download Cactus-Compute/needle3" in errors


@pytest.mark.parametrize(("status", "expected"), [(200, "needle3"), (403, "smollm2-tools")])
def test_a_fetched_device_works_with_no_network(device, status, expected):
    isolate = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolate, "true"], capture_output=True).returncode:
        pytest.skip("This machine cannot make a network namespace.")
    device.has("smollm2-tools", "minilm")
    device.server.status = status
    assert expected in device.run(CLI.format(["fetch"]))[0]
    code = """
import sys
from needle_adapters import Embedder, Needle
print(Needle([{"name": "ring"}])("ring the bell", max_tokens=20).model, Embedder().embed(["bell"]).shape)
print(sorted({"torch", "numba", "huggingface_hub", "transformers"} & set(sys.modules)))
"""
    assert device.run(code, prefix=isolate)[0] == f"{expected} (1, 384)\n[]\n"


def test_a_full_disk_leaves_nothing_that_is_later_trusted(device):
    resource = pytest.importorskip("resource")
    folder = str(downloads.fetch_checkpoint("minilm"))
    code = f"from needle_adapters import Embedder; print(Embedder({folder!r}).dimension)"
    errors = device.run(code, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20)))[1]
    assert "ModelError: Could not write" in errors
    assert [process.communicate()[0] for process in [device.start(code) for _ in range(2)]] == ["384\n"] * 2
