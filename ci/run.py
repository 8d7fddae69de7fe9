"""Set up `.venv` in the checkout, and run one of the project's jobs in it.

usage: python3 ci/run.py JOB [ARGUMENT ...]

  train     fasttree train; with no arguments, on the bundled example
  test      the tests; arguments go to pytest
  quick     a sample of the tests from every layer, in under a minute; arguments go to pytest
  lint      ruff, cython-lint and mypy
  packages  install an sdist, a wheel and a git URL outside the checkout, and train with each
  newest    lint and test on the newest Python that is found, with fresh libraries; arguments go to pytest
  oldest    tests on the oldest libraries that pyproject.toml allows; arguments go to pytest
  sanitize  tests with bounds checks and sanitizers, on Linux with gcc; --help lists the options
  bench     fasttree beside its peers; --help lists the options

  system-packages  as root on Debian, install the browser, Graphviz, fonts and PostgreSQL that some tests use

FASTTREE_VENV names another folder for the environment.
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / os.environ.get("FASTTREE_VENV", ".venv")
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
OLDEST_PYTHON = (3, 11)
PIP_INSTALL = ("pip", "install", "--quiet", "--disable-pip-version-check")


def kernel_sources(*suffixes: str) -> list[Path]:
    return sorted(path for path in (ROOT / "fasttree").rglob("*") if path.suffix in suffixes)


def run(program: str, *arguments: str | Path, cwd: Path | None = ROOT) -> None:
    """Run one of the environment's programs, with the others on its path, and stop if it fails."""
    variables = {**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"}
    if status := subprocess.run([PROGRAMS / program, *arguments], cwd=cwd, env=variables).returncode:
        sys.exit(status)


def install(extra: str = "") -> None:
    """Build the package in place and add an extra's dependencies, unless that is done and still current."""
    inputs = [ROOT / "pyproject.toml", ROOT / "setup.py", *kernel_sources(".pyx", ".pxd", ".pxi", ".h")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    stamp = ENVIRONMENT / "installed.txt"
    done = stamp.read_text().split() if stamp.exists() and kernel_sources(".so", ".pyd") else []
    if digest not in done:
        print(f"Installing into {ENVIRONMENT} and compiling; this takes a minute or two.", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        if not any(PROGRAMS.glob("pip*")):
            venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        run(*PIP_INSTALL, "--editable", ".")
        done = [digest]
        stamp.write_text(digest)
    if extra and extra not in done:
        import tomllib  # Not at the top, so that an older Python gets as far as the message about it.

        # By name, because asking pip for ".[extra]" would compile everything again.
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        print(f"Installing what the {extra} job needs.", file=sys.stderr)
        run(*PIP_INSTALL, *project["dependencies"], *project["optional-dependencies"][extra])
        stamp.write_text(" ".join([*done, extra]))


def main(job: str = "", *arguments: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("fasttree needs Python 3.11 or later.")
    if job == "train":
        install()
        run("fasttree", "train", *(arguments or ["--example"]), cwd=None)
    elif job == "test":
        install("test")
        run("python", "ci/postgres.py", "pytest", *arguments)
    elif job == "quick":
        install("test")
        run("pytest", "--quick", *arguments)
    elif job == "system-packages":
        sys.exit(subprocess.run([sys.executable, ROOT / "ci/system_packages.py"]).returncode)
    elif job == "lint":
        install("lint")
        run("ruff", "check")
        run("ruff", "format", "--check")
        run("cython-lint", *kernel_sources(".pyx", ".pxd", ".pxi"))
        run("mypy")
    elif job == "packages":
        install("lint")
        run("python", "ci/packages.py")
    elif job == "newest":
        sys.exit(subprocess.run([sys.executable, ROOT / "ci/newest.py", *arguments]).returncode)
    elif job == "oldest":
        install()
        run("python", "ci/oldest.py", *arguments)
    elif job == "sanitize":
        install("test")
        run("python", "ci/sanitize.py", *arguments)
    elif job == "bench":
        install("bench")
        run("python", ROOT / "benchmarks/compare.py", *arguments, cwd=None)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
