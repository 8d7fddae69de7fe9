"""Reading a file for a fitted model, a block at a time, as its training file was read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from fasttree._cli.messages import UserError, listed, note
from fasttree._cli.reading.cells import TextReader
from fasttree._cli.reading.conforming import Conformer
from fasttree._cli.reading.distinct import fold
from fasttree._cli.reading.layout import ExpectedSchema, Layout
from fasttree._cli.reading.options import CsvDialect, TextOptions
from fasttree._cli.reading.roles import find_column, refuse_patterns
from fasttree._cli.reading.source import Source, open_source
from fasttree._data.schema import ColumnType
from fasttree._export.subject import list_classes, read_labels
from fasttree._phrases import counted, suggest


class Block(NamedTuple):
    features: pl.DataFrame
    truth: pl.Series | None  # Amounts, or the text of classes.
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
            every_name = {name: name for name in layout.spare} | self._own_names
            found = [every_name[name] for name in _find_features(features, list(every_name), is_named)]
        self._features = dict(zip(features, found, strict=True))

        self._own_target = None if self.target is None else self._own_names[self.target]
        self._conformer = Conformer(layout, options, dialect, self._own_target)
        for (name, own), trained in zip(self._features.items(), types, strict=True):
            if not trained.is_blank:
                self._conformer.expect(own, trained, name)
        if self._own_target in found:
            raise UserError(f"--target: the model predicts from {self.target!r}, so that is not its target.")
        if self._own_target is not None:
            classes = tuple(list_classes(model)[0]) if hasattr(model, "classes_") else None
            trained = ColumnType() if classes is None else ColumnType("category", classes)
            self._conformer.expect(self._own_target, trained, dialect.target)

    def blocks(self, action: str, kept: Sequence[str]) -> Iterator[Block]:
        layout, target = self.source.layout, self._own_target
        copied = {name: self._own_names[name] for name in kept}
        typed = self._conformer.numbers.difference(copied.values())
        first_row, reader = layout.first_row, self.source.reader
        refuse_patterns([*self._features, *self._features.values(), *kept], "Rename it.")
        read = {*self._features.values(), *copied.values(), target}
        needed = [name for name in layout.names if name in read]
        # No marks but the empty cell, since polars would apply them to the kept columns too.
        for cells in self.source.blocks(action, needed, typed, [""], target or ""):
            remarks = reader.remarks if isinstance(reader, TextReader) and target is None else []
            columns = self._conformer.conform(cells, first_row, remarks)
            first_row += cells.height
            blank = pl.repeat(None, cells.height, dtype=pl.Float64, eager=True)
            features = pl.DataFrame(
                [columns.get(own, blank).alias(name) for name, own in self._features.items()]
            )
            truth = None if target is None else columns[target]
            copies = [cells.get_column(own).alias(name) for name, own in copied.items()]
            if isinstance(reader, TextReader):
                copies = [column.str.strip_chars() for column in copies]
                if not (is_row := pl.Series(~reader.is_blank[: cells.height])).all():
                    features, copies = features.filter(is_row), [column.filter(is_row) for column in copies]
                    truth = None if truth is None else truth.filter(is_row)
            self.n_rows += features.height
            yield Block(features, truth, copies)
        if n_blank := first_row - layout.first_row - self.n_rows:
            note(f"Skipped {counted(n_blank, 'blank line')}.")
        for name, matcher in self._conformer.matchers.items():
            matcher.report(name, name == target)


@contextmanager
def open_new_rows(
    path: Path, model: Any, dialect: CsvDialect, options: TextOptions, target: str | None = None
) -> Iterator[NewRows]:
    features, types, _ = read_labels(model)
    expected = ExpectedSchema(
        frozenset(map(fold, features)),
        frozenset(map(fold, [*features, *dialect.columns])),
        frozenset(fold(str(category)) for trained in types for category in trained.levels),
        dialect.separator,
    )
    marked = replace(options, missing=tuple(dict.fromkeys((*dialect.missing, *options.missing))))
    with open_source(path, marked, expected) as source:
        yield NewRows(source, model, dialect, marked, target)


def _name_by_position(layout: Layout, features: list[str], dialect: CsvDialect) -> list[str]:
    """If either file has no header, the new one has the old one's columns, or those but the target."""
    orders = [dialect.columns, [name for name in dialect.columns if name != dialect.target], features]
    used = layout.used_names
    if layout.has_header and set(features) <= set(used):
        return used
    for width in (len(layout.names), len(used)):
        for order in orders:
            if len(order) == width:
                return order
    raise UserError(
        f"the file has {counted(len(used), 'column')}, which without a header can be matched only by "
        f"position. The model needs {len(features):,}: {listed(features)}."
    )


def _find_features(features: list[str], names: list[str], is_named: bool) -> list[str]:
    """By name, in any letter case, and never by position."""
    exact, wanted = set(names), set(features)
    by_fold = {fold(name): name for name in names if name not in wanted}
    found = [name if name in exact else by_fold.pop(fold(name), None) for name in features]
    absent = [name for name, match in zip(features, found, strict=True) if match is None]
    if absent and not is_named:
        raise UserError(
            f"the model's {len(features):,} columns have no names, so the file must have just those, in "
            f"order. It has {len(names):,}."
        )
    if absent:
        hint = suggest(absent[0], by_fold.values()) or f"It has {listed(names)}."
        raise UserError(
            f"the file lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listed(list(map(repr, absent)))}. {hint}"
        )
    return [name for name in found if name is not None]
