import pytest

from needle_core.engine.native import cores
from needle_core.engine.native.team import thread_count


def version_1(folder, quota):
    return {f"cpu/{folder}cpu.cfs_quota_us": f"{quota}\n", f"cpu/{folder}cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, [1.5]),
        ("0::/\n", {"cpu.max": "max 100000\n"}, []),
        ("0::/pods/web\n", {"pods/web/cpu.max": "max 100000\n", "pods/cpu.max": "100000 50000\n"}, [2]),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/3f1c\n0::/\n", version_1("", 50000), [0.5]),
        ("2:cpu:/job\n", version_1("job/", 300000) | version_1("", -1), [3]),
        (None, {}, []),
    ],
    ids=["v2", "v2 unlimited", "v2 parent", "v1 container", "v1 host", "not Linux"],
)
def test_quotas_are_read(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quotas(tmp_path) == expected


@pytest.mark.parametrize(("quotas", "threads"), [([], 4), ([0.5], 1), ([16, 2.5], 2)])
def test_the_default_thread_count_fits_the_quota(monkeypatch, quotas, threads):
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", lambda _: quotas)
    assert thread_count(None) == threads
