"""A container's CPU quota, from copies of the files that Linux shows."""

import pytest

from gmmspec import default_threads
from gmmspec.jit import threads
from gmmspec.jit.quota import cores_of_quota

VERSION_1 = "5:memory:/other\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/other\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "20000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/app\n", {"pod/app/cpu.max": "800000 100000\n", "pod/cpu.max": "300000 100000\n"}, 3),
        ("0::/pod/app\n", {"other/cpu.max": "100000 100000\n"}, None),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (
            VERSION_1,
            {"cpu/docker/abc/cpu.cfs_quota_us": "-1\n", "cpu/docker/abc/cpu.cfs_period_us": "100000\n"},
            None,
        ),
    ],
)
def test_both_versions_of_control_groups(tmp_path, groups, files, cores):
    contents = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores_of_quota(tmp_path) == cores


def test_a_system_without_control_groups(tmp_path):
    assert cores_of_quota(tmp_path) is None


def test_kernels_keep_to_the_quota(monkeypatch):
    monkeypatch.setattr(threads, "cores_of_quota", lambda: 1)
    assert default_threads() == 1
