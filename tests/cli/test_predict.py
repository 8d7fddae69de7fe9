import csv
import gzip
import io
import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fasttree
from fasttree._cli.problem import EXAMPLE_FILE
from fasttree._cli.reading.csv import Lines


def rows_of(outcome):
    return list(csv.reader(io.StringIO(outcome.out)))


@pytest.fixture
def predict(succeed, write):
    def run(model, text, *flags):
        return [row[-1] for row in rows_of(succeed("predict", model, write(text), *flags))[1:]]

    return run


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_blocks_add_up_to_the_model_s_answers(
    succeed, penguin_model, penguins, tmp_path, small_blocks, source, name
):
    penguins.write_parquet(tmp_path / "in.parquet")
    file, output = EXAMPLE_FILE if source == "csv" else tmp_path / "in.parquet", tmp_path / name
    outcome = succeed("predict", penguin_model, file, "--keep", "island", "--probabilities", "-o", output)
    model = fasttree.load(penguin_model)
    expected = penguins.select("island").with_columns(
        prediction=pl.Series(model.predict(penguins).tolist()),
        **{
            f"probability_{c}": p
            for c, p in zip(model.classes_, model.predict_proba(penguins).T, strict=True)
        },
    )
    separator = "\t" if "tsv" in name else ","
    assert_frame_equal(
        pl.read_parquet(output) if "parq" in name else pl.read_csv(output, separator=separator), expected
    )
    assert (outcome.out, outcome.err) == ("", f"Wrote 344 rows to {output}.\n")
    assert not list(tmp_path.glob(".*"))


def test_rows_are_written_before_the_file_is_read_to_its_end(
    succeed, penguin_model, small_blocks, monkeypatch, capsys
):
    n_written, read_lines = [0], Lines.read

    def watch(reader):
        n_written.append(n_written[-1] + capsys.readouterr().out.count("\n"))
        return read_lines(reader)

    monkeypatch.setattr(Lines, "read", watch)
    succeed("predict", penguin_model, EXAMPLE_FILE)
    assert n_written[-1] > 280
    assert max(np.diff(n_written)) < 50


def test_codes_stay_the_categories_that_they_were(model_of, predict, succeed, write):
    model = model_of("code,y\n" + "007,bond\n7,seven\nA1,other\nB2,other\nC3,other\n" * 3)
    assert predict(model, "code\n7\n007\n") == ["seven", "bond"]
    assert predict(model, "code\n a1\n") == ["other"]
    notes = succeed("predict", model, write("code\n7\n07\n")).err
    assert "never saw in 1 row, first '07' at row 3" in notes


def test_the_training_file_settles_what_is_ambiguous(model_of, predict):
    model = model_of(
        "day;n;y\n13/01/2024;1,5;jan\n20/02/2024;1,5;feb\n13/01/2024;2.000;big\n20/02/2024;2.000;big\n"
    )
    assert predict(model, "day;n\n01/03/2024;1,234\n03/01/2024;1,234\n03/01/2024;1.234\n") == [
        "feb",
        "jan",
        "big",
    ]
    assert predict(model, "day;n\n01/03/2024;1\n", "--date-order", "mdy") == ["jan"]
    # Another file's own evidence and separator come first.
    assert predict(model, "day,n\n01/03/2024,1.234\n02/25/2024,1.234\n") == ["jan", "feb"]


def test_a_change_of_spelling_between_blocks_is_an_error(model_of, fail, write, small_blocks):
    model = model_of("day,y\n13/01/2024,a\n20/02/2024,b\n")
    message = fail("predict", model, write("day\n" + "01/02/2024\n" * 400 + "01/13/2024\n"))
    assert "row 402 has '01/13/2024'" in message
    assert "--date-order mdy" in message


def test_missing_marks_are_remembered(model_of, predict):
    model = model_of("x,y\n-999,gap\n-5.5,low\n3.5,high\n", "--missing", "-999")
    assert predict(model, "x\n-999\n-998.5\nNA\n") == ["gap", "low", "gap"]
    model = model_of("x,y\nNA,america\nEU,europe\n,none\n", "--missing", "", "--header")
    assert predict(model, "x,id\nNA,1\n,2\n") == ["america", "none"]


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,u\n9,v\n",
        "other;B;A\n0;u;1\n0;v;9\n",
        "Title\n\na,b,y\n1,u,\n\n  \n9,v,\n",
        "1,u\n9,v\n",
        "1,u,x\n9,v,x\n",
        "a,b,\n1,u,\n9,v,\n",
    ],
)
def test_columns_are_found_by_name_or_else_by_position(model_of, predict, text):
    assert predict(model_of("a,b,y\n1,u,low\n2,v,low\n8,u,high\n9,v,high\n"), text) == ["low", "high"]


def test_a_sparse_last_row_is_not_taken_for_a_remark(model_of, predict):
    model = model_of("city,a,b,y\nNew York,1,1,p\nRome,1,1,q\n", "--header", "--drop", "b")
    assert len(predict(model, "city,a,b\nOslo,1,1\nNew York,,\n")) == 2
    assert len(predict(model, "a,city,b\n1,Oslo,1\n-5,,\n")) == 2


def test_a_column_that_was_empty_may_hold_anything(model_of, predict):
    assert predict(model_of("x,note,y\n1,,p\n2,,q\n"), "x,note\n1,5\n2,late\n") == ["p", "q"]


def test_a_model_of_a_file_without_a_header(model_of, predict):
    model = model_of("1,5,low\n2,5,low\n8,5,high\n9,5,high\n", "--drop", 2)
    assert predict(model, "9,5\n1,5\n") == predict(model, "p,q\n9,5\n1,5\n") == ["high", "low"]


def test_a_file_with_no_rows_gives_a_header(model_of, succeed, write, tmp_path):
    model, empty = model_of("a,b,y\n1,u,p\n2,v,q\n"), write("a,b\n")
    flags = ("--keep", "a", "--probabilities", "--explain")
    assert succeed("predict", model, empty, *flags).out == "a,prediction,probability_p,probability_q,reason\n"
    assert json.loads(succeed("predict", model, empty, "--json").out) == []
    succeed("predict", model, empty, "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").shape == (0, 1)


def test_formulas_stay_text_and_numbers_stay_numbers(model_of, succeed, write, tmp_path):
    model = model_of("x,y\n1,=1+1\n2,-\n3,@SUM(A1)\n4,-2\n")
    table = write('x,=note\n1,-3.5\n2,+A1\n3,NA\n4,-1+2\n1,"-1,5e3"\n')
    assert rows_of(succeed("predict", model, table, "--keep", "=note")) == [
        ["'=note", "prediction"],
        ["-3.5", "'=1+1"],
        ["'+A1", "-"],
        ["NA", "'@SUM(A1)"],
        ["'-1+2", "-2"],
        ["-1,5e3", "'=1+1"],
    ]
    succeed("predict", model, table, "--keep", "all", "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").row(0) == ("1", "-3.5", "=1+1")
    assert json.loads(succeed("predict", model, table, "--json").out)[0] == {"prediction": "=1+1"}
    assert rows_of(succeed("predict", model_of("x,y\n1,-0.5\n2,3.5\n"), table))[1] == ["-0.5"]


def test_reasons(model_of, predict, succeed, write, tmp_path):
    text = "x,z,y\n" + "1,0,low\n3,0,high\n" * 20
    assert predict(model_of(text), "x,z\n0.5,0\n", "--explain") == ["x <= 2 (it is 0.5)"]
    (reason,) = predict(model_of(text, "--algorithm", "forest", "--trees", 5), "x,z\n7,0\n", "--explain")
    assert reason.startswith("x is 7 (-0.") and reason.endswith(" towards low)")
    assert "z" not in reason


def test_shap_values_as_reasons(model_of, predict):
    text = "a,b,y\n" + "0,0,0.5\n0,1,2.5\n1,0,10.5\n1,1,20.5\n" * 20
    assert predict(model_of(text), "a,b\n1,0\n", "--shap") == ["a is 1 (+6) | b is 0 (-4)"]


def test_models_from_python(predict, succeed, write, tmp_path):
    path = tmp_path / "python.ftree"
    frame = pd.DataFrame({"grade": pd.Categorical([1, 2, 3, 1]), "ok": [True, True, True, False]})
    fasttree.DecisionTreeClassifier().fit(frame, [10, 20, 30, 40]).save(path)
    assert predict(path, "ok,grade\nTRUE,3\n1,2.0\nfalse,1\n") == ["30", "20", "40"]
    fasttree.DecisionTreeRegressor().fit([[0, 0], [0, 1]], [1.5, 2.5]).save(path)
    assert predict(path, "0,1\n0,0\n", "--no-header") == predict(path, "a,b\n0,1\n0,0\n") == ["2.5", "1.5"]


def test_every_type_of_parquet_column(model_of, succeed, tmp_path):
    random = np.random.default_rng(0)
    days = pl.Series(random.integers(0, 300, 200)).cast(pl.Date)
    table = pl.DataFrame(
        {"day": days, "code": random.integers(3, size=200), "flag": random.random(200) < 0.5}
    )
    table = table.with_columns(
        stamp=pl.col("day").shuffle(1).cast(pl.Datetime("ms", "Asia/Tokyo")),
        wait=pl.col("day").shuffle(2) - date(1970, 1, 1) + timedelta(hours=1),
        word=pl.Series(random.choice(["NA", " a", "a"], 200)),
        y=random.integers(3, size=200),
    )
    table.write_parquet(tmp_path / "in.parquet")
    model = model_of(tmp_path / "in.parquet", "--categorical", "code")
    outcome = succeed("predict", model, tmp_path / "in.parquet", "--keep", "all")
    assert all(row[-1] == row[-2] for row in rows_of(outcome)[1:])
    assert outcome.err == ""


def test_a_failure_in_a_late_block_leaves_the_old_output(model_of, fail, write, tmp_path, small_blocks):
    model, table = model_of("x,y\n1.5,a\n2.5,b\n"), write("x\n" + "1.5\n" * 500 + "oops\n")
    for name in ("out.csv", "out.parquet"):
        output = write("old", name)
        assert "'x' holds numbers, but row 502 has 'oops'" in fail("predict", model, table, "-o", output)
        assert output.read_text() == "old"
    assert not list(tmp_path.glob(".*"))


def test_mistakes(model_of, fail, write, tmp_path):
    model, table = model_of("income,age,y\n1,2,0.5\n2,3,1.5\n"), write("income,age,prediction\n1,2,3\n")
    assert "'income'. Did you mean 'incme'?" in fail("predict", model, write("incme,age\n1,2\n", "typo.csv"))
    assert "Did you mean 'age'?" in fail("predict", model, table, "--keep", "aeg")
    assert "its own column 'prediction'" in fail("predict", model, table, "--keep", "all")
    assert "for a pattern" in fail("predict", model, write("income,age,^a$\n1,2,3\n", "odd.csv"), "--keep", 3)
    assert "amounts, not classes" in fail("predict", model, table, "--probabilities")
    assert "is also an input" in fail("predict", model, table, "-o", table)
    assert "must end in .csv" in fail("predict", model, table, "-o", tmp_path / "out.xlsx")
    assert "table.csv" in fail("predict", table, model)
    assert "cannot read the model" in fail("predict", tmp_path / "absent", table)
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(table.read_bytes())[:-12])
    assert "damaged or incomplete" in fail("predict", model, tmp_path / "cut.csv.gz")


# As the first release wrote it. It must be understood for ever.
FIRST_RECORD = {
    "version": 1,
    "target": "y",
    "columns": ["x", "y"],
    "has_header": True,
    "separator": ";",
    "missing": ["gap"],
    "ways": {"x": "comma"},
}


def test_the_record_of_the_training_file(model_of, predict, fail, write):
    path = model_of("x;y\n1,5;low\n2000;high\ngap;none\n", "--missing", "gap")
    model = fasttree.load(path)
    assert model._file_reading == FIRST_RECORD
    model._file_reading = FIRST_RECORD | {"added later": 1}
    model.save(path)
    assert predict(path, "x;id\n1.900;1\ngap;2\n") == ["high", "none"]
    for change, message in [
        ({"version": 2}, "newer fasttree"),
        ({"ways": {"x": "dot"}}, "damaged"),
        ({"columns": [1]}, "damaged"),
        ({"target": None}, "damaged"),
    ]:
        model._file_reading = FIRST_RECORD | change
        model.save(path)
        assert message in fail("predict", path, write("x\n1\n"))


@pytest.mark.parametrize("mark", ["?", "Unknown"])
@pytest.mark.parametrize("flags", [(), ("--algorithm", "forest")])
def test_numbers_that_parquet_holds_as_text_are_numbers(succeed, model_of, tmp_path, mark, flags):
    numbers = np.random.default_rng(0).uniform(0, 100, 600)
    texts = [mark, " 1e1 ", "+.5", "5.", *map(str, numbers[4:])]
    numbers[:4] = np.nan, 10, 0.5, 5
    table = pl.DataFrame(
        {"id": np.arange(600).astype(str), "x": texts, "y": np.where(numbers > 50, "a", "b")}
    )
    table.write_parquet(path := tmp_path / "table.parquet")
    ranking = succeed("rank", path, "--target", "y", "--json")
    assert [entry["column"] for entry in json.loads(ranking.out)["columns"]] == ["x"]
    assert "x (1 missing)" in ranking.err
    model = model_of(path, *flags)
    assert fasttree.load(model).categories_ == [None]
    predicted = [row[-1] for row in rows_of(succeed("predict", model, path))[1:]]
    assert predicted == fasttree.load(model).predict(table).tolist()
    assert predicted[1:] == table["y"][1:].to_list()


def test_a_stray_word_among_numbers_as_text_is_named(fail, model_of, tmp_path):
    table = pl.DataFrame({"x": ["high", *(str(n / 7) for n in range(99))], "y": ["a", "b"] * 50})
    table.write_parquet(path := tmp_path / "table.parquet")
    message = fail("train", path, "--target", "y")
    assert "'high'" in message
    assert "--categorical x" in message
    assert fasttree.load(model_of(path, "--missing", "high")).categories_ == [None]
    assert len(fasttree.load(model_of(path, "--categorical", "x")).categories_[0]) == 100


@pytest.mark.parametrize("blank", [np.full(4, np.nan), pl.Series([None] * 4, dtype=pl.Date), [None] * 4])
def test_a_column_without_values_in_training_is_ignored(predict, model_of, tmp_path, blank):
    table = pl.DataFrame({"x": [5, 7, 2, 1], "note": blank, "y": list("aabb")})
    table.write_parquet(path := tmp_path / "table.parquet")
    assert predict(model_of(path), "x,note\n6,late\n1,3\n") == ["a", "b"]


def test_numbers_as_text_in_a_table_that_stays_on_disk(model_of, tmp_path, monkeypatch):
    monkeypatch.setattr("fasttree._cli.reading.table.MAX_HELD_CELLS", 10)
    table = pl.DataFrame({"x": ["?", *(str(n / 7) for n in range(99))], "y": ["a"] * 50 + ["b"] * 50})
    table.write_parquet(path := tmp_path / "table.parquet")
    assert fasttree.load(model_of(path)).predict({"x": ["0.25", "12.25"]}).tolist() == ["a", "b"]
