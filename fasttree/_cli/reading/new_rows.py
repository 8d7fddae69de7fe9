"""Reading a file for a fitted model, a block at a time, with the types that its columns had in training."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fasttree._cli.messages import MissingFlagError, RowCount, UserError, flag, listed, note, quoted
from fasttree._cli.reading.csv import CsvReader
from fasttree._cli.reading.layout import LIBSVM_LABEL, ExpectedSchema, Layout
from fasttree._cli.reading.options import CsvDialect, TextOptions
from fasttree._cli.reading.roles import check_libsvm_target, find_column, refuse_patterns
from fasttree._cli.reading.series import as_text, check_splittable, is_text, without_na_values, without_nan
from fasttree._cli.reading.source import Source, open_source
from fasttree._cli.reading.values import DATE, KINDS, NUMBER, ByFormat, Kind, UniqueValues, normalize
from fasttree._data.schema import ColumnType
from fasttree._data.spellings import MISSING_MARKS
from fasttree._export.subject import list_classes, read_labels
from fasttree._phrases import counted, suggest

CODE = re.compile(r"0\d+|\d{16,}")  # As a float, it would lose digits.


class Block(NamedTuple):
    features: pl.DataFrame  # Or a libsvm file's SparseTable.
    truth: pl.Series | None  # Numbers, or the text of classes.
    kept: list[pl.Series]  # As they are written.


class NewRows:
    def __init__(
        self, source: Source, model: Any, dialect: CsvDialect, options: TextOptions, target: str | None
    ) -> None:
        self.source, self.n_rows, layout = source, 0, source.layout
        features, types, _ = read_labels(model)
        is_named = model._schema.names is not None
        names = layout.used_names
        if is_named and not (layout.has_header and dialect.has_header):
            names = _name_by_position(layout, features, dialect)
        # From the name that the model or the user knows to the reader's own.
        own_names = layout.names if len(names) == len(layout.names) else layout.used_names
        self._own_names = dict(zip(names, own_names, strict=True))
        self.names = list(names)
        self.target = None if target is None else find_column(target, self.names, "--target")

        others = [name for name in self.names if name != self.target]
        if not is_named and len(others) == len(features):
            found = [self._own_names[name] for name in others]
        else:
            # A column with no name and no value so far may still be one of the model's.
            every_name = {name: name for name in layout.unnamed} | self._own_names
            found = [every_name[name] for name in _find_features(features, list(every_name), is_named)]
        self._features = dict(zip(features, found, strict=True))

        self._own_target = None if self.target is None else self._own_names[self.target]
        self._converter = ColumnConverter(layout, options, dialect, self._own_target)
        for (name, own), trained in zip(self._features.items(), types, strict=True):
            if not trained.is_blank:
                self._converter.expect(own, trained, name)
        if self._own_target in found:
            raise UserError(f"--target: the model predicts from {self.target!r}, so that is not its target.")
        if self._own_target is not None:
            self._converter.expect(self._own_target, _type_target(model), dialect.target)

    def blocks(self, action: str, kept: Sequence[str]) -> Iterator[Block]:
        layout, target = self.source.layout, self._own_target
        copied = {name: self._own_names[name] for name in kept}
        numeric = {name for name, column in self._converter.values.items() if column.kind is NUMBER}
        typed = numeric.difference(copied.values())
        first_row, reader = layout.first_row, self.source.reader
        refuse_patterns([*self._features, *self._features.values(), *kept], "Rename it.")
        read = {*self._features.values(), *copied.values(), target}
        needed = [name for name in layout.names if name in read]
        # Only the empty cell is missing, since polars would apply any other rule to the kept columns too.
        for cells in self.source.blocks(action, needed, typed, [""], target or ""):
            remarks = reader.remarks if isinstance(reader, CsvReader) and target is None else []
            columns = self._converter.convert(cells, first_row, remarks)
            first_row += cells.height
            blank = pl.repeat(None, cells.height, dtype=pl.Float64, eager=True)
            features = pl.DataFrame(
                [columns.get(own, blank).alias(name) for name, own in self._features.items()]
            )
            truth = None if target is None else columns[target]
            copies = [cells.get_column(own).alias(name) for name, own in copied.items()]
            if isinstance(reader, CsvReader):
                copies = [column.str.strip_chars() for column in copies]
                if not (is_row := pl.Series(~reader.is_blank[: cells.height])).all():
                    features, copies = features.filter(is_row), [column.filter(is_row) for column in copies]
                    truth = None if truth is None else truth.filter(is_row)
            self.n_rows += features.height
            yield Block(features, truth, copies)
        if n_blank := first_row - layout.first_row - self.n_rows:
            note(f"Skipped {counted(n_blank, 'blank line')}.")
        for name, matcher in self._converter.matchers.items():
            matcher.report(name, name == target)


class LibsvmRows(NewRows):
    def __init__(
        self, source: Source, model: Any, dialect: CsvDialect, options: TextOptions, target: str | None
    ) -> None:
        if model._schema.names is not None:
            raise UserError("the model finds its columns by name, but those of a libsvm file have none.")
        if target != dialect.target:
            check_libsvm_target(target)
        self.source, self.n_rows, self.names = source, 0, [LIBSVM_LABEL]
        self.target = None if target is None else LIBSVM_LABEL
        self._width, self._dialect, self._options = model.n_features_in_, dialect, options
        self._converter = ColumnConverter(source.layout, options, dialect, self.target)
        if self.target:
            self._converter.expect(self.target, _type_target(model), None)

    def blocks(self, action: str, kept: Sequence[str]) -> Iterator[Block]:
        first = 0 if self._dialect.is_libsvm else self._options.first_index
        for features, labels in self.source.sparse_blocks(action, self._options.na_values):
            lowest, highest = features.indices.min(initial=self._width), features.shape[1] - 1
            if first is None and lowest > 0 and highest < self._width:
                raise MissingFlagError(
                    "the file does not show whether the model's first column has index 0 or 1. "
                    "Give --first-index."
                )
            first = int(lowest > 0) if first is None else first
            # A column that the model's own training file lacked was 0 there, so no split needs it.
            if not self._dialect.is_libsvm and (lowest < first or highest >= first + self._width):
                raise UserError(
                    f"the file has index {lowest if lowest < first else highest}, but the model's columns "
                    f"run from {first} to {first + self._width - 1}."
                )
            features.resize(features.height, first + self._width)
            truth = self._converter.convert(labels.to_frame(), self.n_rows + 1, []).get(LIBSVM_LABEL)
            self.n_rows += features.height
            yield Block(features[:, first:], truth, [labels] * len(kept))
        for name, matcher in self._converter.matchers.items():
            matcher.report(name, True)


def _type_target(model: Any) -> ColumnType:
    return (
        ColumnType("category", tuple(list_classes(model)[0])) if hasattr(model, "classes_") else ColumnType()
    )


@contextmanager
def open_new_rows(
    path: Path, model: Any, dialect: CsvDialect, options: TextOptions, target: str | None = None
) -> Iterator[NewRows]:
    # A libsvm file needs no help with its layout, and its model may have millions of columns.
    features, types = ([], ()) if dialect.is_libsvm else read_labels(model)[:2]
    expected = ExpectedSchema(
        frozenset(map(normalize, features)),
        frozenset(map(normalize, [*features, *dialect.columns])),
        frozenset(normalize(str(category)) for trained in types for category in trained.levels),
        dialect.separator,
        dialect.is_libsvm,
    )
    merged = replace(options, missing=tuple(dict.fromkeys((*dialect.missing, *options.missing))))
    with open_source(path, merged, expected) as source:
        yield (LibsvmRows if source.is_libsvm else NewRows)(source, model, dialect, merged, target)


def _name_by_position(layout: Layout, features: Sequence[str], dialect: CsvDialect) -> list[str]:
    """If either file has no header, the new one has the old one's columns, or those but the target."""
    orders = [dialect.columns, [name for name in dialect.columns if name != dialect.target], features]
    used = layout.used_names
    if layout.has_header and set(features) <= set(used):
        return used
    for width in (len(layout.names), len(used)):
        for order in orders:
            if len(order) == width:
                return list(order)
    raise UserError(
        f"the file has {counted(len(used), 'column')}, which without a header can be matched only by "
        f"position. The model needs {len(features):,}: {listed(features)}."
    )


def _find_features(features: Sequence[str], names: list[str], is_named: bool) -> list[str]:
    """By name, in any letter case, and never by position."""
    exact, wanted = set(names), set(features)
    by_normalized = {normalize(name): name for name in names if name not in wanted}
    found = [name if name in exact else by_normalized.pop(normalize(name), None) for name in features]
    absent = [name for name, match in zip(features, found, strict=True) if match is None]
    if absent and not is_named:
        raise UserError(
            f"the model's {len(features):,} columns have no names, so the file must have just those, in "
            f"order. It has {len(names):,}."
        )
    if absent:
        hint = suggest(absent[0], by_normalized.values()) or f"It has {listed(names)}."
        raise UserError(
            f"the file lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(list(map(repr, absent)))}. {hint}"
        )
    return [name for name in found if name is not None]


@dataclass
class _ValueColumn:
    kind: Kind | None  # `None` for durations, which text cannot hold.
    trained_format: str | None
    na_values: Sequence[str]
    format: str | None = None  # Set by the first block in which it matters, and then kept.


class ColumnConverter:
    """Gives each block's columns the types that they had in training."""

    def __init__(self, layout: Layout, options: TextOptions, dialect: CsvDialect, target: str | None) -> None:
        self._layout, self._options, self._dialect, self._target = layout, options, dialect, target
        self.values: dict[str, _ValueColumn] = {}
        self.matchers: dict[str, CategoryMatcher] = {}
        self._shown: dict[Kind, set[str]] = {kind: set() for kind in KINDS.values()}

    def expect(self, name: str, trained: ColumnType, trained_name: str | None) -> None:
        format = self._dialect.formats.get(trained_name or "")
        if trained.kind == "category":
            is_exact = self._layout.separator is None and self._dialect.separator is None
            self.matchers[name] = CategoryMatcher(trained.levels, self._options, format, is_exact)
        else:
            na_values = [*self._options.na_values, *(MISSING_MARKS if trained.is_text else ())]
            self.values[name] = _ValueColumn(KINDS.get(trained.kind), format, na_values)

    def convert(self, cells: pl.DataFrame, first_row: int, remarks: Sequence[str]) -> dict[str, pl.Series]:
        """The expected columns of one block. `remarks` are missing where they do not fit."""
        columns = {column.name: column for column in cells}
        for name in (*self.values, *self.matchers):
            check_splittable(columns[name])
        by_format = {name: self._read(columns[name], first_row, remarks) for name in self.values}
        converted = {
            name: without_na_values(self._choose(columns[name], own, first_row), self._options.missing)
            for name, own in by_format.items()
        }
        for name, matcher in self.matchers.items():
            converted[name] = matcher.match(columns[name], first_row, name == self._target)
        return converted

    def _read(self, cells: pl.Series, first_row: int, remarks: Sequence[str]) -> ByFormat:
        values = self.values[cells.name]
        kind = values.kind
        if not is_text(cells.dtype):
            cells = without_nan(cells)
            if self._layout.separator is None or values.format == "comma":
                return {values.format or "": cells}
            by_format = {"point": cells}
        elif kind is None:
            raise UserError(f"column {cells.name!r} held durations in training, which only Parquet can hold.")
        else:
            cells = cells.cast(pl.String)
            for remark in remarks:
                if not any(parsed.count() for parsed in kind.read(pl.Series([remark])).values()):
                    cells = cells.set(cells.str.strip_chars().eq_missing(remark), None)
            by_format = self._parse(cells, kind, values.format, first_row)
        if kind and len(by_format) == 1 and not values.format:
            self._shown[kind].update(by_format)
        return by_format

    def _parse(self, cells: pl.Series, kind: Kind, format: str | None, first_row: int) -> ByFormat:
        plain = kind.read_plain(cells)
        if plain and (format is None or format in plain):
            return {format: plain[format]} if format else plain
        unique = UniqueValues(cells, self.values[cells.name].na_values)
        if unique.values.is_empty():
            return dict.fromkeys(kind.read(unique.values), cells.clear(len(cells)).cast(pl.Float64))
        by_format = kind.read(unique.values)
        allowed = {format: by_format[format]} if format else by_format
        if complete := unique.keep_complete(allowed):
            return complete
        remedy, finding = unique.describe_invalid(allowed, kind, first_row)
        if others := unique.keep_complete(by_format):
            raise UserError(
                f"column {finding}, though the rows above were read as with {flag(kind.flag, str(format))}. "
                f"Correct the file, or give {flag(kind.flag, next(iter(others)))}."
            )
        raise UserError(f"column {finding}. Correct the file{remedy and ', or give ' + remedy}.")

    def _choose(self, cells: pl.Series, by_format: ByFormat, first_row: int) -> pl.Series:
        values = self.values[cells.name]
        kind, format = values.kind, next(iter(by_format))
        if kind is None or not kind.flag or not format or values.format:
            return by_format[format]
        if len(by_format) > 1:
            fallback = kind.resolve_ambiguity(cells, by_format, self._layout.separator, first_row)
            if fallback is None:
                return by_format[format]
            if isinstance(chosen := self._break_tie(values, kind) or fallback, UserError):
                raise chosen
            format = chosen
        if values.trained_format not in (None, format):
            note(f"Column {cells.name!r} is read as with {flag(kind.flag, format)}, unlike in training.")
        values.format = format
        return by_format[format]

    def _break_tie(self, values: _ValueColumn, kind: Kind) -> str | None:
        """The flag, then what this file's other columns show, and then the training file's format."""
        if given := self._options.decimal if kind is NUMBER else self._options.date_order:
            return given
        saved = values.trained_format
        # A file with another separator comes from elsewhere, and may well have another decimal mark.
        if kind is NUMBER and self._layout.separator != self._dialect.separator:
            saved = None
        shown = self._shown[kind]
        # Where the training file mixed its formats, one column says nothing of another.
        formats = {other.trained_format for other in self.values.values() if other.kind is kind} - {None}
        return next(iter(shown)) if len(shown) == 1 and not (len(formats) > 1 and saved) else saved


class CategoryMatcher:
    """A cell is the category with its text, or else the only one that differs from it just in spelling."""

    def __init__(
        self, known: Sequence[Any], options: TextOptions, format: str | None, is_exact: bool
    ) -> None:
        """`format` is that of the training file's numbers or dates.

        `is_exact` means that neither file is text, so that a space or an NA is a part of a value.
        """
        self._categories, self._format, self._is_exact, self._unseen = known, format, is_exact, RowCount()
        # A model that was fitted in Python may have categories of any type.
        self._is_text = all(isinstance(category, str) for category in known)
        self._texts = [str(category) for category in known]
        self._by_text = {text: index for index, text in enumerate(self._texts)}
        self._by_normalized = _index_unique([normalize(text) for text in self._texts])
        usual = () if is_exact else options.na_values
        self._na_values = [
            *options.missing,
            *(na for na in usual if normalize(na) not in self._by_normalized),
        ]

    def match(self, cells: pl.Series, first_row: int, is_target: bool) -> pl.Series:
        """The categories or, for a target, their text. A new one stays as it is written where it can."""
        gives_text = self._is_text or is_target
        if self._is_exact and not gives_text:
            return cells
        cells = as_text(cells)
        written = cells.unique().drop_nulls().to_list()
        # Most blocks hold nothing but the categories' own text.
        if gives_text and all(text in self._by_text and text not in self._na_values for text in written):
            return cells

        unique = UniqueValues(cells, self._na_values, cleans=not self._is_exact)
        values = unique.values.to_list()
        found = [self._by_text.get(value, self._by_normalized.get(normalize(value))) for value in values]
        if None in found and self._by_value:
            parsed_values = self._parse_values(unique.values, self._format)
            pairs = zip(found, parsed_values, strict=True)
            found = [self._by_value.get(value) if i is None else i for i, value in pairs]
        if None in found:
            rows = unique.rows_with(pl.Series([index is None for index in found]))
            self._unseen.add(len(rows), first_row + rows[0], cells[rows[0]].strip())
        if gives_text:
            texts = [value if i is None else self._texts[i] for i, value in zip(found, values, strict=True)]
            return unique.expand(pl.Series(texts, dtype=pl.String))
        is_uniform = len(set(map(type, self._categories))) == 1
        categories = [None if index is None else self._categories[index] for index in found]
        return unique.expand(pl.Series(categories, dtype=None if is_uniform else pl.Object))

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        """Empty unless every category is a number or a date."""
        if not self._texts or not all(re.search(r"\d", text) for text in self._texts):
            return {}
        parsed_values = self._parse_values(pl.Series(self._texts), "point")
        return {} if None in parsed_values else _index_unique(parsed_values)

    def _parse_values(self, texts: pl.Series, format: str | None) -> list[Any]:
        """1.0 is 1, but among codes 007 is not 7. What can be read in two ways means nothing."""
        by_format = NUMBER.read(texts) | DATE.read(texts)
        parsed_values = []
        for text, *parsed in zip(texts, *by_format.values(), strict=True):
            fits = {name: value for name, value in zip(by_format, parsed, strict=True) if value is not None}
            choices = {fits[format]} if format in fits else set(fits.values())
            is_code = self._is_text and CODE.fullmatch(text)
            parsed_values.append(choices.pop() if len(choices) == 1 and not is_code else None)
        return parsed_values

    def report(self, name: str, is_target: bool) -> None:
        if (unseen := self._unseen).count:
            fate = "The model cannot get those right." if is_target else "It is treated as missing."
            n_rows = counted(unseen.count, "row")
            where = f"first {quoted(unseen.example)} at row {unseen.first_row}"
            note(f"Column {name!r} has a value that training never saw in {n_rows}, {where}. {fate}")


def _index_unique(keys: Sequence[Any]) -> dict[Any, int]:
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}
