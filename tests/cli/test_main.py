import os
import subprocess
import sys

import pytest

import fasttree
from fasttree._cli.commands import train

COMMAND = [sys.executable, "-m", "fasttree"]


def test_version(fasttree_command):
    outcome = fasttree_command("--version")
    assert (outcome.code, outcome.out) == (0, f"fasttree {fasttree.__version__}\n")


def test_help_loads_nothing_heavy():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fasttree", "train", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "fasttree train FILE --target COLUMN" in process.stdout
    assert not any(library in process.stderr for library in ("polars", "numpy", "sklearn"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a command"),
        ("train", "either FILE or --example"),
        ("train a.csv --example", "either FILE or --example"),
        ("train a.csv", "--target"),
        ("train --example --max-depth 0", "at least 1 or 'none', not '0'"),
        ("train --example --max-bins 65536", "from 2 to 65535"),
        ("train --example --test-size 20", "such as 0.25"),
        ("train --example --test-size nan", "such as 0.25"),
        ("train --example --encoding ansii", "not a text encoding"),
        ("train --example --separator ::", "one ASCII character"),
    ],
)
def test_a_wrong_flag_exits_with_2(fasttree_command, arguments, message):
    outcome = fasttree_command(*arguments.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err.splitlines()[-1]


def test_a_wrong_column_exits_with_1(fasttree_command):
    outcome = fasttree_command("train", "--example", "--target", "speceis")
    assert (outcome.code, outcome.out) == (1, "")
    assert outcome.err.endswith("error: --target: there is no column 'speceis'. Did you mean 'species'?\n")


@pytest.mark.parametrize(("ending", "code"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_an_early_end_has_no_traceback(fasttree_command, monkeypatch, ending, code):
    def stop(arguments):
        raise ending

    monkeypatch.setattr(train, "run", stop)
    assert fasttree_command("train", "--example").code == code


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_ends_quietly():
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "wb") as pipe:
        process = subprocess.run(
            [*COMMAND, "train", "--example"], stdout=pipe, stderr=subprocess.PIPE, text=True
        )
    assert process.returncode == 141
    assert "Error" not in process.stderr


def test_only_polars_is_needed_and_any_terminal_will_do(write):
    path = write("色,label\n" + "红,是\n绿,否\n" * 10)
    script = (
        "import sys; sys.modules.update(sklearn=None, scipy=None, pandas=None, pyarrow=None);"
        "from fasttree._cli.main import main; sys.exit(main())"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, "train", path, "--target", "label", "--threads", "1"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert "\\u8272" in process.stdout
    assert "Held-out accuracy: 1.0000 on 4 rows" in process.stdout
