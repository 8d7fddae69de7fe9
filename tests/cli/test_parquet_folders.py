"""Parquet tables as other programs write them, read by `Dataset.from_parquet` and by the commands."""

import os
import sys
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fasttree
from fasttree import Dataset
from fasttree._cli.reading.parquet import ParquetFiles, scan_folder
from fasttree._data.out_of_core.parquet import WIDENS_INT96, scan_parts
from fasttree._data.out_of_core.parquet_files import list_parts

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links")


def put(path, options=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns or {"x": [1, 2], "y": ["a", "b"]}), path, **options or {})
    return path


def read(folder):
    files = ParquetFiles(scan_folder(folder))
    return files.read(files.names, 0, files.n_rows)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table"


@pytest.fixture
def learns(succeed, model_of):
    """Both ways in give a tree that tells `y` from the rows as they were meant."""

    def check(folder, rows, y):
        from_python = fasttree.DecisionTreeClassifier().fit(Dataset.from_parquet(folder, "y"))
        path = model_of(folder, "--target", "y")
        for model in (from_python, fasttree.load(path)):
            assert model.predict(rows).tolist() == y
        assert succeed("predict", path, folder).out.split()[1:] == y

    return check


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/00000000000000000001.json", "Delta Lake"),
        ("metadata/00001-5c2e.metadata.json", "Iceberg"),
        ("metadata/v2.gz.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_tables_with_a_log_are_refused_by_name(table, fail, log, name):
    live = put(table / "data" / "day=1" / "live.parquet")
    (table / log).parent.mkdir()
    (table / log).write_text("{}")
    for folder in (table, table.parent, live.parent):
        assert name in fail("train", folder, "--target", "y")
    for paths in (table, table.parent, live.parent, table / "**" / "*.parquet"):
        with pytest.raises(ValueError, match=name):
            Dataset.from_parquet(paths, "y")
    assert Dataset.from_parquet([live], "y").shape == (2, 1)


@pytest.mark.parametrize("above", ["seed=1", "day=9", "other=1"])
def test_folders_above_the_table_play_no_part(tmp_path, learns, above):
    table = tmp_path / above / "table"
    for day in (1, 2):
        put(table / f"day={day}" / "0.parquet", seed=[5, 6], y=["a", f"b{day}"])
    rows = pl.DataFrame({"seed": [5, 6, 5, 6], "day": [1, 1, 2, 2]})
    assert read(table).drop("y").equals(rows)
    learns(table, rows, ["a", "b1", "a", "b2"])
    for pattern in ("*", "*/*.parquet", "**"):
        dataset = Dataset.from_parquet(table / pattern, "y")
        assert (dataset.shape, dataset.feature_names) == ((4, 2), ("seed", "day"))


def test_parts_may_have_any_name(table):
    names = ["000000_0", "a.parquet", "b.parquet.gzip", "deep/c.data", "part-00000-1.c000"]
    for number, name in enumerate([*names, "_temporary/0.parquet", ".a.parquet.crc", "_metadata"]):
        put(table / name, x=[number], y=["a"])
    (table / "_SUCCESS").touch()
    assert read(table)["x"].to_list() == sorted(pq.read_table(table)["x"].to_pylist()) == [0, 1, 2, 3, 4]
    (table / "README.md").write_text("Notes")
    for paths in (table, table / "*", table / "**" / "*"):
        assert Dataset.from_parquet(paths, "y").shape == (5, 1)
    assert Dataset.from_parquet(table / "_temp*" / "*", "y").shape == (1, 1)
    for name in ("z.parquet.gzip", "part-00001-1.c000"):
        (table / name).touch()
        with pytest.raises(ValueError, match=name):
            Dataset.from_parquet(table, "y")
        (table / name).unlink()


@posix_only
def test_linked_folders_are_read_once(table, tmp_path, fail):
    put(table / "day=1" / "0.parquet")
    (table / "day=2").symlink_to(put(tmp_path / "elsewhere" / "0.parquet").parent)
    for name, target in [("latest", table / "day=1"), ("day=1/loop", table), ("up", tmp_path)]:
        (table / name).symlink_to(target)
    assert read(table)["day"].to_list() == [1, 1, 2, 2]
    (table / "gone.parquet").symlink_to(tmp_path / "absent")
    assert "gone.parquet" in fail("train", table, "--target", "y")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.array([1]), pa.array([1.5])),
        (pa.array([1], pa.int32()), pa.array([2**40])),
        (pa.array([None]), pa.array([2.5])),
        (pa.array([None]), pa.array(["b"])),
        (pa.array([None], pa.float64()), pa.array(["b"])),
    ],
)
def test_partitions_may_differ_in_type(table, learns, first, second):
    put(table / "day=1" / "0.parquet", x=first, y=["p"])
    put(table / "day=1" / "1.parquet", x=second, y=["q"])
    values = first.to_pylist() + second.to_pylist()
    assert read(table)["x"].to_list() == values
    learns(table, pd.DataFrame({"x": values, "day": 1}), ["p", "q"])


def test_a_column_that_only_later_partitions_have(table, fail, succeed):
    put(table / "day=1" / "0.parquet")
    put(table / "day=2" / "0.parquet", x=[1, 2], added=[1, 2], y=["a", "b"])
    assert "lacks the column 'added'" in fail("train", table, "--target", "y")
    assert "Read 4 rows" in succeed("train", table, "--target", "y", "--drop", "added").err
    with pytest.raises(ValueError, match="lacks 'added'"):
        Dataset.from_parquet(table, "y")
    assert Dataset.from_parquet(table, "y", columns=["day"]).shape == (4, 1)


@pytest.mark.parametrize(
    "values",
    [
        {"007": "007", "7": "7"},
        {"00501": "00501", "10001": "10001"},
        {"07": "07", "7": "7"},
        {"01": 1, "12": 12},
        {"1.1": "1.1", "1.10": "1.10"},
        {"-1.5": -1.5, "2": 2.0},
        {"9" * 20: "9" * 20, "9" * 19 + "8": "9" * 19 + "8"},
        {"1": 1, "__HIVE_DEFAULT_PARTITION__": None},
        {"a%2Fb%3Dc": "a/b=c", "New%20York": "New York"},
        {"false": False, "true": True},
        {"2024-01-31": date(2024, 1, 31), "2024-02-01": date(2024, 2, 1)},
        {"2024-01-31": "2024-01-31", "2024-02-31": "2024-02-31"},
        {f"2024-01-31 0{hour}%3A00%3A00.000": datetime(2024, 1, 31, hour) for hour in (1, 2)},
        {
            f"2024-01-31T0{hour}%3A30%3A00+05%3A30": datetime(2024, 1, 31, hour - 5, tzinfo=UTC)
            for hour in (6, 7)
        },
    ],
)
def test_partition_values(table, learns, values):
    for number, written in enumerate(values):
        put(table / f"_key={written}" / "0.parquet", y=[f"c{number}"])
    rows = read(table)
    assert rows.sort("y")["_key"].to_list() == list(values.values())
    learns(table, rows.drop("y"), rows["y"].to_list())


def test_a_file_that_holds_its_partition_column_is_believed(table):
    put(table / "zip=7" / "0.parquet", zip=["7"], y=["a"])
    assert read(table).rows() == [("7", "a")]


def test_partitions_keep_the_order_of_categories(table):
    sizes = pd.Categorical(["S", "L", "M", None], ["S", "M", "L"], ordered=True)
    pd.DataFrame({"size": sizes, "day": [1, 1, 2, 3]}).to_parquet(table, partition_cols=["day"])
    assert read(table)["size"].dtype == pl.Enum(["S", "M", "L"])
    assert Dataset.from_parquet(table)._binned.schema.types[0].levels == ("S", "M", "L")


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+02:00", "Asia/Kolkata"])
def test_time_zones(table, learns, zone):
    moments = [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 2)]
    column, environment = pa.array(moments).cast(pa.timestamp("ms", zone)), dict(os.environ)
    put(table / "0.parquet", x=column, y=["a", "b"])
    assert read(table)["x"].to_list() == moments
    learns(table, pa.table({"x": column}), ["a", "b"])
    assert dict(os.environ) == environment


SPARK = {"use_deprecated_int96_timestamps": True, "store_schema": False}


@pytest.mark.parametrize("years", [(1999, 2024, 2025), (1, 3000, 9999)])
def test_int96(table, learns, years):
    moments = [datetime(year, 12, 31) for year in years]
    put(table / "0.parquet", SPARK, x=moments, y=["a", "b", "c"])
    if WIDENS_INT96 or years[0] > 1:
        assert read(table)["x"].to_list() == moments
        learns(table, pl.DataFrame({"x": moments}), ["a", "b", "c"])
    else:
        with pytest.raises(ValueError, match="column 'x' may hold dates outside"):
            Dataset.from_parquet(table, "y")


@pytest.mark.skipif(not WIDENS_INT96, reason="polars 1 cannot tell them from INT96")
def test_true_nanoseconds_are_kept(table):
    put(table / "0.parquet", {"store_schema": False}, x=pa.array([1001], pa.timestamp("ns")))
    assert read(table)["x"].to_physical().to_list() == [1001]


@pytest.mark.parametrize("frequency", ["M", "Q-NOV", "W", "D", "2h"])
def test_periods(table, learns, monkeypatch, frequency):
    periods = pd.PeriodIndex([*pd.period_range("1969-12-31", periods=2, freq=frequency), None])
    frame = pd.DataFrame({"x": periods, "y": ["a", "b", "c"]})
    table.mkdir()
    frame.to_parquet(table / "0.parquet")
    if hasattr(pl, "Extension"):
        assert read(table)["x"].to_list() == [periods[0].start_time, periods[1].start_time, None]
        learns(table, frame[["x"]], ["a", "b", "c"])
        monkeypatch.setitem(sys.modules, "pandas.arrays", None)
        assert scan_parts(list_parts(table))[0].read(["y"], 0, 3).height == 3
    with pytest.raises(ValueError, match=r"'x' holds periods|periods in 'x'"):
        Dataset.from_parquet(table, "y")


def test_many_columns(table):
    put(table / "day=1" / "0.parquet", **{f"x{number}": [number] for number in range(2500)})
    assert read(table).rows() == [(*range(2500), 1)]


@posix_only
def test_no_output_replaces_a_part(table, tmp_path, fail, succeed):
    parts = [put(table / name) for name in ("a.pq", "b.parquet.gzip", "deep/c.data")]
    (table / "d.parquet").symlink_to(outside := put(tmp_path / "outside.bin"))
    (link := tmp_path / "link").symlink_to(parts[0])
    (twin := tmp_path / "twin").hardlink_to(parts[1])
    before = outside.read_bytes()
    for output in (*parts, outside, link, twin, table / "deep" / ".." / "a.pq"):
        assert "is also an input" in fail("train", table, "--target", "y", "-o", output)
        for paths in (table, table / "*", [*parts, outside]):
            with pytest.raises(ValueError, match="is also an input"):
                Dataset.from_parquet(paths, "y", save_to=output)
        with pytest.raises(ValueError, match="is also an input"):
            Dataset.from_parquet(table, "y").save(output)
        assert output.read_bytes() == before
    assert "as a part of" in fail("train", table, "--target", "y", "-o", table / "new.pq")
    for _ in range(2):
        assert "Read 8 rows" in succeed("train", table, "--target", "y", "-o", table / "model.ftree").err


def test_no_output_replaces_standard_input(write, model_of, fail, succeed, monkeypatch):
    path = write(text := "x,y\n1,a\n2,b\n")
    model = model_of(path)
    with path.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "is also an input" in fail("predict", model, "-", "-o", path)
        succeed("predict", model, "-", "-o", write("old", "other.csv"))
    assert path.read_text() == text
