"""Downloads, the default model and offline use, each in a new process against a hub on the loopback."""

import hashlib
import os
import resource
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from needle_core.engine.files import cache_folder
from needle_core.engine.hub import downloads
from needle_core.engine.hub.store import locate
from needle_core.engine.native import library

PIN = "from needle_core.engine.hub.downloads import PINS; PINS['needle3'] = PINS['needle3']._replace(sha256={!r})\n"
LOAD = "from needle_core.models.loading import load_model; print(load_model({!r}).name)"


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

    def log_message(self, *_):
        pass


class Device:
    """A cache that holds only the kernels, and a hub that serves a random archive as Needle 3."""

    def __init__(self, folder, server):
        self.cache, self.server = folder / "cache", server
        library.address("lead")
        shutil.copytree(cache_folder() / "kernels", self.cache / "kernels")
        self.digest = hashlib.sha256(server.content).hexdigest()
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "NEEDLE_MODEL"))}
        self.variables = inherited | {
            "NEEDLE_CACHE": str(self.cache),
            "HF_HOME": str(folder / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        }

    def has(self, *names):
        (self.cache / "models").mkdir()
        for path in (locate(name).path for name in names):
            (self.cache / "models" / path.name).symlink_to(path)

    def start(self, code, prefix=(), **options):
        command = [*prefix, sys.executable, "-c", PIN.format(self.digest) + code]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=self.variables, **pipes, **options)

    def run(self, code, **options):
        return self.start(code, **options).communicate(timeout=120)


@pytest.fixture
def device(tmp_path, needle3_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.content, server.requests = 200, needle3_path.read_bytes(), []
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
    assert "ModelError" in (errors := device.run(LOAD.format(None))[1])
    assert "SHA-256" in errors
    assert not (device.cache / "models" / "needle3.cact").exists()


@pytest.mark.parametrize("status", [401, 403, 404])
def test_only_the_default_falls_back_when_the_hub_refuses(device, status):
    device.has("smollm2-tools")
    device.server.status = status
    output, errors = device.run(f"{LOAD.format(None)}\n{LOAD.format(None)}\n{LOAD.format('needle3')}")
    assert output == "smollm2-tools\n" * 2
    assert errors.count(f"(HTTP {status}). Using smollm2-tools") == 1
    assert "ModelUnavailableError" in errors


def test_offline_mode_falls_back_without_asking(device):
    device.has("smollm2-tools")
    device.variables["HF_HUB_OFFLINE"] = "1"
    output, errors = device.run(LOAD.format(None))
    assert (output, device.server.requests) == ("smollm2-tools\n", [])
    assert "offline mode" in errors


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
    assert expected in device.run("from needle_adapters.cli import main; main(['fetch'])")[0]
    code = """
import sys
from needle_adapters import Embedder, Needle
print(Needle([{"name": "ring"}])("ring the bell", max_tokens=20).model, Embedder().embed(["bell"]).shape)
print(sorted({"torch", "numba", "huggingface_hub", "transformers"} & set(sys.modules)))
"""
    assert device.run(code, prefix=isolate)[0] == f"{expected} (1, 384)\n[]\n"


def test_a_full_disk_leaves_nothing_that_is_later_trusted(device):
    folder = str(downloads.fetch_checkpoint("minilm"))
    code = f"from needle_adapters import Embedder; print(Embedder({folder!r}).dimension)"
    errors = device.run(code, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20)))[1]
    assert "ModelError: Could not write" in errors
    assert [process.communicate()[0] for process in [device.start(code) for _ in range(2)]] == ["384\n"] * 2
