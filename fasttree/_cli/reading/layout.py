"""Where the table lies in a text file. Rows are counted from 1 at the top, as a spreadsheet shows them."""

import io
import re
import statistics
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

from fasttree._cli.messages import UserError, note, quoted
from fasttree._cli.reading.options import TextOptions
from fasttree._cli.reading.tokenizer import UNCLOSED, Rows
from fasttree._cli.reading.values import are_plain_decimals, normalize
from fasttree._phrases import counted

# The later ones lose ties, since they also occur inside numbers and names.
SEPARATORS = "\t;|, "
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 1 << 16  # Doubled while it holds too few rows.
MIN_SAMPLE_ROWS = 40
# In a column with fewer numbers than this, a word at the top may be just another value.
NUMERIC_SHARE = 0.9
NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,/: eET]*")
SEPARATOR_IN_TEXT = re.compile(r"^(?![-+]?\d+,\d+$).*[;|,]")
LIBSVM_LABEL = "label"
# How a row starts: with labels and a pair, or with two pairs. A lone 12:30 is a time.
LIBSVM_ROW = re.compile(
    r"(\d++:[^\s:]++|[-+]?+(\d++\.?+\d*+|\.\d++)([eE][-+]?\d++)?(,\d++)*+)\s++(qid|\d++):[^\s:,;]++(\s|$)"
)
LIBSVM_WORD = re.compile(r"(\d++:)?+[-+.\deE]++")
LIBSVM_SAMPLE_ROWS = 100
ORANGE_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time"}
ORANGE_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|[^ =]++=(\\ |\S)*+)( +|$))*+")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    separator: str | None = None  # `None` for the formats whose columns come with types.
    first_row: int = 1
    has_header: bool = True
    # Columns with no name, nor any value in the first rows, such as a separator at the end of each row makes.
    unnamed: frozenset[str] = frozenset()
    # Columns whose first rows hold numbers as programs write them, with a point that must be decimal.
    plain_decimals: frozenset[str] = frozenset()

    @property
    def used_names(self) -> list[str]:
        return [name for name in self.names if name not in self.unnamed]


class ExpectedSchema(NamedTuple):
    """A model's normalized names and categories. They help where a file is too short to show its layout."""

    features: frozenset[str]
    columns: frozenset[str]
    categories: frozenset[str]
    separator: str | None
    is_libsvm: bool = False  # Then it lists no names, of which there may be millions.

    def is_value(self, cell: str) -> bool:
        return bool(NUMBER_OR_DATE.fullmatch(cell)) or normalize(cell) in self.categories


class _Row(NamedTuple):
    number: int
    cells: list[str]


def is_libsvm(text: str, options: TextOptions, expected: ExpectedSchema | None) -> bool:
    """A row of one word, such as a label whose cells are all 0, is one only for a model of a libsvm file."""
    if options.separator is not None or options.header:
        return False
    lines = (line.partition("#")[0].strip() for line in islice(io.StringIO(text), options.skip_rows, None))
    rows = list(islice(filter(None, lines), LIBSVM_SAMPLE_ROWS))
    if not (long_rows := [row for row in rows if len(row.split(maxsplit=1)) > 1]):
        return bool(expected and expected.is_libsvm and rows and all(map(LIBSVM_WORD.fullmatch, rows)))
    # Under a header, 1 12:30 is a number and a time.
    return ":" in long_rows[0] and 2 * sum(bool(LIBSVM_ROW.match(row)) for row in long_rows) > len(long_rows)


def find_layout(text: str, options: TextOptions, expected: ExpectedSchema | None) -> Layout:
    saved = ((expected and expected.separator) or "").replace(",", "")
    separators = options.separator or dict.fromkeys(saved + SEPARATORS)
    samples = {separator: _sample(text, separator, options.skip_rows or 0) for separator in separators}
    if not any(row.cells[1:] for rows in samples.values() for row in rows):
        for parsed in (Rows(text, separator) for separator in samples if not samples[separator]):
            if parsed.rest:
                raise UserError(f"row {len(parsed.widths) + 1} {UNCLOSED}")
    if not any(samples.values()):
        raise UserError("the file has no rows" + (" after --skip-rows." if options.skip_rows else "."))
    seeks_header = options.header is not False
    if (
        seeks_header
        and expected
        and expected.features
        and (found := _find_expected_header(samples, expected))
    ):
        (separator, start), has_header = found, True
        rows = samples[separator]
    else:
        is_one_column = expected is not None and len(expected.features) == 1
        separator = _choose_separator(samples, " " in (saved, options.separator), is_one_column)
        rows = samples[separator]
        start = _count_titles(rows, options) if options.skip_rows is None else 0
        has_header = bool(options.header)
        if options.header is None:
            has_header = _starts_with_header(rows[start:], options, expected)
        if not has_header:  # Only a header shows that nothing above it is data.
            counts = [_classify_cells(row, rows[start:], options) for row in rows[:start]]
            doubtful = [index for index in range(start) if not counts[index]["word"]]
            start = next((i for i in doubtful if rows[i].cells[1:] or not counts[i]["new"]), start)
            if expected and (lone := next((rows[i] for i in doubtful if i < start), None)):
                raise UserError(
                    f"row {lone.number} ({quoted(lone.cells[0])}) could be a title or data. Give "
                    f"--skip-rows {lone.number} for a title, or --skip-rows {lone.number - 1} --no-header."
                )
        elif len(rows) == start + 1 and not expected:
            raise UserError("the file has a header but no rows of data, or a quotation mark is not closed.")
    if start:
        title, n_rows = next(filter(None, rows[0].cells)), counted(rows[start].number - 1, "row")
        note(f"Skipped {n_rows} above the table, from {quoted(title)} (--skip-rows overrides).")
    if "\0" in "".join(rows[start].cells):
        raise UserError(f"row {rows[start].number} holds zero bytes. If it is text, name its --encoding.")
    n_above = rows[start + has_header - 1].number if start + has_header else options.skip_rows or 0
    header, rows = rows[start].cells if has_header else [], rows[start + has_header :]
    if has_header and options.header is None and separator == "\t" and rows[1:]:
        _refuse_orange(rows, n_above + 1)
    header = header[1:] if separator == " " and header[:1] == ["#"] else header  # As NumPy writes it.
    header = header and _complete_header(header, rows, text, expected)
    return _make_layout(header, rows, separator, n_above + 1, options)


def _complete_header(
    header: list[str], rows: list[_Row], text: str, expected: ExpectedSchema | None
) -> list[str]:
    """R leaves the first column without a name, but a person may as well have left the last."""
    width, names = len(header), [row.cells[0] for row in rows]
    is_short = _find_usual_width(rows) == width + 1 and any(any(row.cells[width:]) for row in rows)
    if not (is_short and len(set(names)) == len(rows) and len(rows[0].cells) > width):
        return header
    is_quoted = all(f'\n"{name}"' in text for name in names[:2])
    is_sure = is_quoted or all(name.isdigit() or not NUMBER_OR_DATE.fullmatch(name or "0") for name in names)
    if expected and not (is_quoted and names == [str(row) for row in range(1, len(rows) + 1)]):
        unnamed = expected.columns.difference(map(normalize, header))
        is_sure &= "column_1" in unnamed and (is_quoted or len(unnamed) == 1)  # As in the training file.
    if not is_sure:
        raise UserError(
            f"row {rows[0].number} has {width + 1} cells, but the header is one cell short. Add a name at "
            "its end or, if the first column holds the rows' names as R writes them, at its start."
        )
    note("The header is one cell short, so the first column holds the rows' names, as R writes them.")
    return ["", *header]


def _make_layout(
    header: list[str], rows: list[_Row], separator: str, first: int, options: TextOptions
) -> Layout:
    width, has_header = len(header) or _find_usual_width(rows), bool(header)
    columns = [set(cells) for cells in zip_longest(*(row.cells[:width] for row in rows), fillvalue="")]
    header = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in header or [""] * width]
    names = [name or f"column_{position}" for position, name in enumerate(header, 1)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise UserError(
            f"{count} columns are named {quoted(name)}. Rename them in the file, or give --no-header or "
            "--skip-rows if that row is not the header."
        )
    cells, na_values = dict(zip(names, columns + [set()] * width, strict=False)), options.na_values
    empty = frozenset(name for name, own in zip(names, header, strict=True) if not (own or any(cells[name])))
    decimals = frozenset(name for name in names if are_plain_decimals(cells[name].difference(na_values)))
    return Layout(names, separator, first, has_header, empty if len(empty) < width else frozenset(), decimals)


def _sample(text: str, separator: str, skip_rows: int) -> list[_Row]:
    """The first rows that hold anything."""
    size = SAMPLE_CHARACTERS
    while True:
        lists = Rows(text[: text.find("\n", size) + 1 or None], separator).to_lists()[skip_rows:]
        rows = [_Row(number, cells) for number, cells in enumerate(lists, skip_rows + 1) if any(cells)]
        if len(rows) >= MIN_SAMPLE_ROWS or size >= len(text):
            return rows[:SAMPLE_ROWS]
        size *= 2


def _find_expected_header(samples: dict[str, list[_Row]], expected: ExpectedSchema) -> tuple[str, int] | None:
    """The separator and the first row under which all of the model's features are named."""
    n_known: dict[tuple[str, int], int] = {}
    for separator, rows in samples.items():
        for index, (_, cells) in enumerate(rows[:MIN_SAMPLE_ROWS]):
            is_named = expected.features <= (names := set(map(normalize, cells)))
            if is_named and not (index and all(map(expected.is_value, cells))):
                n_known[separator, index] = len(names & expected.columns)
                break
    return max(n_known, key=n_known.__getitem__, default=None)


def _choose_separator(samples: dict[str, list[_Row]], expects_spaces: bool, is_one_column: bool) -> str:
    """The one under which most rows agree on a number of cells above one."""
    widths = {key: Counter(len(row.cells) for row in rows if row.cells[1:]) for key, rows in samples.items()}
    scores = {separator: max(counts.values(), default=0) for separator, counts in widths.items()}
    if len(scores) > 1 and (spaced := [cells for _, cells in samples[" "] if not cells[0].startswith("#")]):
        if 2 * scores[" "] > len(spaced) and not any('"' in cell for cells in spaced for cell in cells):
            scores = {key: score for key, score in scores.items() if not _cuts_quotes(samples[key])}
        # Spaces are common inside cells, so they part them only where nothing else does.
        has_other = any(2 * score > len(spaced) for key, score in scores.items() if key != " ")
        is_mixed = has_other and any(SEPARATOR_IN_TEXT.match(cell) for cells in spaced for cell in cells)
        is_tabbed = has_other and 2 * scores.get("\t", 0) > len(spaced)
        if is_mixed or is_tabbed or 2 * scores[" "] <= len(spaced) or (is_one_column and not expects_spaces):
            del scores[" "]
    separator = max(scores, key=scores.__getitem__)
    if not (scores[separator] or (is_one_column and samples[separator])):
        raise UserError("the file seems to have only one column. If it has more, give their --separator.")
    return separator


def _cuts_quotes(rows: list[_Row]) -> bool:
    """Whether their separator lies between quotes, as a comma does in `"Smith, J" "Lee, A"`."""
    divided = [cells for _, cells in rows if cells[1:] and not cells[0].startswith("#")]
    return any(cell.count('"') % 2 for cells in divided for cell in cells)


def _refuse_orange(rows: list[_Row], first: int) -> None:
    by_number = dict(rows[:2])
    types, roles = by_number.get(first, [""]), by_number.get(first + 1, [])
    is_typed = ORANGE_TYPES >= {cell for cell in types if " " not in cell} > set()  # Or it lists categories.
    if is_typed and all(map(ORANGE_ROLES.fullmatch, roles)):
        raise UserError(
            f"rows {first} and {first + 1} give the columns' types and roles, as Orange writes them. Delete "
            "them and use --target, --drop and --categorical, or give --header if they are data."
        )


def _find_usual_width(rows: list[_Row]) -> int:
    return statistics.mode([len(row.cells) for row in rows if row.cells[1:]] or [1])


def _count_titles(rows: list[_Row], options: TextOptions) -> int:
    """Titles, export details and group names fill at most half as many cells as a row of the table."""
    n_filled = [sum(map(bool, row.cells)) for row in rows]
    usual = statistics.median_high([n for n, row in zip(n_filled, rows, strict=True) if row.cells[1:]] or [1])
    start = next(index for index, n in enumerate(n_filled) if 2 * n > usual)
    # A header may start with "#" too, so such rows are comments only if another header follows.
    below = next((i for i in range(start, len(rows)) if not rows[i].cells[0].startswith("#")), start)
    is_header = below > start and _classify_cells(rows[below], rows[below + 1 :], options)["word"]
    return below if is_header else start


def _classify_cells(top: _Row, rows: list[_Row], options: TextOptions) -> Counter[str]:
    """Counts a row's cells: a "number" or "word" above numbers, and above text a "known" or "new" value."""
    na_values, counts = {text.lower() for text in options.na_values}, Counter[str]()
    others = [row.cells for row in rows if row.cells != top.cells]  # A header recurs in joined files.
    columns = zip_longest(top.cells, *(others or [top.cells] * len(rows)), fillvalue="")
    for cell, *below in islice(columns, len(top.cells)):
        values = [value for value in below if value.lower() not in na_values]
        if cell.lower() in na_values or not values:
            continue
        if statistics.fmean(bool(NUMBER_OR_DATE.fullmatch(value)) for value in values) >= NUMERIC_SHARE:
            counts["number" if NUMBER_OR_DATE.fullmatch(cell) else "word"] += 1
        else:
            counts["known" if cell in values or len(others) < len(rows) else "new"] += 1
    return counts


def _starts_with_header(rows: list[_Row], options: TextOptions, expected: ExpectedSchema | None) -> bool:
    """Whether the first row differs from those below as names differ from values. In doubt, it asks."""
    (number, cells), counts = rows[0], _classify_cells(rows[0], rows[1:], options)
    is_positions = len(cells) > 1 and cells == [str(position) for position in range(len(cells))]
    if expected:
        is_value = any(map(expected.is_value, cells))
        is_named = any(normalize(cell) in expected.columns and not expected.is_value(cell) for cell in cells)
        is_header = is_named or (counts["word"] > 0 and not is_value)
        is_data = is_value or not all(cells) or normalize(cells[0]) in map(normalize, options.na_values)
    else:
        is_header = counts["word"] > 0 or not (counts["number"] or counts["known"])
        is_header &= not (counts["number"] >= counts["word"] > 0 and counts["known"] >= counts["new"])
        # Years are numbers that serve as names.
        is_data = not counts["word"] and (counts["known"] > 0 or not counts["new"])
        is_data &= counts["number"] > 0 or counts["known"] >= counts["new"]
    if not is_header and (is_positions or not is_data):
        raise UserError(
            f"row {number} ({quoted(', '.join(cells))}) could be column names or data. "
            "Say which with --header or --no-header."
        )
    if not (is_header or expected):
        note(f"Row {number} looks like data, so the columns are named by position (--header overrides).")
    return is_header
