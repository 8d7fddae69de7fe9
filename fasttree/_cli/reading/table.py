"""Reading a whole file to learn from, and deciding what each column of text holds."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fasttree._cli.messages import UserError, flag, note, quoted
from fasttree._cli.reading import parquet
from fasttree._cli.reading.layout import Layout
from fasttree._cli.reading.options import CsvDialect, TextOptions
from fasttree._cli.reading.parquet import DiskTable, ParquetFiles, Table, map_cells, select, write_temporary
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.series import (
    as_categorical,
    as_text,
    check_splittable,
    without_na_values,
    without_nan,
)
from fasttree._cli.reading.source import Source, note_weights
from fasttree._cli.reading.values import DATE, NUMBER, TIME, ByFormat, Kind, UniqueValues, are_codes
from fasttree._data.out_of_core.parquet import Scan
from fasttree._data.spellings import are_lettered_codes
from fasttree._phrases import counted
from fasttree._threads import count_threads, map_tasks

# A table with more cells stays on disk. This many are 540 MB as float64.
MAX_HELD_CELLS = 1 << 26
# A column of decimals goes back to text if any block of it had to stay text.
_join = partial(pl.concat, how="vertical_relaxed", rechunk=False)

# When this share of a column is numbers, the rest are mistakes. Codes such as "2, 3, 4, 5more" stay below it.
INVALID_SHARE = 0.8
# When this share is numbers, the user may expect numbers, and is told that the column is read as categories.
MIXED_SHARE = 0.5
# A kind is ruled out if it fits none of so many rows and so many distinct values, drawn at random.
PROBE_SIZE = 500
# Numbers with more distinct values than this are more often counts or amounts than labels.
MAX_GUESSED_CLASSES = 20

# The kind (`None` for categories and booleans), the formats that fit every cell, and notes for the user.
_Column = tuple[Kind | None, ByFormat, list[str]]


class Reading(NamedTuple):
    table: Table  # Typed, and without the dropped columns.
    roles: Roles  # Under the file's own names.
    dialect: CsvDialect


def read_table(
    source: Source,
    roles: Roles,
    options: TextOptions,
    stack: ExitStack | None = None,
    drops_enums: bool = False,
) -> Reading:
    """Given a `stack`, a large table stays on disk, where it can be read until the stack closes.

    The library cuts an Enum in its order. With `drops_enums`, only a Parquet file's own are left.
    """
    layout = source.layout
    roles = roles.resolve(layout.used_names)
    wanted = [name for name in layout.names if name not in roles.drop]
    table, weights = _gather(source, wanted, roles, options, stack)
    unused = {name for name in layout.unnamed.intersection(wanted) if not table.get_column(name).count()}
    table = select(table, (name for name in wanted if name not in unused))

    formats: dict[str, str] = {}
    if layout.separator is not None:
        table, formats = _type_columns(table, table.columns, layout, options, roles, stack)
        table = _without_empty_rows(table)
    else:
        table = map_cells(table, partial(_check_typed, roles=roles))
        forced = (name for name in wanted if name in roles.numeric)
        if texts := [name for name in forced if not table.get_column(name).dtype.is_numeric()]:
            table, _ = _type_columns(table, texts, layout, options, roles, stack)
    table = map_cells(table, partial(without_na_values, na_values=options.missing))
    if drops_enums:
        unordered = set(roles.categorical if isinstance(source.reader, ParquetFiles) else wanted)
        table = map_cells(table, partial(as_categorical, dtype=pl.Enum, names=unordered))
    if (weights != 1).any():
        note_weights(int((weights == 0).sum()))
        table, roles = table.filter(weights > 0), replace(roles, weights=weights.filter(weights > 0))
    names = [name for name in layout.names if name not in unused]
    dialect = CsvDialect(
        roles.target, names, layout.has_header, layout.separator, [*options.missing], formats
    )
    return Reading(table, roles, dialect)


def _gather(
    source: Source, wanted: list[str], roles: Roles, options: TextOptions, stack: ExitStack | None
) -> tuple[Table, pl.Series]:
    """The cells as the file has them, and any weights. The size of a text file shows only as it is read."""
    weights = pl.Series(dtype=pl.Float64)
    if isinstance(source.reader, ParquetFiles):
        table = DiskTable(dict.fromkeys(wanted, source.reader))
        stays_on_disk = stack and table.height * table.width > MAX_HELD_CELLS
        return table if stays_on_disk else parquet.collect(table), weights
    typed = set(source.layout.names) - {*roles.categorical, roles.target, "*"}  # _join cannot cast "*".
    blocks: list[pl.DataFrame] = []
    scans: list[Scan] = []
    n_cells = 0
    for block in source.blocks("Reading", wanted, typed, options.na_values, roles.target):
        if stack and n_cells > (parquet.BATCH_CELLS if scans else MAX_HELD_CELLS):
            scans.append(write_temporary(_join(blocks), stack))
            blocks, n_cells = [], 0
        blocks.append(pl.DataFrame([block[name] for name in wanted]))
        weights.append(pl.Series(source.weights, dtype=pl.Float64))
        n_cells += block.height * len(wanted)
    if not (stack and scans):
        return _join(blocks), weights
    files = ParquetFiles([*scans, write_temporary(_join(blocks), stack)], mixes_text=True)
    return DiskTable(dict.fromkeys(wanted, files)), weights


def _without_empty_rows(table: Table) -> Table:
    is_empty = pl.repeat(True, table.height, eager=True)
    for column in table:
        is_empty &= column.is_null()
        if not is_empty.any():
            return table
    note(f"Left out {counted(int(is_empty.sum()), 'empty row')}.")
    return table.filter(~is_empty)


def _check_typed(column: pl.Series, roles: Roles) -> pl.Series:
    name = column.name
    check_splittable(column, f" Leave it out with {flag('--drop', name)}.")
    return as_text(column) if name in roles.categorical and column.dtype != pl.Enum else without_nan(column)


def _type_columns(
    table: Table, names: list[str], layout: Layout, options: TextOptions, roles: Roles, disk: ExitStack | None
) -> tuple[Table, dict[str, str]]:
    """The table with these columns typed, and how their numbers and dates are written, where known."""

    def read(thread: int, cells: pl.Series) -> _Column | UserError:
        try:
            return _read_column(cells if layout.separator else as_text(cells), layout, options, roles)
        except UserError as error:  # Raised later, so that the error that is reported is the leftmost.
            return error

    def keep(column: pl.Series) -> Any:
        return ParquetFiles([write_temporary(column.to_frame(), disk)]) if disk and is_on_disk else column

    typed: dict[str, Any] = dict(table.files) if isinstance(table, DiskTable) else table.to_dict()
    chosen, is_on_disk = select(table, names), isinstance(table, DiskTable)
    formats, shown = dict[str, str](), {NUMBER: set[str](), DATE: set[str]()}
    # Columns that fit both formats wait for the others. The last entry decides if those do not.
    waiting: list[tuple[str, Kind, dict[str, Any], str | UserError | None]] = []
    for group in chosen.read_groups() if isinstance(chosen, DiskTable) else [chosen]:
        n_threads = count_threads(pl.thread_pool_size(), group.height * group.width)
        for cells, column in zip(group, map_tasks(read, group.get_columns(), n_threads), strict=True):
            if isinstance(column, UserError):
                raise column
            name, (kind, by_format, notes) = cells.name, column
            for remark in notes:
                note(remark)
            typed[name] = keep(next(iter(by_format.values())).alias(name))
            if kind in shown and len(by_format) == 1:
                (formats[name],) = by_format
                shown[kind].update(by_format)
            elif kind in shown:
                fallback = kind.resolve_ambiguity(
                    as_text(cells), by_format, layout.separator, layout.first_row
                )
                kept = {format: keep(own.alias(name)) for format, own in by_format.items() if fallback}
                waiting.append((name, kind, kept, fallback))
    for name, kind, kept, fallback in waiting:
        given = options.decimal if kind is NUMBER else options.date_order
        format = given or (next(iter(shown[kind])) if len(shown[kind]) == 1 else fallback)
        if isinstance(format, UserError):
            raise format
        if format:
            formats[name], typed[name] = format, kept.get(format, typed[name])
    return replace(table, files=typed) if isinstance(table, DiskTable) else pl.DataFrame(typed), formats


def _read_column(cells: pl.Series, layout: Layout, options: TextOptions, roles: Roles) -> _Column:
    name = cells.name
    if cells.dtype.is_float():
        return NUMBER, {"point": without_nan(cells).rechunk()}, []
    is_categorical, is_numeric = name in roles.categorical, name in roles.numeric
    needs_numbers = is_numeric or (name == roles.target and roles.task == "regression")
    is_settled = is_categorical or needs_numbers
    has_labels = name == roles.target and not is_settled and _has_labels(cells, roles.task)
    if cells.count() and not (is_categorical or has_labels) and (needs_numbers or not are_codes(cells)):
        for kind in (NUMBER,) if is_numeric else (NUMBER, DATE):
            if plain := kind.read_plain(cells):
                return kind, plain, []

    unique = UniqueValues(cells, options.na_values)
    values, notes = unique.values, []
    if values.is_empty():
        return None, {"text": cells.clear(len(cells))}, []
    if has_labels or (not is_settled and are_codes(values)):
        is_categorical, code = True, values[values.str.contains(r"^0\d|\d{19}|[.,]\d+0$").arg_max() or 0]
        notes.append(
            f"Column {name!r} has codes such as {quoted(code)}, "
            f"so it is read as categories ({flag('--numeric', name)} reads it as numbers)."
        )
    if is_categorical:
        return None, {"text": _as_categories(unique, values)}, notes

    for kind in (NUMBER,) if is_numeric else filter(partial(_may_hold, unique), (NUMBER, DATE, TIME)):
        by_format = kind.read(values)
        if complete := unique.keep_complete(by_format):
            return kind, complete, []
        fits = np.any([parsed.is_not_null().to_numpy() for parsed in by_format.values()], axis=0)
        # Distinct values count too, so that one word that fills most of a column does not hide its numbers.
        share = max(np.average(fits, weights=unique.counts.to_numpy()), fits.mean())
        if is_numeric or share >= MIXED_SHARE:
            remedy, finding = unique.describe_invalid(by_format, kind, layout.first_row)
            if is_numeric or (share >= INVALID_SHARE and not are_lettered_codes(values.filter(~fits))):
                raise UserError(
                    f"column {finding}. Correct the file, or give {remedy and remedy + ', '}"
                    f"{flag('--categorical', name)} to read the column as categories, "
                    f"or {flag('--drop', name)}."
                )
            notes.append(f"Column {finding}, so it is read as categories (--missing sets a word aside).")
            break
    return None, {"text": _read_words(unique, notes)}, notes


def _has_labels(cells: pl.Series, task: str | None) -> bool:
    """Whether a target has classes such as 1.1 and 1.10. A regression target has many, or few repeats."""
    labels = cells.drop_nulls().unique()
    if task is None and len(labels) > min(MAX_GUESSED_CLASSES, cells.count() / 2):
        return False
    labels = labels.str.strip_chars().unique()
    fractions = labels.filter(labels.str.contains(r"^\d+[.,]\d*[1-9]0*$"))
    return fractions.str.strip_chars_end("0").n_unique() < len(fractions)


def _may_hold(unique: UniqueValues, kind: Kind) -> bool:
    values = unique.values
    if len(values) > 2 * PROBE_SIZE:
        rows = unique.cells.sample(PROBE_SIZE, with_replacement=True, seed=0).str.strip_chars()
        probe = pl.concat([values.sample(PROBE_SIZE, with_replacement=True, seed=0), rows])
        return any(parsed.count() for parsed in kind.read(probe).values())
    return bool(values.str.contains(r"(?i)\d|inf").any())


def _read_words(unique: UniqueValues, notes: list[str]) -> pl.Series:
    """Booleans, or categories in which "oslo" and "OSLO" take the most common spelling."""
    values, name = unique.values, unique.cells.name
    if (lowercase := values.str.to_lowercase()).is_in(["true", "false"]).all():
        return unique.expand(lowercase == "true")
    if lowercase.equals(values) or lowercase.n_unique() == values.n_unique():
        return _as_categories(unique, values)
    most_common = pl.col("value").sort_by("count", descending=True, maintain_order=True).first()
    spellings = pl.DataFrame({"value": values, "count": unique.counts, "lowercase": lowercase})
    merged = spellings.select(most_common.over("lowercase")).to_series()
    index = (merged != values).arg_true()[0]
    notes.append(
        f"Column {name!r} has values that differ only in letter case, so {quoted(values[index])} is read as "
        f"{quoted(merged[index])} ({flag('--categorical', name)} keeps them apart)."
    )
    return _as_categories(unique, merged)


def _as_categories(unique: UniqueValues, categories: pl.Series) -> pl.Series:
    """An enum, so that nothing later hashes the text again. It is sorted, as text would be."""
    if 2 * len(categories) > len(unique.cells):  # Names, for which a dictionary saves nothing.
        return unique.expand(categories)
    return unique.expand(categories.cast(pl.Enum(categories.unique().sort())))
