import csv
import io
import json
import zipfile
from datetime import datetime
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from table_files import read_table

import fasttree
from fasttree._cli.messages import UserError
from fasttree._cli.problem import EXAMPLE_FILE
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.source import CODECS, open_source

ARFF = """\
% A comment
@RELATION 'a table'
@attribute 'the size' REAL
@attribute\tn integer [0,9]
@attribute day date "yyyy-MM-dd HH:mm"
@attribute class {z, 'a b', 007} % Not in order
@data
1.5,2,"2024-01-31 14:30",'a b'
?,3,?,007
% Another
-1,4,?,z
"""


def read(path):
    return read_table(Path(path), Roles("-1"), TextOptions()).table


def test_arff(write, small_blocks):
    table = read(write(ARFF, "table.arff"))
    assert table.columns == ["the size", "n", "day", "class"]
    assert table.rows() == [
        (1.5, 2, datetime(2024, 1, 31, 14, 30), "a b"),
        (None, 3, None, "007"),
        (-1, 4, None, "z"),
    ]
    assert table["class"].dtype.categories.to_list() == ["z", "a b", "007"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("big,1,?,z", "line 12 has a word in a numeric"),
        ("1,1,?,y", "line 12 .* not declare"),
        ("1,1", "line 12 does not have"),
    ],
)
def test_broken_arff(write, row, message):
    with pytest.raises(UserError, match=message):
        read(write(ARFF + row, "table.arff"))


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_text(tmp_path, suffix):
    path = tmp_path / f"penguins.csv{suffix}"
    with import_module(CODECS[suffix]).open(path, "wb") as file:
        file.write(EXAMPLE_FILE.read_bytes())
    assert_frame_equal(read(path), read(EXAMPLE_FILE))
    for damaged in (path.read_bytes()[:-30], b"not compressed at all"):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match=path.name):
            read(path)


def test_a_zip_file_with_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(EXAMPLE_FILE, "data/penguins.csv")
    assert_frame_equal(read(tmp_path / "a.zip"), read(EXAMPLE_FILE))
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("more.csv", "")
    with pytest.raises(UserError, match="holds 2 files"):
        read(tmp_path / "a.zip")


def test_small_blocks_give_the_same_table(request):
    whole = read(EXAMPLE_FILE)
    request.getfixturevalue("small_blocks")
    assert_frame_equal(read(EXAMPLE_FILE), whole)


CELLS = st.text('ab1,"\n', min_size=1, max_size=30).map("x{}y".format)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CELLS, CELLS), min_size=30, max_size=60))
def test_quoted_line_breaks_survive_the_ends_of_blocks(write, small_blocks, rows):
    text = io.StringIO()
    csv.writer(text).writerows([("p", "q"), *rows])
    with open_source(write(text.getvalue()), TextOptions(separator=",", header=True, skip_rows=0)) as source:
        assert pl.concat(source.blocks("", (), (), [""])).rows() == rows


WILD_FLAGS = {
    "adult.data": ("-1", "--threads", 1),
    "penguins.csv": ("species",),
    "titanic_train.csv": ("Survived",),
    "watermelon2.csv": ("好瓜", "--encoding", "gbk"),
    "西瓜数据集3.0.csv": ("好瓜", "--encoding", "gbk"),
}


@pytest.mark.parametrize("folder", ["wild", "small"])
def test_every_public_file_trains_and_is_predicted_as_by_the_model(succeed, shared_data, tmp_path, folder):
    paths = sorted((shared_data / folder).iterdir())
    assert paths
    for path in paths:
        target, *flags = WILD_FLAGS.get(path.name, ("-1",))
        succeed("train", path, "--target", target, "--test-size", 0, "-o", tmp_path / "m", *flags)
        options = TextOptions(encoding="gbk" if "gbk" in flags else "utf-8")
        table, roles, _ = read_table(path, Roles(target), options)
        model, truth = fasttree.load(tmp_path / "m"), table[roles.target]

        rows = json.loads(succeed("predict", tmp_path / "m", path, "--json", *flags).out)
        assert [row["prediction"] for row in rows] == model.predict(table).tolist(), path
        result = json.loads(succeed("evaluate", tmp_path / "m", path, "--json", *flags).out)
        assert result.get("accuracy", result.get("r2")) == pytest.approx(model.score(table, truth)), path
