import contextlib
import io
from datetime import UTC, date, datetime, time
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from table_files import read_table

from fasttree._cli.messages import UserError
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.roles import Roles

CLEAN = """\
city,income,joined,member,label
Oslo,1200.5,2024-01-31,true,yes
Köln,-3.25,2024-02-01,false,no
Oslo,,2023-12-05,true,no
"Rome, IT",40000,,false,yes
"""
EXPECTED = pl.DataFrame(
    {
        "city": ["Oslo", "Köln", "Oslo", "Rome, IT"],
        "income": [1200.5, -3.25, None, 40000.0],
        "joined": [date(2024, 1, 31), date(2024, 2, 1), date(2023, 12, 5), None],
        "member": [True, False, True, False],
        "label": ["yes", "no", "no", "yes"],
    }
)


def separated_by(separator):
    return CLEAN.replace(",", separator).replace(f"Rome{separator}", "Rome,")


@pytest.fixture
def read(write):
    def read_text(text, target="1", drop=(), categorical=(), **options):
        path = write(text, encoding=options.get("encoding", "utf-8"))
        table = read_table(path, Roles(target, drop, categorical), TextOptions(**options)).table
        return table.cast({pl.Enum: pl.String})

    return read_text


@pytest.fixture
def read_column(read):
    def read_values(values, separator=";", **options):
        rows = "".join(f'a{separator}"{value}"\n' for value in values)
        return read(f"label{separator}x\n{rows}", header=True, **options)["x"].to_list()

    return read_values


SAME_TABLE = {
    "clean": CLEAN,
    "comments": "# Exported\n# by region, town, year, month, day\n" + CLEAN,
    "two files joined": CLEAN.replace("Oslo,,", CLEAN.partition("\n")[0] + "\nOslo,,"),
    "semicolons": separated_by(";"),
    "tabs": separated_by("\t"),
    "spaces": separated_by("  ").replace("Oslo    ", "Oslo NA ").replace("40000    ", "40000\tNA "),
    "bars": separated_by("|"),
    "decimal commas": separated_by(";").replace(".", ","),
    "spaces after commas": separated_by(", "),
    "spaces around commas": separated_by(" , "),
    "byte-order mark": "\N{BYTE ORDER MARK}" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "question marks": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "n/a with spaces": CLEAN.replace(",,", ", n/a ,"),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "another letter case": CLEAN.replace("Oslo,,", "OSLO,,"),
    "separate accents": CLEAN.replace("ö", "o\N{COMBINING DIAERESIS}"),
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,,\n   \n") + "\n\n",
    "empty row below the header": CLEAN.replace("label\n", "label\n\n"),
    "title": "Customers, 2024\n\n" + CLEAN,
    "padded title": '"Customer\nreport",,,,\n,,,,\n' + CLEAN,
    "group names": "Who,Details,,,\n" + CLEAN,
    "separator line": "sep=;\n" + separated_by(";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,41197.25,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("label,", "label"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_other_spellings_give_the_clean_table(read, text):
    assert_frame_equal(read(text), EXPECTED)


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("title", "Skipped 2 rows above the table, from 'Customers'"),
        ("total", "Left out row 6 ('Total')"),
        ("empty rows", "Left out 6 empty rows."),
        ("another letter case", "'OSLO' is read as 'Oslo' (--categorical city keeps them apart)"),
    ],
)
def test_nothing_is_dropped_or_merged_in_silence(read, capsys, spelling, expected):
    read(SAME_TABLE[spelling])
    assert expected in capsys.readouterr().err


def test_a_clean_file_needs_no_note(read, capsys):
    table = read(CLEAN + '"two\nlines",1,2024-01-01,true,\n')
    assert table.row(-1) == ("two\nlines", 1, date(2024, 1, 1), True, None)
    assert capsys.readouterr().err == ""


def test_columns_without_a_header_are_named_by_position(read, capsys):
    table = read(CLEAN.partition("\n")[2])
    assert table.columns == [f"column_{position}" for position in range(1, 6)]
    assert table.rows() == EXPECTED.rows()
    assert "--header overrides" in capsys.readouterr().err


@pytest.mark.parametrize(("text", "height"), [("a,x\na,y\nb,x\n", 3), ("colour,label\na,y\nb,x\n", 2)])
def test_a_header_above_words_is_told_by_not_recurring(read, text, height):
    assert read(text).height == height


@pytest.mark.parametrize("text", ["country,2019\nPeru,4\nChad,5\n", "0,1\n0.5,4\n0.25,5\n"])
def test_numbers_as_names_need_a_flag(read, text):
    with pytest.raises(UserError, match=r"row 1 .* --header or --no-header"):
        read(text)
    assert (read(text, header=True).height, read(text, header=False).height) == (2, 3)


def test_skip_rows_passes_a_title_as_wide_as_the_table(read):
    assert_frame_equal(read("a,b,c,d,e\n" + CLEAN, skip_rows=1), EXPECTED)


def test_an_unusual_separator_needs_its_flag(read):
    text = "x:label\n1:a\n2:b\n"
    with pytest.raises(UserError, match="--separator"):
        read(text)
    assert read(text, separator=":").rows() == [(1, "a"), (2, "b")]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1\N{NO-BREAK SPACE}234,5", "0,125"], [1234.5, 0.125]),
        (["0.697", "1.234"], [0.697, 1.234]),
        (["0,5", "1.234"], [0.5, 1234]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["\N{MINUS SIGN}1.5", "(2.5)", "3.5-", "+4"], [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
        (["12.3%", "0.5"], [0.123, 0.5]),
        (["2E-01", "inf", "nan"], [0.2, float("inf"), None]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/24", "2/1/24"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["31.01.2024", "2024/2/1"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["31-JAN-24", "February 1, 2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["2024-01-31T14:30:05", "1 Feb 2024"], [datetime(2024, 1, 31, 14, 30, 5), datetime(2024, 2, 1)]),
        (["1/31/2024 2:30 PM"], [datetime(2024, 1, 31, 14, 30)]),
        (["2024-01-31 14:30:00+01:00", "2024-01-31T13:30Z"], [datetime(2024, 1, 31, 13, 30, tzinfo=UTC)] * 2),
        (["14:30", "9:05:01 am"], [time(14, 30), time(9, 5, 1)]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["None", "unknown", "NULL"], ["None", "unknown", None]),
    ],
)
def test_values(read_column, written, expected):
    assert read_column(written) == expected


@pytest.mark.parametrize(
    ("written", "option", "readings"),
    [
        ("1.234", "decimal", {"point": 1.234, "comma": 1234}),
        ("1,234", "decimal", {"point": 1234, "comma": 1.234}),
        ("01/02/2024", "date_order", {"dmy": date(2024, 2, 1), "mdy": date(2024, 1, 2)}),
    ],
)
def test_an_ambiguous_value_needs_a_flag(read_column, written, option, readings):
    with pytest.raises(
        UserError, match=f"row 3 of column 'x' has '{written}'.* --{option.replace('_', '-')}"
    ):
        read_column(["", written])
    for way, expected in readings.items():
        assert read_column([written], **{option: way}) == [expected]


def test_a_point_is_decimal_between_commas(read_column):
    assert read_column(["1.234"], separator=",") == [1.234]


def test_other_columns_settle_an_ambiguous_one(read):
    table = read("a;b;c;d\n1.234;0,5;01/02/2024;01/13/2024\n")
    assert table.row(0) == (1234, 0.5, date(2024, 1, 2), date(2024, 1, 13))


STRAY = "Title\nlabel,x\n" + "a,1.5\n" * 300 + "\nb,about 2\nb,2\n"


def test_a_stray_word_is_reported_with_its_row(read):
    with pytest.raises(UserError, match=r"'x' holds numbers, but row 304 has 'about 2'.*--missing 'about 2'"):
        read(STRAY)


def test_each_remedy_for_a_stray_word_works(read):
    assert read(STRAY, missing=("about 2",))["x"].to_list()[-3:] == [1.5, None, 2]
    assert read(STRAY, categorical=["x"])["x"].to_list()[-3:] == ["1.5", "about 2", "2"]
    assert read(STRAY, drop=["x"]).columns == ["label"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["unknown"] * 50 + list(range(10)), "row 2 has 'unknown' .and 49 more rows"),
        (["1.5", "2.5", "3,5"], "row 4 has '3,5'"),
        (["$1", "$2", "$3", "$4", "€5"], "row 6 has '€5'"),
        (["2024-01-01"] * 9 + ["0000-01-01"], "row 11 has '0000-01-01'"),
        (["2024-01-01"] * 9 + ["2024-02-30"], "holds dates, but row 11 has '2024-02-30'"),
    ],
)
def test_other_strays(read_column, values, message):
    with pytest.raises(UserError, match=message):
        read_column(values)


def test_diagnoses_among_numbers_are_categories(read_column, capsys):
    values = [*map(str, range(400, 460)), "250.83", "V57", "V58.6", "V45", "E909", "E888"]
    assert read_column(values) == values
    assert "has 'V57' (and 4 more rows like it), so it is read as categories" in capsys.readouterr().err


def test_codes_that_are_partly_numbers_are_categories_with_a_note(read_column, capsys):
    assert read_column(["2", "3", "4", "5more"]) == ["2", "3", "4", "5more"]
    assert "row 5 has '5more', so it is read as categories" in capsys.readouterr().err


def test_categorical_keeps_cells_as_written(read_column):
    assert read_column(["007", "7", "Aa", "aa", "?"], categorical=["X"]) == ["007", "7", "Aa", "aa", None]


def test_missing_marks_can_be_added_or_turned_off(read_column):
    assert read_column(["-999", "5", "NA"], missing=("-999",)) == [None, 5, None]
    assert read_column(["NA", "EU", ""], missing=("",)) == ["NA", "EU", None]


def test_a_short_row_is_padded_with_a_note(read, capsys):
    assert read("a,b,c\n1,2,3\n4,5\n6,7,8\n").row(1) == (4, 5, None)
    assert "1 row with fewer than 3 cells, first at row 3" in capsys.readouterr().err


def test_a_quotation_mark_inside_a_cell_is_text(read):
    assert read('size,n\n5" disk,1\n3" disk,2\nreel,3\n')["size"].to_list() == ['5" disk', '3" disk', "reel"]


def test_names_that_polars_could_take_for_patterns(read):
    text = "*,^a.*$,ab\n1.5,x,2024-01-31\n 2,X,14 Feb 2024\n"
    with pytest.raises(UserError, match="Rename or --drop it"):
        read(text)
    assert read(text, drop=["2"]).to_dict(as_series=False) == {
        "*": [1.5, 2],
        "ab": [date(2024, 1, 31), date(2024, 2, 14)],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "a header but no rows"),
        ("a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        ("a,b\n1,x\n2,Rome, IT\n3,y\n", "row 3 has 3 cells, but the table has 2 columns"),
        ('a,b\n1,x\n2,"y\n3,z\n', "row 3 has a quotation mark"),
    ],
)
def test_broken_files(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_flag(read, write, encoding):
    with pytest.raises(UserError, match="--encoding"):
        read_table(write(CLEAN, encoding=encoding), Roles("label"), TextOptions())
    assert_frame_equal(read(CLEAN, encoding=encoding), EXPECTED)


def test_columns_are_found_by_name_case_or_position(read):
    assert read(CLEAN, target="LABEL", drop=["City, 2", "joined"]).columns == ["member", "label"]
    assert read('"a,b",a,b\n1,2,3\n', target="a", drop=["a,b"]).columns == ["a", "b"]
    with pytest.raises(UserError, match=r"--drop: there is no column 'incme'. Did you mean 'income'\?"):
        read(CLEAN, drop=["incme"])
    with pytest.raises(UserError, match="The columns are city, income, joined, member, label"):
        read(CLEAN, target="zzz")
    with pytest.raises(UserError, match="'label' is the target"):
        read(CLEAN, target="label", drop=["5"])


def test_a_path_is_never_a_glob(write, tmp_path):
    assert read_table(write(CLEAN, "[a]*.csv"), Roles("label"), TextOptions())[0].height == 4
    with pytest.raises(UserError, match="cannot read the local file"):
        read_table(tmp_path / "*.csv", Roles("label"), TextOptions())


def read_parquet(tmp_path: Path, table, roles, length=None):
    content = io.BytesIO()
    table.write_parquet(content)
    path = tmp_path / "without an extension"
    path.write_bytes(content.getvalue()[:length])
    return read_table(path, roles, TextOptions())[0]


def test_parquet_keeps_its_types(tmp_path):
    assert_frame_equal(read_parquet(tmp_path, EXPECTED, Roles("label")), EXPECTED)
    table = pl.DataFrame({"code": [7, 8], "y": [1.5, float("nan")], "tags": [[1], [2]]})
    assert read_parquet(tmp_path, table, Roles("y", ["tags"], ["code"])).rows() == [("7", 1.5), ("8", None)]
    with pytest.raises(UserError, match="--drop tags"):
        read_parquet(tmp_path, table, Roles("y"))
    with pytest.raises(UserError, match="damaged or incomplete"):
        read_parquet(tmp_path, table, Roles("y"), length=100)


FRAGMENTS = [*',,,;;\n\n\n"\t .:-%$\0', "1", "234", "a", "B", "NA", "true", "1/2/2024", "12:30", "Total", "é"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text, encoding="utf-8")
    with contextlib.suppress(UserError):
        table, roles, _ = read_table(path, Roles("1"), TextOptions())
        assert roles.target in table.columns


def test_a_numeric_mark_is_missing_however_it_is_written(read, tmp_path):
    assert read("a, x\n1, 0.5\n2, -999\n3, -999.0\n", missing=("-999",))["x"].to_list() == [0.5, None, None]
    pl.DataFrame({"x": [1, -999], "y": ["a", "gap"]}).write_parquet(tmp_path / "t")
    table = read_table(tmp_path / "t", Roles("y"), TextOptions(missing=("-999", "gap"))).table
    assert table.rows() == [(1, "a"), (None, None)]


def test_zeros_in_front_make_codes(read_column, capsys, write):
    assert read_column(["007", "120", ""]) == ["007", "120", None]
    assert read_column([" 007", " 120"]) == ["007", "120"]
    assert "--numeric x" in capsys.readouterr().err
    reading = read_table(write("x,y\n007,a\n120,b\n"), Roles("y", numeric=["x"]), TextOptions())
    assert reading.table["x"].to_list() == [7, 120]


@pytest.mark.parametrize("text", ["2024年9月1日", "Sun, 1 Sept 2024", "Sunday September 1st, 2024"])
def test_dates_with_flourishes(read_column, text):
    assert read_column([text]) == [date(2024, 9, 1)]


def test_a_header_may_start_like_a_comment(read):
    assert read("# of rooms,price\n1,2\n3,4\n").columns == ["# of rooms", "price"]


def test_a_first_row_with_gaps_is_not_a_title(read):
    rows = "2,3,4,5,a\n" * 3
    assert read("1,,,,a\n" + rows)["column_1"].to_list() == [1, 2, 2, 2]
    assert read("Exported,2024-01-31,,,\n" + rows)["column_1"].to_list() == [2, 2, 2]


def test_files_that_are_not_tables_of_text(fail, write):
    assert "--encoding" in fail("train", write("x,y\n1,a\n2,b\n", encoding="utf-16-le"), "--target", -1)
    assert "is JSON" in fail("train", write('{"x":1,"y":2}\n', "rows.jsonl"), "--target", "y")
