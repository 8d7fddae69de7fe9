from dataclasses import dataclass

import polars as pl
import pytest

from fasttree._cli import metrics
from fasttree._cli.main import main
from fasttree._cli.problem import EXAMPLE_FILE
from fasttree._cli.reading import arff, csv, parquet


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def fasttree_command(capsys):
    def run(*arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write_file


@pytest.fixture
def succeed(fasttree_command):
    def run(*arguments):
        outcome = fasttree_command(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome

    return run


@pytest.fixture
def fail(fasttree_command):
    """Gives the message of a command that must be refused."""

    def run(*arguments, code=1):
        outcome = fasttree_command(*arguments)
        assert outcome.code == code, outcome.err
        return outcome.err.splitlines()[-1]

    return run


@pytest.fixture
def model_of(succeed, write, tmp_path):
    """Trains a full tree on a file, or on text, whose last column is the target."""

    def train(table, *flags):
        path = write(table, "training.csv") if isinstance(table, str) else table
        model = tmp_path / "model.ftree"
        succeed("train", path, "--target", -1, "--max-depth", "none", "--test-size", 0, "-o", model, *flags)
        return model

    return train


@pytest.fixture
def penguin_model(succeed, tmp_path):
    succeed("train", "--example", "--max-depth", 3, "--output", tmp_path / "penguins.ftree")
    return tmp_path / "penguins.ftree"


@pytest.fixture(scope="session")
def penguins():
    return pl.read_csv(EXAMPLE_FILE, null_values="NA")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 500)
    monkeypatch.setattr(arff, "BLOCK_CELLS", 8)
    monkeypatch.setattr(metrics, "BLOCK_CELLS", 40)
