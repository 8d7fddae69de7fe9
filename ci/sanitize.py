"""Run the tests that reach the kernels under gcc's sanitizers, on a copy of the checkout. Linux only.

Both builds have Cython's bounds checks, which cover typed memoryviews alone. Most kernels use raw pointers.

The address sanitizer sees a step outside a block from malloc or a NumPy array, a use after free, and a double
free. A `Buffer` is larger than was asked, so it fences off what follows the part in use. It cannot see a step
from one part of a block into the next, such as from a row into its neighbour, nor the use of a freed object
or array that is small enough for Python or NumPy to keep. Leaks are left to tests/reliability, as Python
frees little at exit. Tests on the public tables skip, as the copy has none beside it.

The thread sanitizer takes every handover of the GIL as an ordering, so it sees a race only between kernel
calls that overlap in time. The tests below make many that do. They must not import polars, which
crashes under it.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("fasttree", "tests", "benchmarks", "ci", "docs", "examples")
FILES = ("setup.py", "pyproject.toml", "README.md", "LICENSE")
# Older sanitizers crash at random when the kernel spreads addresses more widely than they expect.
PYTHON = ("setarch", "--addr-no-randomize", sys.executable)


class Build(NamedTuple):
    sanitizers: str
    runtime: str
    faults: dict[str, str]  # For a function in planted.pyx, what its report must say.
    tests: tuple[str, ...]  # Each is the paths for one process.
    left_out: tuple[str, ...] = ()  # Parts of tests' names.


BUILDS = {
    "address": Build(
        "address,undefined,float-cast-overflow",
        "libasan.so",
        {
            "index_past_a_view": "Out of bounds on buffer access",
            "write_past_a_block": "AddressSanitizer: heap-buffer-overflow",
            "write_past_a_buffer": "AddressSanitizer: use-after-poison",
            "overflow_an_integer": "runtime error: signed integer overflow",
        },
        (
            "kernels reliability/test_random_tables.py",
            "growth engine inspection data",
            "estimators reliability/test_memory.py::test_an_allocation_fails_in_a_kernel[2]",
            "forests pruning explanation",
            "storage/test_fuzz.py storage/test_datasets.py storage/test_damage.py storage/test_format.py",
            "cluster/test_cluster_trees.py cluster/test_cluster_forests.py reliability/test_sharing.py",
        ),
        # The first three spend their time in a compiler or in scikit-learn. The last caps the address space.
        ("test_examples", "test_scikit_learn.py", "test_ensembles", "test_running_out_of_memory"),
    ),
    "thread": Build(
        "thread",
        "libtsan.so",
        {"race": "ThreadSanitizer: data race"},
        (
            "reliability/test_sharing.py",
            "engine/test_grow.py engine/test_newton.py::test_no_tree_depends_on_those_before_it_or_beside_it "
            "engine/test_capi_trees.py::test_threads_that_python_did_not_start_grow_and_predict",
        ),
    ),
}


def copy_checkout(folder: Path) -> None:
    """Times are kept, so that a folder used before compiles only what has changed."""
    skipped = shutil.ignore_patterns("*.so", "__pycache__")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=skipped, dirs_exist_ok=True)
    for name in FILES:
        shutil.copy2(ROOT / name, folder)


def compile_kernels(build: Build, source: Path, target: Path) -> None:
    """All builds start from one `source`, and so share Cython's work."""
    copy_checkout(source)
    copy_checkout(target)
    shutil.copy2(ROOT / "ci/planted.pyx", source / "fasttree/_kernels")
    folders = "--build-lib", str(target), "--build-temp", f"build/{target.name}"
    subprocess.run(
        [sys.executable, "setup.py", "--quiet", "build_ext", *folders],
        cwd=source,
        env={**os.environ, "FASTTREE_SANITIZERS": build.sanitizers},
        stdout=subprocess.DEVNULL,
        check=True,
    )


def environment(build: Build, folder: Path) -> dict[str, str]:
    """Any report ends its process with an error."""
    # Python is not instrumented, so the runtime must be loaded first, with the C++ calls that it wraps.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in (build.runtime, "libstdc++.so")
    ]
    return {
        **os.environ,
        "LD_PRELOAD": " ".join(libraries),
        "PYTHONPATH": str(folder),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:verify_asan_link_order=0",
        "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
        "TSAN_OPTIONS": "halt_on_error=1",
        "OPENBLAS_NUM_THREADS": "1",  # The thread sanitizer cannot see how its threads keep order.
    }


def check_planted_faults(build: Build, folder: Path) -> None:
    for fault, report in build.faults.items():
        command = [*PYTHON, "-c", f"from fasttree._kernels.planted import {fault}; {fault}()"]
        done = subprocess.run(
            command, cwd=folder, env=environment(build, folder), capture_output=True, text=True
        )
        if done.returncode == 0 or report not in done.stderr:
            sys.exit(f"The planted fault {fault} was not caught:\n{done.stderr}")
        print(f"{fault}: caught", flush=True)


def run_tests(build: Build, folder: Path, arguments: list[str]) -> None:
    def passes(chosen: list[str]) -> bool:
        # Capturing the file descriptors would lose the report of a process that dies.
        command = [*PYTHON, "-m", "pytest", "--quiet", "--capture=sys", *chosen]
        done = subprocess.run(command, cwd=folder, env=variables, stdout=PIPE, stderr=STDOUT, text=True)
        print(shlex.join(chosen), done.stdout, sep="\n", flush=True)
        return done.returncode == 0

    variables = environment(build, folder)
    wanted = " and ".join(f"not {part}" for part in build.left_out)
    usual = [[*(f"tests/{path}" for path in paths.split()), "-k", wanted] for paths in build.tests]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(passes, [arguments] if arguments else usual))
    if not all(outcomes):
        sys.exit(f"The tests failed under -fsanitize={build.sanitizers}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Run tests under the sanitizers. Other arguments go to pytest, and choose the tests.",
        allow_abbrev=False,
    )
    parser.add_argument("--only", choices=BUILDS, help="one of the two builds")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build here, and reuse what is current")
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        for name in [options.only] if options.only else BUILDS:
            print(f"Compiling with -fsanitize={BUILDS[name].sanitizers}.", flush=True)
            compile_kernels(BUILDS[name], folder / "source", folder / name)
            check_planted_faults(BUILDS[name], folder / name)
            run_tests(BUILDS[name], folder / name, arguments)


if __name__ == "__main__":
    main()
