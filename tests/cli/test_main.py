import os
import signal
import subprocess
import sys

import pytest

import fasttree
from fasttree._cli.commands import train
from fasttree._cli.problem import EXAMPLE_FILE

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


@pytest.mark.skipif(os.name != "posix", reason="a shell's redirection")
def test_notes_stay_out_of_the_result_when_standard_error_is_closed():
    command = ["sh", "-c", '"$@" 2>&-', "sh", *COMMAND, "rank", "--example"]
    assert subprocess.check_output(command, text=True).startswith("Column")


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


def test_every_command_works_after_a_plain_install(write, tmp_path):
    script = """
import sys
extras = ["sklearn", "scipy", "pandas", "pyarrow", "matplotlib", "onnx"]
sys.modules.update(dict.fromkeys(extras))
from fasttree._cli.main import main
for command in sys.argv[1:]:
    assert main(command.split()) == ("onnx" in command), command
"""
    write("@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n" + "1,a\n2,b\n" * 40, "t.arff")
    commands = [
        "train t.arff --target y -o m",
        "predict m t.arff --keep all --probabilities --explain -o t.parquet",
        "evaluate m t.parquet",
        "rank t.parquet --target y",
        "show m -o t.txt t.rules t.sql t.c t.dot t.svg t.html",
        "show m -o t.onnx",
        "train t.arff --target y --algorithm forest --trees 3",
    ]
    process = subprocess.run(
        [sys.executable, "-c", script, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert "pip install" in process.stderr


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_stopped_stream_leaves_no_file(model_of, tmp_path, ending, code):
    model, folder = model_of("x,y\n1.5,a\n2.5,b\n"), tmp_path / "output"
    folder.mkdir()
    command = [*COMMAND, "predict", model, "-", "-o", folder / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"x,note\n")
        while not any(folder.iterdir()):
            process.stdin.write((b"1.5," + b"n" * 95 + b"\n") * 1000)
        process.send_signal(ending)
        notes = process.communicate()[1]
    assert (process.returncode, notes, list(folder.iterdir())) == (code, b"", [])


def test_only_a_terminal_gets_progress_bars(succeed, penguin_model, monkeypatch):
    commands = {"Training": ["train", "--example"], "Predicting": ["predict", penguin_model, EXAMPLE_FILE]}
    plain = {action: succeed(*command) for action, command in commands.items()}
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for action, command in commands.items():
        watched = succeed(*command)
        assert f"\r{action}" in watched.err
        assert "\r" not in plain[action].err
        assert watched.out == plain[action].out
