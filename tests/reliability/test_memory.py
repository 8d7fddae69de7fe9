"""Running out of memory is an ordinary error, and no memory is lost, whether a call succeeds or fails."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree

HERE = Path(__file__).parent

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's allocator")


def run_script(name, *arguments, **variables):
    folders = os.pathsep.join(map(str, [HERE.parent, Path(fasttree.__file__).parents[1]]))
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-m", f"reliability.{name}", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": folders, "OPENBLAS_NUM_THREADS": "1", **variables},
        capture_output=True,
        text=True,
        timeout=900,
    )
    # A kernel that cannot pass an error on prints it and carries on, so nothing may be printed.
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_allocation_fails_in_a_kernel(n_jobs, tmp_path):
    library = tmp_path / "failing_malloc.so"
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", HERE / "failing_malloc.c", "-o", library], check=True)
    places = run_script("starving", "malloc", n_jobs, LD_PRELOAD=f"{library} {os.getenv('LD_PRELOAD', '')}")
    reached = {Path(place).parent.name for place in places if place.startswith("_kernels/")}
    assert reached >= {"bins", "c45", "common", "grow", "predict", "prune", "split"}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_api_reports_it_on_a_thread_that_python_did_not_start(tmp_path):
    library = tmp_path / "foreign_thread.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-pthread", HERE / "foreign_thread.c", "-o", library], check=True
    )
    assert run_script("foreign_thread", library) == ["fasttree ran out of memory."] * 3


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_process_reaches_its_limit(n_jobs):
    # One heap, which keeps no reserve, so that the limit is met where it is set.
    heap = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(1 << 17), "MALLOC_TOP_PAD_": "0"}
    places = run_script("starving", "cap", n_jobs, **heap)
    assert {place.partition("/")[0] for place in places} >= {"_data", "_forest", "_growth", "_kernels"}


def test_a_thousand_fits_leak_nothing():
    # Every object comes from malloc, and a freed block counts as free at once.
    lost = run_script("repeating", PYTHONMALLOC="malloc", GLIBC_TUNABLES="glibc.malloc.tcache_count=0")
    assert lost.keys() == {"planted"}, lost
