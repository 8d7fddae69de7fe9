"""ARFF as Weka reads it."""

import io
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io.arff import loadarff

from fasttree._cli.messages import UserError
from fasttree._cli.reading import arff

HEAD = "@relation r\n@attribute x real\n@attribute s string\n@attribute y {b, a}\n@data\n"


def read(text):
    """The rows, each with its weight last."""
    reader = arff.ArffReader(io.StringIO(text))
    return [
        (*row, weight)
        for block in reader.blocks()
        for row, weight in zip(block.rows(), reader.weights, strict=True)
    ]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("1 w a", (1, "w", "a", 1)),
        ("1\t w ,\ta,", (1, "w", "a", 1)),
        ("-.5e1,'50% {off}',a% It's a comment, {3}", (-5, "50% {off}", "a", 1)),
        (r"""'2',"it's \"\\\t\101\%",'a'""", (2, "it's \"\\\tA%", "a", 1)),
        (r"1,'\u00e9\ud83d\ude00\\u00e9,,',a % ,,", (1, "é\U0001f600\\u00e9,,", "a", 1)),
        ("?,'?',?", (None, "?", None, 1)),
        ("1,a\xa0b,a", (1, "a\xa0b", "a", 1)),
        ("1,w,a,{2.5}", (1, "w", "a", 2.5)),
        ("1 w a { 0 } % None", (1, "w", "a", 0)),
        ("{}", (0, "", "b", 1)),
        ("{0 ?, 2 a}", (None, "", "a", 1)),
        ("{1 '}'}, {3}", (0, "}", "b", 3)),
        ("{}{3}", (0, "", "b", 3)),
    ],
)
def test_rows(line, row):
    assert read(HEAD + line) == [row]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,two words,a", "line 6 does not have one value"),
        *((row, r"empty value .write \?") for row in ("1,,a", ",1,w,a", "1, ,w,a")),
        ("1,w,", r"\? if missing"),
        ("1,10%,a", "% starts a comment"),
        ("{0 1, 2", "one value for each"),
        ("{5}", "one value for each"),
        ("1,w,'a", "quote that is not closed"),
        ("1,w,A", "line 6 .* not declare: 'A' in 'y'"),
        *((f"1,w,a,{{{weight}}}", "has a weight") for weight in ("-1", "heavy", "NaN", "inf", "?")),
        *((row, "has an index") for row in ("{3 1}", "{-1 a}", "{0 1, 0 2}", "{x 1}", f"{{{'9' * 5000} 1}}")),
    ],
    ids=lambda text: text[:20],
)
def test_bad_rows(line, message):
    with pytest.raises(UserError, match=message):
        read(HEAD + line)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2", "line 1 is not valid ARFF"),
        ("@attribute x real", "no @data line"),
        ("@attribute x real\n@data 1", "line 2 is not valid"),
        ("@attribute x real\n@attribute 'x' real", "repeats the name"),
        ("@attribute x {10%,b}", "% starts a comment"),
        ("@attribute bag relational", "declares a type other than"),
        ("@attribute x date YYYY-ww", "unsupported date pattern"),
        ("@attribute x {" + "value, " * 99 + "a b}\n@data\na b", "has spaces"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_headers(text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_a_long_line_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr(arff, "MAX_ROW_BYTES", 100)
    text = io.StringIO("1" * 10_000)
    with pytest.raises(UserError, match="longer than 100 characters"):
        arff.ArffReader(text)
    assert text.tell() == 101


DATES = [
    ("", "2024-03-05T14:30:09", datetime(2024, 3, 5, 14, 30, 9)),
    ("d/M/yyyy", "5/3/2024", date(2024, 3, 5)),
    ("yyyyMMddHH", "2024030514", datetime(2024, 3, 5, 14)),
    ("dMMMyy", "15MAR68", date(1968, 3, 15)),
    ("dd/MM/yy", "05/03/24", date(2024, 3, 5)),
    ("dd/MM/yy", "05/03/1924", date(1924, 3, 5)),
    ("EEEE, MMMM d, yyyy", "Tuesday, March 5, 2024", date(2024, 3, 5)),
    ("yyyy-MM", "2024-03", date(2024, 3, 1)),
    ("yyyy.DDD", "2024.065", date(2024, 3, 5)),
    ("h:mm a", "12:05 AM", datetime(1970, 1, 1, 0, 5)),
    ("K 'o''clock' a ''yy", "2 o'clock pm '24", datetime(2024, 1, 1, 14)),
    ("yyyy 'days' kk:mm:ss.S", "2024 days 24:00:01.5", datetime(2024, 1, 1, 0, 0, 1, 5000)),
    ("yyyy年M月d日", "2024年3月5日", date(2024, 3, 5)),
    (
        "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
        "2024-03-05T14:30:00.250+05:30",
        datetime(2024, 3, 5, 9, 0, 0, 250000, UTC),
    ),
    ("yyyy-MM-dd HHX", "2024-03-05 14Z", datetime(2024, 3, 5, 14, tzinfo=UTC)),
    ("yyyy-MM-dd HH:mm Z", "2024-03-05 23:00 -0200", datetime(2024, 3, 6, 1, tzinfo=UTC)),
    ("EEE MMM dd HH:mm:ss zzz yyyy", "Tue Mar 05 14:00:00 GMT 2024", datetime(2024, 3, 5, 14, tzinfo=UTC)),
]


def read_dates(pattern, *rows):
    lines = ["@attribute t DATE " + (pattern and f'"{pattern}"'), "@data", *rows]
    return [row[0] for row in read("\n".join(lines))]


@pytest.mark.parametrize(("pattern", "text", "expected"), DATES)
def test_dates(pattern, text, expected):
    known, missing, omitted = read_dates(pattern, f'"{text}"', "?", "{}")
    assert (known, missing, omitted.timetuple()[:6]) == (expected, None, (1970, 1, 1, 0, 0, 0))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("d/M/y", "30/2/24"),
        ("d/M/y", "1/0/24"),
        ("y.D", "23.366"),
        ("h a", "13 pm"),
        ("H z", "1 IST"),
        ("y", ""),
    ],
)
def test_bad_dates(pattern, text):
    with pytest.raises(UserError, match="line 3 has a date that is not like"):
        read_dates(pattern, f'"{text}"')


def test_public_files_are_read_as_by_scipy(shared_data):
    def plain(cell):
        return None if cell != cell or cell == b"?" else cell.decode() if isinstance(cell, bytes) else cell

    for name in ("iris", "diabetes", "breast-w", "hepatitis"):
        path = shared_data / "small" / f"{name}.arff"
        assert read(path.read_text()) == [(*map(plain, row), 1) for row in loadarff(path)[0].tolist()]
    assert read((shared_data / "odd" / "space_delimited.arff").read_text())[0] == (7.4, 7, 51.8, 1)


def quote(text):
    return (
        "'" + "".join({"\n": r"\n", "\r": r"\r", "'": r"\'", "\\": r"\\"}.get(own, own) for own in text) + "'"
    )


TEXTS = st.text("ab ,'\"%{}?\\\n\t\ré@", max_size=6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data(), st.lists(TEXTS, min_size=1, max_size=3, unique=True), TEXTS)
def test_whatever_is_written_comes_back(data, categories, name):
    numbers = st.none() | st.floats(allow_nan=False)
    row = st.tuples(numbers, st.none() | TEXTS, st.none() | st.sampled_from(categories), st.floats(0, 9))
    rows, lines = data.draw(st.lists(row, max_size=5)), []
    for *cells, weight in rows:
        written = ["?" if own is None else quote(own) if isinstance(own, str) else repr(own) for own in cells]
        separator = data.draw(st.sampled_from([",", " ", "\t", " , "]))
        if data.draw(st.booleans()):
            kept = [f"{j} {written[j]}" for j, zero in enumerate((0, "", categories[0])) if cells[j] != zero]
            written = ["{" + separator.join(kept) + "}"]
        lines.append(
            separator.join([*written, f"{{{weight}}}"]) + data.draw(st.sampled_from(["", "%'", "\n"]))
        )
    head = HEAD.replace("{b, a}", "{" + ",".join(map(quote, categories)) + "}").replace("x", quote(name), 1)
    assert read(head + "\n".join(lines)) == rows


PIECES = [
    *"'\"\\{}%,? \t\n\0-.:+019aZ\u0663\xb2",
    *[
        "@attribute t ",
        "@data\n",
        "date ",
        "string",
        "yy",
        "MMM",
        "D",
        "H",
        "z",
        "''",
        "{2}",
        "1e999",
        "9" * 12,
    ],
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 3), st.sampled_from(PIECES)), max_size=4))
def test_a_mutated_file_is_read_or_refused(edits):
    text = (
        HEAD.replace("@data", "@attribute d date 'd MMM yy HZ'\n@data") + "1,w,a,'5 Mar 24 1+01',{2}\n{0 1}\n"
    )
    for start, n_removed, piece in edits:
        text = text[:start] + piece + text[start + n_removed :]
    try:
        rows = read(text)
    except UserError as error:
        assert str(error).startswith(("line ", "the ARFF file"))
    else:
        assert all(row[-1] >= 0 for row in rows)


def test_many_columns():
    head = "".join(f"@attribute x{number} real\n" for number in range(2500))
    reader = arff.ArffReader(io.StringIO(head + "@data\n{2499 1}"))
    assert pl.concat(reader.blocks()).rows() == [(0,) * 2499 + (1,)]


def test_an_omitted_string_is_a_value_of_its_own(succeed, write, model_of):
    path = write(HEAD + "{}\n{1 ?, 2 a}\n{1 0, 2 a}\n" * 3, "sparse.arff")
    assert succeed("predict", model_of(path), path).out.split()[1:] == ["b", "a", "a"] * 3
