"""What gets installed, and where: the advice in messages and docs, the extras, and CI's choice of Python."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The name on PyPI is not this project's, so pip would find nothing or a stranger's package.
BY_OUR_NAME = re.compile(
    r"""fasttree\[|\b(?:install|add) +(?:-\S+ +)*[\\'"`]*fasttree(?![\w.]\w)""", re.IGNORECASE
)
needs_sh = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


@pytest.mark.parametrize(
    "advice", ["pip install 'fasttree[onnx]'", "pip install -U fasttree", "uv add fasttree"]
)
def test_the_pattern_finds_such_advice(advice):
    assert BY_OUR_NAME.search(advice)


def test_nothing_asks_for_the_package_by_its_name():
    folders = ("fasttree", "docs", "examples", "benchmarks", "ci")
    paths = [*ROOT.iterdir(), *(path for folder in folders for path in (ROOT / folder).rglob("*"))]
    texts = [path for path in paths if path.suffix in (".py", ".pyx", ".md", ".toml", ".html", ".h")]
    assert ROOT / "pyproject.toml" in texts
    assert [path for path in texts if BY_OUR_NAME.search(path.read_text("utf-8"))] == []


def test_all_is_the_other_extras():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert extras["all"] == extras["plot"] + extras["onnx"] + extras["dask"] + extras["numba"]


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def choose_python(folder):
    """With only the folder's `bin` on the PATH, when started by a Python 3.11."""
    started = write_script(folder / "started", "echo 3 11 7")
    code = f"import newest, sys; sys.executable = {str(started)!r}; print(newest.choose_python())"
    variables = {**os.environ, "PATH": str(folder / "bin")}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, cwd=ROOT / "ci", env=variables, capture_output=True, text=True, check=True)
    return Path(done.stdout.strip()), done.stderr


@needs_sh
def test_ci_takes_the_newest_python_that_works(tmp_path):
    write_script(tmp_path / "bin/python3.9", "echo 3 9 18")
    write_script(tmp_path / "bin/python3.14", "exit 127")
    on_path = write_script(tmp_path / "bin/python3.12", "echo 3 12 1")
    assert choose_python(tmp_path)[0] == on_path
    write_script(tmp_path / "bin/pyenv", f"echo '{tmp_path}'")
    in_pyenv = write_script(tmp_path / "versions/3.13.0/bin/python3", "echo 3 13 0")
    assert choose_python(tmp_path) == (in_pyenv, f"The newest Python here is 3.13.0, at {in_pyenv}.\n")


@needs_sh
def test_ci_says_so_if_it_has_only_the_oldest_python(tmp_path):
    assert "NOT tested" in choose_python(tmp_path)[1]
