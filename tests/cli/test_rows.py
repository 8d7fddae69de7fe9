"""No row is lost, merged with another or taken for something else."""

import csv
import gzip
import io
import json
import os

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasttree
from fasttree._cli.reading import csv as csv_reader
from fasttree._cli.reading.tokenizer import Rows

PLAYERS = "name,games,wins\n" + "".join(f"{'ABC'[n % 3]},{n + 3},{n % 2 * 2 + 1}\n" for n in range(12))


@pytest.fixture
def report(succeed):
    return lambda *arguments: json.loads(succeed(*arguments, "--json").out)


@pytest.fixture
def trained(report, write):
    return lambda text, *flags: report("train", write(text), "--target", -1, "--test-size", 0, *flags)


@pytest.mark.parametrize(("width", "kept"), [(20_000, "y"), (1_010, "all")])
@pytest.mark.parametrize("name", ["wide.csv", "wide.parquet"])
def test_wide_tables(succeed, report, tmp_path, name, width, kept):
    values = np.random.default_rng(0).integers(10, size=(8, width)) + 0.5
    values[:, :-1] = values[0, :-1]
    table = pl.DataFrame(values).with_columns(y=values[:, -1] > np.median(values[:, -1]))
    path, model, output = tmp_path / name, tmp_path / "m", tmp_path / "out.csv"
    table.write_csv(path) if name.endswith("csv") else table.write_parquet(path)
    result = report("train", path, "--target", "y", "--test-size", 0, "-o", model)
    assert (len(result["columns"]), result["importances"][f"column_{width - 1}"]) == (width, 1)
    succeed("predict", model, path, "--keep", kept, "-o", output)
    written = pl.read_csv(output)
    assert written["prediction"].to_list() == written["y"].to_list() == table["y"].to_list()
    assert written.width == (2 if kept == "y" else width + 2)
    assert report("evaluate", model, path)["accuracy"] == 1


@pytest.mark.parametrize(
    "row", ["Cy Young,,", "Total,55,12", "Total,102,24", ",,", "# end", "name,games,wins"]
)
@pytest.mark.parametrize("place", [1, 5, 13])
def test_predict_answers_every_row(model_of, report, write, row, place):
    lines = PLAYERS.splitlines()
    lines.insert(place, row)
    rows = report("predict", model_of(PLAYERS), write("\n".join(lines) + "\n"))
    del rows[place - 1]
    assert [row["prediction"] for row in rows] == [1, 3] * 6


@pytest.mark.parametrize("first", ["Cy Young,,", ",7,", ",,", "A,,"])
def test_a_first_row_with_gaps_and_no_header(model_of, report, trained, write, first):
    text = f"{first}\n{PLAYERS.partition(chr(10))[2]}"
    assert [row["prediction"] for row in report("predict", model_of(PLAYERS), write(text))][1:] == [1, 3] * 6
    assert trained(",,,,a\n" + "1,2,3,4,a\n5,6,7,8,b\n2,2,3,4,a\n")["n_rows"] == 4


def test_an_empty_line_is_a_row_only_of_one_column(model_of, report, write):
    model = model_of("x,y\n1.5,low\n8.5,high\n,gap\n")
    for text, expected in [("x\n\n1\n\n9\n\n", "gap low gap high gap"), ("x,z\n\n1,\n\n9,\n\n", "low high")]:
        assert [row["prediction"] for row in report("predict", model, write(text))] == expected.split()


def test_a_label_among_numbers_is_copied_and_read_as_missing(model_of, report, write):
    model = model_of("x,y\n1.5,low\n8.5,high\n,gap\n")
    rows = report("predict", model, write("x,z\n1.5,1\nTotal,1\n"), "--keep", "x")
    assert rows == [{"x": "1.5", "prediction": "low"}, {"x": "Total", "prediction": "gap"}]


@pytest.mark.parametrize(
    ("last", "n_rows"),
    [
        ("Total,55,12", 13),
        ("Cy Young,,3", 13),
        ("Total,102,24", 12),
        ("Total,55,", 12),
        ("Source: a book", 12),
    ],
)
def test_only_a_last_row_that_cannot_be_data_is_left_out(model_of, trained, report, write, last, n_rows):
    assert trained(f"{PLAYERS}{last}\n")["n_rows"] == n_rows
    assert report("evaluate", model_of(PLAYERS), write(f"{PLAYERS}{last}\n"))["n_rows"] == n_rows


def test_a_total_below_many_blocks(trained, small_blocks):
    text = "name,x,y\n" + "A,1,2\nB,2,4\n" * 500
    assert (trained(text + "Total,1500,3000\n")["n_rows"], trained(text + "Total,2,4\n")["n_rows"]) == (
        1000,
        1001,
    )


def test_a_first_row_that_could_be_data_is_no_header(trained, fail, write):
    assert trained("Ann,yes\nBob,no\nCy,yes\n")["n_rows"] == 3
    for text in ("1,oops,3\n4,5,6\n7,8,9\n", "Ann,Oslo,yes\nBob,Rome,no\nCy,Lima,yes\n"):
        assert "--header or --no-header" in fail("train", write(text), "--target", -1)


@pytest.mark.parametrize(
    ("name", "numbers"), [("", range(1, 21)), ("编号", range(20)), ("", range(90, 10, -4))]
)
def test_a_column_that_numbers_the_rows(trained, name, numbers):
    text = f"{name},x,y\n" + "".join(f"{n},{i % 3},{'ab'[i // 10]}\n" for i, n in enumerate(numbers))
    assert list(trained(text)["columns"]) == ["x"]
    assert list(trained(text, "--numeric", 1)["columns"]) == [name or "column_1", "x"]


def test_years_do_not_number_the_rows(trained):
    assert "year" in trained("year,x,y\n" + "".join(f"{1990 + n},1,{n % 2}\n" for n in range(20)))["columns"]


@pytest.mark.parametrize("flags", [(), ("--task", "classification")])
@pytest.mark.parametrize(
    "labels",
    [["1.1", "1.10", "1.2"], [f"1234567890123456789{n}" for n in range(4)], ["+ve", "-ve", "=", "@a"]],
)
def test_labels_stay_apart_from_train_to_evaluate(model_of, succeed, report, write, tmp_path, labels, flags):
    text = "-x,=y\n" + "".join(f"-{'abcd'[n]},{label}\n" for n, label in enumerate(labels)) * 3
    model, output = model_of(text, *flags), tmp_path / "out.csv"
    assert sorted(fasttree.load(model).classes_) == sorted(labels)
    succeed("predict", model, write(text), "--keep", "all", "-o", output)
    for target in ("=y", "prediction"):
        result = report("evaluate", model, output, "--target", target)
        assert (result["accuracy"], len(result["classes"])) == (1, len(labels))


def test_amounts_may_end_in_zeros(trained):
    assert trained("x,y\n1,2.5\n2,2.50\n3,3.25\n4,1.5\n")["task"] == "regression"
    assert trained("x,y\n" + "1,1\n2,1.0\n3,2\n" * 3)["classes"] == [1, 2]


@pytest.mark.parametrize("command", ["train", "predict", "evaluate"])
def test_a_file_that_is_cut_short_while_it_is_read(model_of, fail, write, small_blocks, monkeypatch, command):
    model, path = model_of("x,y\n1,a\n2,b\n"), write("x,y\n" + "1,a\n2,b\n" * 5000)
    read_lines = csv_reader.Lines.read

    def cut_and_read(reader):
        os.truncate(path, 20_000)
        return read_lines(reader)

    monkeypatch.setattr(csv_reader.Lines, "read", cut_and_read)
    arguments = (path, "--target", "y") if command == "train" else (model, path)
    assert "cut short or changed" in fail(command, *arguments)


def test_a_file_that_ends_inside_a_row(fail, write):
    assert "cut short: row 14" in fail("train", write(PLAYERS + "A,1"), "--target", -1)


@pytest.mark.parametrize("separator", " \t")
def test_a_table_from_r(model_of, report, write, separator):
    lines = ['"size" "kind" "y"', '"a" 1.234 "x_1" "low"', '"b" 9.234 "x,2" "high"', '"c" 1.5 NA "low"']
    path = write("\n".join(lines).replace(" ", separator).replace("_", " ") + "\n")
    rows = report("predict", model_of(path, "--drop", 1), path, "--keep", "size,kind")
    assert [tuple(row.values()) for row in rows] == [
        ("1.234", "x 1", "low"),
        ("9.234", "x,2", "high"),
        ("1.5", "NA", "low"),
    ]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("  7.4   7 1\n 14.2   9 0 \n", ["column_1", "column_2"]),
        ("# a b y\n1 2 0\n3 4 1\n", ["a", "b"]),
        ("a b y\n7,4 7 1\n4,2 9 0\n", ["a", "b"]),
        ('"a" "b" "y"\n1 "Lee, A" 0\n3 "Yu, B" 1\n', ["a", "b"]),
        ('a,y\n5" disk,1\n3" disk,0\n', ["a"]),
        ('# 5" disks\na b y\n1 2 0\n3 4 1\n', ["a", "b"]),
        ('# 5" disks, sold\nfull name,y\nAnn Lee,1\nBo Yu,0\n', ["full name"]),
        ("full name,y\nAnn Lee,1\nBo Yu,0\n", ["full name"]),
        ("My data\nat,y\n2024-01-01 10:00,1\n2024-01-02 11:00,0\n", ["at"]),
    ],
)
def test_spaces_part_cells_where_nothing_else_does(trained, text, columns):
    assert list(trained(text)["columns"]) == columns


def test_a_gap_among_spaces_is_not_guessed(fail, write):
    assert "row 3 has fewer than 3" in fail("train", write("a b y\n1 2 3\n  2 3\n4 5 6\n"), "--target", "y")


@pytest.mark.parametrize("text", ["a:b\n1:u\n9:v\n", "1:u\n9:v\n", "a,b\n1,u\n9,v\n"])
def test_the_saved_separator_is_tried(model_of, report, write, text):
    model = model_of("a:b:y\n1:u:low\n9:v:high\n", "--separator", ":")
    assert [row["prediction"] for row in report("predict", model, write(text))] == ["low", "high"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\ty\nc\tu v\td\n\t\tclass\n1\tu\tyes\n2\tv\tno\n", "as Orange writes them"),
        (
            "day,y\n06/27/2015,0\n24/02/2017,1\n",
            "both day-first and month-first dates: row 3 has '24/02/2017'",
        ),
    ],
)
def test_the_cause_is_named(fail, write, text, message):
    assert message in fail("train", write(text), "--target", -1)


@pytest.mark.parametrize(
    "cell", ["9" * 200_000 + "x", "." * 200_000, '"' + "a,\n" * 100_000 + '"', "a " * 100_000], ids=len
)
def test_long_cells_are_read(trained, cell):
    for rows in ([f"{cell},1,a", "u,2,b", "v,3,a"], ["u,2,b", "v,3,a", f"{cell},1,a"]):
        assert trained("\n".join(["note,x,y", *rows, ""]))["n_rows"] == 3


def test_limits(fail, write, tmp_path, monkeypatch):
    path = write("x,y\n1,a\n2," + "b" * (csv_reader.MAX_CELL_BYTES + 1) + "\n")
    assert "row 3 is too long. The limits are 1,000,000 bytes" in fail("train", path, "--target", "y")
    # The damage at the end is never reached.
    (tmp_path / "line.gz").write_bytes(gzip.compress(b"a" * 3 * csv_reader.MAX_ROW_BYTES, 1)[:-20])
    assert "a line of the file is too long" in fail("train", tmp_path / "line.gz", "--target", "y")


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.text('aé,;" \n', max_size=4), min_size=1, max_size=4), max_size=6),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_the_parser_reads_what_the_csv_module_writes(rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    parsed = Rows(text.getvalue() + f'5" disk{separator} "a" \n"open\n', separator)
    expected = [[cell.strip() for cell in row] for row in [*rows, ['5" disk', "a"]]]
    assert (parsed.to_lists(), parsed.rest) == (expected, '"open\n')
    frame = parsed.to_frame(dict.fromkeys("pqr", pl.String), [], 0).fill_null("")
    assert [[cell.strip() for cell in row] for row in frame.rows()] == [
        [*row, "", ""][:3] for row in expected
    ]


def test_a_short_header_shifts_no_column(model_of, trained, report, fail, write):
    model = model_of("a,b,y\n0.9,0.1,1\n0.1,0.9,0\n")
    for rows in ("0.9,0.1,1\n0.1,0.9,0\n", "1,0,1\n2,1,0\n", "u,0,1\nv,1,0\n"):
        assert "header is one cell short" in fail("predict", model, write("a,b\n" + rows))
    rows = report("predict", model, write('"a","b"\n"1",0.9,0.1\n"2",0.1,0.9\n'))
    assert [row["prediction"] for row in rows] == [1, 0]
    assert "header is one cell short" in fail("train", write("a,y\n0.9,1,u\n0.1,2,v\n"), "--target", "y")
    for one, two in (("7", "3"), ("u", "v"), ('"1"', '"1.1"')):
        assert trained(f"a,y\n{one},1,p\n{two},2,q\n")["classes"] == ["p", "q"]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("line", ["{text},{n},{y}", "{text},{y}", "{n},{text},{y}"])
@pytest.mark.parametrize("closing", [6, 40])
def test_stray_quotes_swallow_no_rows(fail, write, separator, line, closing):
    texts = {0: "text", 5: '"Great film', closing: 'a 12"'}
    lines = [
        line.format(text=texts.get(n, "fine"), n=n or "n", y="ab"[n % 2] if n else "y") for n in range(60)
    ]
    path = write("\n".join(lines).replace(",", separator) + "\n")
    assert "row 6 has a quotation mark that takes the rows below" in fail("train", path, "--target", "y")


@pytest.mark.parametrize("cell", ["Hi, you\nbye", "Hi,\n\nbye", "May 3, 2020\nOslo, 5", "Li, Bo\n" * 20])
def test_cells_of_several_lines_may_hold_separators(trained, cell):
    assert trained("text,y\n" + f'"{cell}",1\nplain,0\n' * 3)["n_rows"] == 6


def test_predict_asks_about_a_lone_first_cell(model_of, report, fail, write):
    model, path = model_of("name,a,b,y\nAl,1,2,p\nBo,99,2,q\n"), write("Zed\nAl,1,2\nBo,99,2\n")
    assert "row 1 ('Zed') could be a title or data" in fail("predict", model, path)
    assert [len(report("predict", model, path, "--skip-rows", n, "--no-header")) for n in (0, 1)] == [3, 2]


@pytest.mark.parametrize("roles", ["\tm\tc", "i\tw\tclass", "unit=cm\t\tc note=a\\ b"])
def test_short_flags_of_orange(fail, write, roles):
    path = write(f"a\tb\ty\nd\td\td\n{roles}\nu\tv\tp\nv\tu\tq\n")
    assert "as Orange writes them" in fail("train", path, "--target", "y")


@pytest.mark.parametrize("end", ["\x1a", "\n\x1a", "\n" + "\0" * 500], ids=len)
def test_padding_at_the_end_is_no_row(trained, end):
    assert trained("x,y\n1,a\n2,b" + end)["classes"] == ["a", "b"]


@pytest.mark.parametrize("flags", [(), ("--skip-rows", 1)])
def test_an_open_quote_in_the_first_row(fail, write, flags):
    path = write('"Big report\n' + PLAYERS)
    assert "row 1 has a quotation mark that is not closed" in fail("train", path, "--target", -1, *flags)


def test_quotes_after_backslashes():
    text = r'"say \"hi\", ok","12\"","12\", ok","C:\dir\","a ""b"""' + "\n"
    assert Rows(text, ",").to_lists() == [['say "hi", ok', '12"', '12", ok', "C:\\dir\\", 'a "b"']]


def test_a_long_stray_cell_is_not_echoed(model_of, fail, write):
    text = "x,y\n" + "1,a\n2,b\n" * 9
    model, path = model_of(text), write(text + "z" * 5000 + ",a\n1,a\n")
    for message in (fail("train", path, "--target", "y"), fail("predict", model, path)):
        assert "row 20" in message and "--missing" not in message and len(message) < 300


def test_a_late_mark_among_decimals_changes_only_its_column(trained, small_blocks):
    text = "*,b,y\n" + "0.5,1.5,p\n2.5,0.5,q\n" * 400 + "n/a,1.5,p\n"
    assert trained(text)["columns"] == trained(text.replace("n/a", "0.5"))["columns"]
