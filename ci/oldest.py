"""Run tests on the oldest release of each library that pyproject.toml allows, with the checkout's kernels.

usage: python ci/oldest.py [PYTEST_ARGUMENT ...]
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / "build" / "oldest"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"


def list_requirements() -> list[str]:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    extras = settings["project"]["optional-dependencies"]
    claimed = [
        *settings["project"]["dependencies"],
        *(requirement for extra in ("plot", "onnx", "dask") for requirement in extras[extra]),
        *settings["dependency-groups"]["oldest"],
    ]
    return [requirement.replace(">=", "==") for requirement in claimed]


def install(requirements: list[str]) -> None:
    stamp, wanted = ENVIRONMENT / "installed.txt", "\n".join([sys.version, *requirements])
    if not (stamp.exists() and stamp.read_text() == wanted):
        venv.create(ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", *requirements], check=True)
        stamp.write_text(wanted)


def main(*arguments: str) -> int:
    install(list_requirements())
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}  # Tests start processes in other folders too.
    return subprocess.run([PYTHON, "-m", "pytest", *arguments], cwd=ROOT, env=variables).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
