"""Run the examples of docs/command-line.md, and hold its flags against the parser's."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from fasttree._cli.flags import build_parser
from fasttree._cli.problem import EXAMPLE_FILE

MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


def test_the_commands_and_the_python_do_the_same_job(succeed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE_FILE, tmp_path)
    for example in "".join(blocks("console")).split("$ fasttree ")[1:]:
        command, _, expected = example.partition("\n")
        printed = succeed(*shlex.split(command)).out
        assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), printed

    (script,) = blocks("python")
    names = {}
    exec(script, names)
    assert len(list(filter(None, script.splitlines()))) == 5
    assert "flipper_length_mm <= 206.5 (it is 181)" in capsys.readouterr().out
    for format in ("rules", "sql", "svg"):
        assert Path(f"tree.{format}").read_text("utf-8").strip() == names[format].strip()


@pytest.mark.parametrize("command", build_parser()[1])
def test_every_flag_is_in_the_manual(succeed, command):
    flags = set(re.findall(r"--[a-z-]+\b(?!-)", succeed(command, "--help").out)) - {"--help"}
    assert flags
    assert not [flag for flag in flags if flag not in MANUAL]
