"""Limits, read from folders laid out as Linux lays out its control groups."""

import math
import os

import pytest

from fasttree import _cgroups
from fasttree._data.limits import check_room_for_codes
from fasttree._threads import count_threads

UNLIMITED = "9223372036854771712"


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """Takes the lines of `cgroup`, mounts as (root, folder, type, options), and the files under them."""

    def lay_out(groups, mounts, files):
        top = tmp_path / "control groups"
        point = top.as_posix().replace(" ", r"\040")
        lines = [
            f"36 27 0:32 {root} {point}/{folder} rw shared:9 - {kind} cgroup {options}\n"
            for root, folder, kind, options in mounts
        ]
        (tmp_path / "mountinfo").write_text("".join(["22 1 8:1 / / rw - ext4 /dev/sda1 rw\n", *lines]))
        (tmp_path / "cgroup").write_text(groups)
        for name, content in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(f"{content}\n")
        _cgroups.read_cpu_quota.cache_clear()
        return _cgroups.read_cpu_quota(), _cgroups.read_memory_limit()

    monkeypatch.setattr(_cgroups, "PROCESS", tmp_path)
    yield lay_out
    _cgroups.read_cpu_quota.cache_clear()


SECOND = [("/", "v2", "cgroup2", "rw")]


def test_the_tightest_of_a_group_and_those_above_it(confine):
    files = {
        "v2/jobs/cpu.max": "250000 100000",
        "v2/jobs/memory.max": 9000,
        "v2/jobs/a:b/cpu.max": "max 100000",
        "v2/jobs/a:b/memory.max": 5000,
        "v2/jobs/a:b/step/cpu.max": "200000 50000",
        "v2/jobs/a:b/step/memory.max": "max",
        "v2/jobs/other/cpu.max": "1000 100000",
        "v2/jobs/other/memory.max": 1,
        "memory.max": 1,
    }
    assert confine("0::/jobs/a:b/step\n", SECOND, files) == (2.5, 5000)


@pytest.mark.parametrize(("root", "within"), [("/", "docker/x/"), ("/docker/x", "")])
def test_the_first_version_on_a_host_and_in_a_container(confine, root, within):
    mounts = [
        (root, "cpuset", "cgroup", "rw,cpuset"),
        (root, "cpu,cpuacct", "cgroup", "rw,cpu,cpuacct"),
        (root, "memory", "cgroup", "rw,memory"),
        *SECOND,
    ]
    files = {
        f"cpu,cpuacct/{within}cpu.cfs_quota_us": 150000,
        f"cpu,cpuacct/{within}cpu.cfs_period_us": 100000,
        f"cpu,cpuacct/{within}job/cpu.cfs_quota_us": -1,
        f"cpu,cpuacct/{within}job/cpu.cfs_period_us": 100000,
        f"memory/{within}memory.limit_in_bytes": UNLIMITED,
        f"memory/{within}job/memory.limit_in_bytes": 7000,
    }
    groups = "4:memory:/docker/x/job\n3:cpu,cpuacct:/docker/x/job\n2:cpuset:/\n0::/\n"
    assert confine(groups, mounts, files) == (1.5, 7000)


@pytest.mark.parametrize("groups", ["", "nonsense\n", "0::/absent\n", "0::/../outside\n"])
def test_no_limit_where_none_can_be_read(confine, groups):
    files = {"v2/cpu.max": "", "v2/memory.max": "lots", "outside/memory.max": 1}
    assert confine(groups, SECOND, files) == (math.inf, math.inf)


def test_a_system_without_groups(confine, tmp_path):
    assert (_cgroups.read_cpu_quota.__wrapped__(), _cgroups.read_memory_limit()) == (math.inf, math.inf)


@pytest.mark.parametrize(
    ("quota", "n_cores"), [(200000, 2), (250000, 3), (5000, 1), (10**8, 64), ("max", 64)]
)
def test_threads_follow_the_quota(confine, monkeypatch, quota, n_cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    confine("0::/\n", SECOND, {"v2/cpu.max": f"{quota} 100000"})
    assert [count_threads(n_jobs, 10**9) for n_jobs in (None, -1, 5)] == [n_cores, n_cores, 5]


def test_a_fit_is_refused_by_a_limit_above_its_own_group(confine):
    confine("0::/job/step\n", SECOND, {"v2/job/memory.max": 10**8, "v2/job/step/memory.max": "max"})
    check_room_for_codes(10_000, 4_000)
    with pytest.raises(MemoryError, match=r"0\.2 GB"):
        check_room_for_codes(10_000, 10_000)
