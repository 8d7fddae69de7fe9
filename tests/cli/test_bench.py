import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.usefixtures("brief_benchmark")


def test_the_synthetic_table_with_files(fasttree_command, tmp_path):
    flags = ["--rows", 300, "--max-depth", "none", "--max-bins", "none", "--repeats", 2, "--folds", 3]
    outcome = fasttree_command("bench", *flags, "--json", tmp_path / "a.json", "--chart", tmp_path / "a.pdf")
    assert outcome.code == 0
    assert outcome.out.split("\n\n")[1].startswith(
        "Synthetic table of 300 rows, 28 columns and 2 classes; no depth limit, exact search, 1 thread\n"
    )
    saved = json.loads((tmp_path / "a.json").read_text())
    assert len(saved["fits"]["gini"]["seconds"]["repeats"]) == 2
    assert len(saved["quality"]["gini"]["fold_accuracies"]) == 3
    assert f"{saved['quality']['gain_ratio']['accuracy']:.4f}" in outcome.out
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_a_file_is_read_as_train_reads_it(fasttree_command, write):
    path = write("id;size;色;label\n" + "1;1,5;红;a\n2;2,5;绿;b\n3;?;红;\n" * 10)
    outcome = fasttree_command("bench", path, "--target", "LABEL", "--drop", "id", "--repeats", 1, "--json")
    saved = json.loads(outcome.out)
    assert (saved["setup"]["n_rows"], saved["setup"]["n_features"]) == (20, 2)
    assert saved["quality"]["entropy"]["accuracy"] == 1
    assert "Left out 10 rows" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("--target y", 2, "--target needs a FILE"),
        ("--encoding gbk", 2, "--encoding needs a FILE"),
        ("a.csv", 2, "--target"),
        ("--example --rows 10", 2, "--rows is the size of the synthetic table"),
        ("--json a.csv", 2, "ends in .json, not 'a.csv'"),
        ("--folds 1", 2, "at least 2"),
        ("--example --target bill_length_mm", 1, "'bill_length_mm' holds amounts"),
        ("--rows 9", 1, "5 folds need at least 10"),
        ("one.csv --target y", 1, "only one class"),
        ("--json absent/a.json", 1, "--json: cannot write absent"),
        ("--chart a.bmp", 1, "--chart: A chart's name must end in .png"),
        ("--chart a.png", 1, "pip install matplotlib"),
    ],
)
def test_a_mistake_is_named_before_any_timing(fasttree_command, write, monkeypatch, arguments, code, message):
    monkeypatch.chdir(write("x,y\n" + "1,a\n2,a\n" * 10, "one.csv").parent)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    outcome = fasttree_command("bench", *arguments.split())
    assert (outcome.code, outcome.out) == (code, "")
    assert message in outcome.err.splitlines()[-1]
    assert "Timing" not in outcome.err


def test_a_plain_install_will_do():
    script = (
        "import sys;"
        "sys.modules.update(sklearn=None, scipy=None, pandas=None, pyarrow=None, matplotlib=None);"
        "from fasttree._benchmark import fits, scoring;"
        "scoring.CLASS_COUNTS = [2]; fits.SAMPLED_SECONDS = 0.01;"
        "from fasttree._cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "bench", "--example", "--repeats", "1"]
    assert "\nTable of 344 rows" in subprocess.check_output(command, text=True)
