"""Run the lint and test jobs on the newest Python of this machine, with the newest release of every library.

usage: python3 ci/newest.py [PYTEST_ARGUMENT ...]

It looks on the PATH and among pyenv's versions, and makes its environment afresh each time.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from run import OLDEST_PYTHON, ROOT

ENVIRONMENT = ROOT / "build" / "newest"
PROBE_SECONDS = 60
# It fails in a Python that cannot build the package, or for which libraries have no wheels yet.
PROBE = """
import ensurepip, os, sys, sysconfig
assert sys.implementation.name == "cpython" and sys.version_info.releaselevel == "final"
assert not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
print(*sys.version_info[:3])
"""


def list_pythons() -> list[Path]:
    folders = [Path(folder) for folder in os.get_exec_path()]
    if pyenv := shutil.which("pyenv"):
        home = subprocess.run([pyenv, "root"], capture_output=True, text=True).stdout.strip()
        folders += sorted(Path(home).glob("versions/*/bin"))
    programs = (path for folder in folders for path in sorted(folder.glob("python3*")))
    return [path for path in programs if re.fullmatch(r"python3(\.\d+)?(\.exe)?", path.name)]


def ask_version(python: Path) -> tuple[int, ...]:
    """Empty if it is of no use, like a pyenv shim for a version that is not selected."""
    try:
        printed = subprocess.check_output(
            [python, "-c", PROBE], stderr=subprocess.DEVNULL, timeout=PROBE_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return ()
    return tuple(map(int, printed.split()))


def choose_python() -> Path:
    versions = {python: ask_version(python) for python in [Path(sys.executable), *list_pythons()]}
    python = max(versions, key=versions.__getitem__)
    name = ".".join(map(str, versions[python]))
    if not name:
        sys.exit("No Python here has both ensurepip and the C headers.")
    print(f"The newest Python here is {name}, at {python}.", file=sys.stderr)
    if versions[python][:2] <= OLDEST_PYTHON:
        print("WARNING: the newest libraries need a later Python, so they are NOT tested.", file=sys.stderr)
    return python


def main(*arguments: str) -> int:
    python, variables = choose_python(), {**os.environ, "FASTTREE_VENV": str(ENVIRONMENT)}
    if ENVIRONMENT.exists():
        shutil.rmtree(ENVIRONMENT)
    for job in (["lint"], ["test", *arguments]):
        if status := subprocess.run([python, ROOT / "ci" / "run.py", *job], env=variables).returncode:
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
