"""A table that stays on disk must give what it gives in memory, note for note."""

import json
import tempfile
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import fasttree
from fasttree._cli import fitting
from fasttree._cli.reading import csv as csv_reader
from fasttree._cli.reading import parquet, table
from fasttree._data import dataset

N_ROWS = 600


@pytest.fixture(scope="module")
def mixed():
    random = np.random.default_rng(0)
    size, town = random.normal(size=N_ROWS), random.choice(["Oslo", "Rome", "Lima"], N_ROWS)
    amount = size + (town == "Oslo") + random.normal(size=N_ROWS) / 2
    return pl.DataFrame(
        {
            "id": range(N_ROWS),
            "name": [f"n{row}" for row in range(N_ROWS)],
            "size": pl.Series(size.round(4)).scatter([3, 400], None),
            "town": pl.Series(town).scatter([0, 599], ["OSLO", "Quito"]),
            "code": pl.Series(random.choice(["10", "20"], N_ROWS)).scatter(590, "07"),
            "day": [date(2024, 1, 1) + timedelta(int(n)) for n in random.integers(12, size=N_ROWS)],
            "paid": random.random(N_ROWS) < 0.5,
            "amount": amount.round(4),
            "label": pl.Series(np.where(amount > 0.5, "yes", "no")).scatter([7, 555], None),
        }
    )


@pytest.fixture
def write_folder(tmp_path):
    def write_parts(*parts):
        folder = tmp_path / "parts"
        folder.mkdir()
        (folder / "_SUCCESS").touch()
        for number, part in enumerate(parts, 8):  # In the order of text, part-10 would come first.
            part.write_parquet(folder / f"part-{number}.parquet")
        return folder

    return write_parts


@pytest.fixture
def both_ways(fasttree_command, monkeypatch, tmp_path):
    """Runs a command in memory and on disk, and gives the outcome that they must share."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(csv_reader, "BLOCK_CHARACTERS", 4000)

    def run(*arguments):
        held, sizes, read = fasttree_command(*arguments), [], parquet.DiskTable._read

        def measure(self, names, start, stop):
            rows = read(self, names, start, stop)
            sizes.append(rows.height * rows.width)
            return rows

        with monkeypatch.context() as patch:
            patch.setattr(table, "MAX_HELD_CELLS", 100)
            patch.setattr(parquet, "BATCH_CELLS", 1500)
            patch.setattr(parquet.DiskTable, "_read", measure)
            assert fasttree_command(*arguments) == held
        assert 0 < max(sizes) <= 1500
        assert not any(scratch.iterdir())
        return held

    return run


@pytest.mark.parametrize(
    "flags",
    [
        "--target label --drop amount",
        "--target label --drop amount --max-depth 4 --max-bins 8 --class-weight balanced",
        "--target label --drop amount --algorithm c45 --categorical day --numeric code --missing Lima",
        "--target label --drop amount --algorithm forest --trees 3 --json",
        "--target amount --drop label --max-depth 3 --test-size 0.002",
        "--target amount --drop label --max-depth 3 --criterion absolute_error",
    ],
)
@pytest.mark.parametrize("is_text", [True, False])
def test_training(both_ways, mixed, write, write_folder, flags, is_text):
    path = write(mixed.write_csv()) if is_text else write_folder(mixed[:250], mixed[:0], mixed[250:])
    outcome = both_ways("train", path, *flags.split(), "--show-depth", "all")
    assert outcome.code == 0, outcome.err
    assert "Read 600 rows" in outcome.err
    assert "Left out column 'id'" in outcome.err


def test_pruning_by_validation_and_ranking(both_ways, mixed, write_folder, monkeypatch):
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", 100)
    folder = write_folder(mixed[:100], mixed[100:])
    assert "by 96 validation rows" in both_ways("train", folder, "--target", "label").err
    assert both_ways("rank", folder, "--target", "label").out.splitlines()[1].startswith("amount")


@pytest.mark.parametrize("flags", ["", "--max-depth 3", "--algorithm forest --trees 2"])
def test_only_a_table_on_disk_gets_bins_unasked(succeed, mixed, write_folder, monkeypatch, tmp_path, flags):
    monkeypatch.setattr(dataset, "AUTO_EXACT_ROWS", 100)
    monkeypatch.setattr(fitting, "MIN_ROWS_FOR_ONE_VALIDATION", 100)
    command = "train", write_folder(mixed), "--target", "label", *flags.split(), "-o", tmp_path / "m"
    assert "bins" not in succeed(*command).err
    model = fasttree.load(tmp_path / "m")
    assert (model.max_bins, model.max_bins_) == ("auto", None)
    monkeypatch.setattr(table, "MAX_HELD_CELLS", 100)
    assert "at most 255 bins" in succeed(*command).err
    assert fasttree.load(tmp_path / "m").max_bins_ == 255


def test_the_saved_model_is_that_of_python_on_all_rows(both_ways, mixed, write_folder, tmp_path):
    rows = mixed.drop("name", "amount").drop_nulls("label")
    folder = write_folder(rows[:100], rows[100:])
    both_ways("train", folder, "--target", "label", "--max-depth", 5, "-o", tmp_path / "m")
    features = rows.drop("label")
    expected = fasttree.DecisionTreeClassifier(max_depth=5).fit(features, rows["label"])
    saved = fasttree.load(tmp_path / "m")
    np.testing.assert_array_equal(saved.predict_proba(features), expected.predict_proba(features))


@pytest.mark.parametrize(
    ("usual", "last", "finding"),
    [
        ("1.5,1,a", "oops,1,b", "'x' holds numbers, but row 1002 has 'oops'"),
        ("1.5,1,a", ",,", "Left out 1 empty row"),
        ("1.5,1,a", "2.5,1", "Left out 1 row with no value for 'y'"),
        ("1.5,1,a", "Total,1000,", "Left out row 1002 ('Total')"),
        (
            "01/02/2024,1,a",
            "02/02/2024,1,b",
            "row 2 of column 'x' has '01/02/2024', which can be read in two",
        ),
        ("01/02/2024,,a", "03/02/2024,01/13/2024,b", "x <= 2024-"),
        ('"1,234",,a', '"2,345","0,5",b', "x <= 1.7"),
    ],
)
def test_the_last_row_counts_as_much_as_the_first(both_ways, write, monkeypatch, usual, last, finding):
    monkeypatch.setattr(csv_reader, "BLOCK_CHARACTERS", 1000)
    path = write("x,z,y\n" + f"{usual}\n" * 1000 + last + "\n")
    outcome = both_ways("train", path, "--target", "y", "--max-depth", 1, "--test-size", 0)
    assert finding in outcome.out + outcome.err


def test_predicting_and_evaluating_a_folder(succeed, mixed, write_folder, model_of, tmp_path, small_blocks):
    whole = tmp_path / "whole.parquet"
    mixed.write_parquet(whole)
    folder = write_folder(mixed[:100], mixed[100:300].select(mixed.columns[::-1]), mixed[300:])
    model = model_of(whole)
    for command, *flags in (["predict", "--keep", "all"], ["evaluate"]):
        assert succeed(command, model, folder, *flags) == succeed(command, model, whole, *flags)


def test_folders_that_stand_for_a_column(succeed, mixed, tmp_path):
    mixed.select("size", "town", "amount").write_parquet(tmp_path / "towns", partition_by="town")
    result = json.loads(succeed("train", tmp_path / "towns", "--target", "amount", "--json").out)
    assert (result["n_rows"], result["columns"]) == (N_ROWS, {"size": "numbers", "town": "categories"})
    assert result["importances"]["town"] > 0.05


@pytest.mark.parametrize(
    ("first", "second", "written"),
    [
        (pl.Series([1]), pl.Series([2.5]), ["1.0", "2.5"]),
        (pl.Series([None], dtype=pl.String), pl.Series([2.5]), ["", "2.5"]),
        (pl.Series(["a"], dtype=pl.Enum(["a"])), pl.Series(["b"], dtype=pl.Enum(["b"])), ["a", "b"]),
        (
            pl.Series([date(2024, 1, 1)]),
            pl.Series([datetime(2024, 1, 2, 3)]),
            ["2024-01-01T00:00:00.000000", "2024-01-02T03:00:00.000000"],
        ),
    ],
)
def test_files_may_differ_in_type(succeed, write_folder, model_of, first, second, written):
    folder = write_folder(pl.DataFrame({"x": first, "y": "p"}), pl.DataFrame({"x": second, "y": "q"}))
    lines = succeed("predict", model_of(folder), folder, "--keep", "x").out.splitlines()
    assert lines[1:] == [f"{written[0]},p", f"{written[1]},q"]


def test_files_that_do_not_agree(fail, succeed, write_folder):
    first = pl.DataFrame({"x": 1, "z": 1, "y": ["a", "b"]})
    folder = write_folder(first, first.with_columns(z=pl.lit("oops"), extra=1))
    train = ("train", folder, "--target", "y")
    assert "part-8.parquet' lacks the column 'extra'" in fail(*train, "--drop", "z")
    assert "part-8.parquet' and String in " in fail(*train, "--drop", "extra")
    assert "Read 4 rows" in succeed(*train, "--drop", "z,extra").err
    (folder / "part-9.parquet").write_bytes(b"PAR1 cut short")
    assert "part-9.parquet" in fail(*train)


def test_other_faults_of_folders(fail, write, write_folder, model_of, tmp_path):
    write("x,y\n1,a\n2,b\n")
    assert "No Parquet file was found" in fail("train", tmp_path, "--target", "y")
    folder = write_folder(pl.DataFrame({"x": [1, 2], "y": ["a", "b"]}))
    assert "as a part of" in fail("predict", model_of(folder), folder, "-o", folder / "out.parquet")


def test_a_data_frame_s_index_is_not_learned_from(succeed, write_folder):
    folder = write_folder(pl.DataFrame({"x": [1, 2], "y": ["a", "b"], "__index_level_0__": [0, 1]}))
    outcome = succeed("train", folder, "--target", "y", "--json")
    assert list(json.loads(outcome.out)["columns"]) == ["x"]
    assert "Left out column '__index_level_0__'" in outcome.err
