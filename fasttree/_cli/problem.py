"""From a file and the flags to a learning problem: which rows, which columns and which task."""

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Container
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fasttree._cli.flags import CRITERIA, STANDARD_STREAM
from fasttree._cli.messages import MissingFlagError, UserError, as_user_errors, flag, listed, note, quoted
from fasttree._cli.reading.layout import LIBSVM_LABEL
from fasttree._cli.reading.options import CsvDialect, TextOptions
from fasttree._cli.reading.parquet import DiskTable, Table, map_cells, read_batches, select
from fasttree._cli.reading.roles import Roles, check_libsvm_target
from fasttree._cli.reading.series import as_categorical, as_text, is_text
from fasttree._cli.reading.source import Source, open_source
from fasttree._cli.reading.table import MAX_GUESSED_CLASSES, read_table
from fasttree._data.dataset import Dataset, MaxBins
from fasttree._data.out_of_core.parquet import INDEX_NAME
from fasttree._data.spellings import holds_numbers, may_hold_numbers
from fasttree._phrases import counted, suggest

Mask = NDArray[np.bool_]

EXAMPLE_FILE = Path(__file__).parent / "examples" / "penguins.csv"
EXAMPLE_TARGET = "species"
EXAMPLE_CREDIT = "Example data: Palmer penguins, by Kristen Gorman, Allison Horst and Alison Hill (CC0)."

# With fewer distinct values than this, a column may look like an identifier by chance.
MIN_IDENTIFIER_VALUES = 10
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number)$)|[a-z]I[dD]$")
# What a first column with no name is called here, and by pandas.
UNNAMED = ("column_1", "Unnamed: 0")


@dataclass(frozen=True)
class Problem:
    features: Table  # Or a libsvm file's SparseTable.
    kinds: dict[str, str]  # By feature, in words.
    target: pl.Series
    is_classification: bool
    weights: NDArray[np.float64] | None = None  # All above 0.
    numeric_text: Container[str] = ()  # The columns of numbers that a typed file holds as text.

    def __len__(self) -> int:
        return len(self.target)

    @property
    def task(self) -> str:
        return "classification" if self.is_classification else "regression"

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return self.target.n_unique() if self.is_classification else 0

    def rows(self, chosen: Mask | None) -> "Problem":
        """`None` is all of them."""
        if chosen is None or chosen.all():
            return self
        mask = pl.Series(chosen)
        weights = None if self.weights is None else self.weights[chosen]
        return replace(
            self, features=self.features.filter(mask), target=self.target.filter(mask), weights=weights
        )

    def bin(self, max_bins: MaxBins, n_jobs: int | None) -> Dataset:
        """Without the target, of which a large table cannot spare the room for a copy."""
        if isinstance(self.features, DiskTable):
            batches = partial(read_batches, self.features, "Binning")
            return Dataset.from_batches(batches, n_rows=len(self), max_bins=max_bins, n_jobs=n_jobs)
        return Dataset(self.features, max_bins=max_bins, n_jobs=n_jobs)

    def prepare(self, max_bins: MaxBins, n_jobs: int | None) -> Any:
        """The features in a form that the library takes."""
        return self.bin(max_bins, n_jobs) if isinstance(self.features, DiskTable) else self.features


def read_problem(arguments: Namespace, stack: ExitStack | None = None) -> tuple[Problem, CsvDialect]:
    """Given a `stack`, a large table stays on disk until the stack closes."""
    criterion = getattr(arguments, "criterion", None)
    known = [name for names in CRITERIA.values() for name in names]
    if criterion not in (None, *known):
        hint = suggest(str(criterion), known) or f"The criteria are {', '.join(known)}."
        raise UserError(f"--criterion: there is no criterion {criterion!r}. {hint}")

    path, target = arguments.file, arguments.target
    if arguments.example:
        note(EXAMPLE_CREDIT)
        path, target = EXAMPLE_FILE, target or EXAMPLE_TARGET
    roles = Roles(target, arguments.drop, arguments.categorical, arguments.numeric, arguments.task)
    is_c45 = getattr(arguments, "algorithm", None) == "c45"  # It takes an Enum as a nominal attribute.
    options = TextOptions.from_flags(arguments)
    with open_source(path, options) as source:
        if source.is_libsvm:
            problem, dialect = _read_sparse_problem(source, roles, options)
        elif target is None:
            names = listed(source.layout.used_names)
            raise MissingFlagError(f"name the column to predict with --target. The columns are {names}.")
        else:
            table, roles, dialect = read_table(source, roles, options, stack, drops_enums=not is_c45)
            problem = _define_table_problem(path, table, roles, dialect)
    if criterion not in (None, *CRITERIA[problem.task]):
        raise UserError(
            f"--criterion {criterion} is not for {problem.task}. Choose from "
            f"{', '.join(CRITERIA[problem.task])}, or give another --task."
        )
    return problem, dialect


def _read_sparse_problem(source: Source, roles: Roles, options: TextOptions) -> tuple[Problem, CsvDialect]:
    from fasttree._cli.reading.libsvm import join_blocks

    for name in ("drop", "categorical", "numeric"):
        if getattr(roles, name):
            raise UserError(f"--{name} is not for a libsvm file, all of whose columns are numbers.")
    check_libsvm_target(roles.target)
    features, labels = join_blocks(list(source.sparse_blocks("Reading", options.na_values)))
    stored = np.flatnonzero(np.bincount(features.indices))
    note(
        f"Read {counted(features.height, 'row')} and {counted(len(stored), 'column')} in libsvm's format "
        f"from {_name_origin(source.path)}, with {counted(features.nnz, 'value')}."
    )
    target = labels.cast(pl.Float64)
    _check_labelled(target)
    features, target = _without_unlabelled(features, target)
    kinds = {f"x{index}": "numbers" for index in stored.tolist()}
    dialect = CsvDialect(LIBSVM_LABEL, missing=[*options.missing], is_libsvm=True)
    return Problem(features, kinds, *_read_target(target, roles.task)), dialect


def _define_table_problem(path: Path, table: Table, roles: Roles, dialect: CsvDialect) -> Problem:
    numeric_text = _find_numeric_text(table, roles) if dialect.separator is None else set()
    if numeric_text:
        table = map_cells(table, partial(_as_numbers, names=numeric_text))
    _describe_table(path, table)
    problem = define_problem(table, roles, dialect.has_header)
    features = map_cells(problem.features, partial(as_categorical, dtype=pl.String, names=problem.kinds))
    return replace(problem, features=features, numeric_text=numeric_text)


def define_problem(table: Table, roles: Roles, has_header: bool = True) -> Problem:
    target = table.get_column(roles.target)
    _check_labelled(target)
    others = [name for name in table.columns if name != roles.target]
    for name in filter(INDEX_NAME.fullmatch, others.copy()):
        if name not in (*roles.numeric, *roles.categorical):
            others.remove(name)
            note(f"Left out column {name!r}, a data frame's index ({flag('--numeric', name)} keeps it).")
    while len(others) > 1 and others[0] not in (*roles.numeric, *roles.categorical):
        if not _is_row_number(table.get_column(others[0]), has_header):
            break
        name = others.pop(0)
        note(f"Left out column {name!r}: it numbers the rows ({flag('--numeric', name)} keeps it).")
    weights = None if roles.weights is None else roles.weights.filter(target.is_not_null()).to_numpy()
    table, target = _without_unlabelled(table, target)

    kinds = {
        column.name: _name_kind(column)
        for column in (select(table, others) if others else ())
        if column.name in roles.categorical or _is_useful(column)
    }
    if not kinds:
        raise UserError(f"there is no column left from which to predict {roles.target!r}.")
    return Problem(select(table, kinds), kinds, *_read_target(target, roles.task), weights)


def _check_labelled(target: pl.Series) -> None:
    if target.count() < 2:
        raise UserError(
            f"{target.name!r} has a value in {counted(target.count(), 'row')}, too few to train on."
        )


def _without_unlabelled(table: Any, target: pl.Series) -> tuple[Any, pl.Series]:
    if not target.has_nulls():
        return table, target
    note(f"Left out {counted(target.null_count(), 'row')} with no value for {target.name!r}.")
    return table.filter(target.is_not_null()), target.drop_nulls()


def _read_target(target: pl.Series, task: str | None) -> tuple[pl.Series, bool]:
    """The target as the estimators take it, and whether it holds classes."""
    is_classification = _choose_classification(target, task)
    return _as_labels(target) if is_classification else _as_regression_target(target), is_classification


def _is_row_number(column: pl.Series, has_header: bool) -> bool:
    """In a file that is sorted by its target, such a column would predict even the held-out rows."""
    if not column.dtype.is_numeric() or column.has_nulls():
        return False
    if has_header and column.name in UNNAMED:  # A frame's index, which may be filtered or shuffled.
        return _is_whole(column) and column.n_unique() == len(column)
    is_telling = len(column) > MIN_IDENTIFIER_VALUES or IDENTIFIER_NAME.search(column.name)
    return bool(is_telling) and column[0] in (0, 1) and (column.cast(pl.Float64).diff() == 1).all()


def _is_useful(column: pl.Series) -> bool:
    """False for names and free text, which fit the training rows perfectly and say nothing of others."""
    if _looks_like_names(column):
        note(
            f"Left out column {column.name!r}: most of its values are distinct, like names or identifiers "
            f"({flag('--categorical', column.name)} keeps it)."
        )
        return False
    if column.dtype.is_numeric() and column.count() > MIN_IDENTIFIER_VALUES and _looks_like_ids(column):
        note(
            f"Column {column.name!r} looks like an identifier: it has another whole number in each row "
            f"({flag('--drop', column.name)} leaves it out)."
        )
    return True


def _looks_like_names(column: pl.Series) -> bool:
    is_many = is_text(column.dtype) and _count_categories(column) > MIN_IDENTIFIER_VALUES
    return is_many and _mostly_distinct(column)


def _looks_like_ids(column: pl.Series) -> bool:
    """Distinct whole numbers may be amounts too, so their name, their order or their density must tell."""
    if not _is_whole(column.head(MIN_IDENTIFIER_VALUES)):
        return False
    is_dense = column.max() - column.min() < 2 * len(column)  # type: ignore[operator]
    is_suspect = is_dense or IDENTIFIER_NAME.search(column.name) or column.is_sorted()
    return bool(is_suspect) and _is_whole(column) and column.n_unique() == len(column)


def _mostly_distinct(column: pl.Series) -> bool:
    return 2 * _count_categories(column) > column.count()


def _is_whole(numbers: pl.Series) -> bool:
    return (numbers.cast(pl.Int64, strict=False) == numbers).all(ignore_nulls=False) is True


def _choose_classification(target: pl.Series, task: str | None) -> bool:
    n_values = _count_categories(target)
    if task:
        is_classification, reason = task == "classification", "as --task says"
    elif target.dtype.is_temporal() or _looks_like_names(target):
        raise UserError(
            f"the target {target.name!r} has {n_values:,} values such as {quoted(str(target[0]))}, "
            "which look like neither classes nor amounts. Choose another --target, or give "
            "--task classification to make each a class."
        )
    elif not target.dtype.is_numeric():
        is_classification, reason = True, "since it does not hold numbers"
    else:
        is_classification = (
            _is_whole(target)
            and n_values <= MAX_GUESSED_CLASSES
            and (n_values <= 2 or not _mostly_distinct(target))
        )
        reason = (
            "since it holds few distinct whole numbers (--task regression overrides)"
            if is_classification
            else f"since it holds {counted(n_values, 'distinct number')} (--task classification overrides)"
        )
    if is_classification:
        note(f"Classification of {target.name!r} into {counted(n_values, 'class', 'classes')}, {reason}.")
    else:
        note(f"Regression on {target.name!r}, {reason}.")
    return is_classification


def _as_labels(target: pl.Series) -> pl.Series:
    if target.dtype.is_numeric() and _is_whole(target):
        return target.cast(pl.Int64)
    # The classifier refuses fractions as labels, as scikit-learn's does.
    return target if target.dtype == pl.Boolean else as_text(target).cast(pl.Categorical)


def _as_regression_target(target: pl.Series) -> pl.Series:
    if not (target.dtype.is_numeric() or target.dtype == pl.Boolean):
        raise UserError(
            f"--task regression needs numbers, but {target.name!r} holds {quoted(str(target[0]))}."
        )
    target = target.cast(pl.Float64)
    check_finite(target.to_numpy(), target.name)
    return target


def check_finite(target: NDArray[np.float64], name: str | None) -> None:
    if not np.isfinite(target).all():
        raise UserError(f"the target {name!r} holds infinity. Give --missing inf to leave such rows out.")


def _count_categories(column: pl.Series) -> int:
    return column.drop_nulls().n_unique()


def _describe_table(path: Path, table: Table) -> None:
    by_kind = defaultdict(list)
    for column in table:
        by_kind[_name_kind(column)].append(_describe_column(column))
    note(
        f"Read {counted(table.height, 'row')} and {counted(table.width, 'column')} from {_name_origin(path)}."
    )
    for kind, descriptions in by_kind.items():
        note(f"  {kind}: {listed(descriptions)}")


def _name_origin(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else path.name or str(path)


def _name_kind(column: pl.Series) -> str:
    if not column.count():
        return "empty"
    if is_text(column.dtype):
        return "categories"
    if column.dtype == pl.Boolean:
        return "true or false"
    return "dates and times" if column.dtype.is_temporal() else "numbers"


def _describe_column(column: pl.Series) -> str:
    details = []
    if column.count() and is_text(column.dtype):
        details.append(counted(_count_categories(column), "level"))
    if column.count() and column.has_nulls():
        details.append(f"{column.null_count():,} missing")
    return f"{column.name} ({', '.join(details)})" if details else column.name


def _find_numeric_text(table: Table, roles: Roles) -> set[str]:
    """The text columns of a typed file that the library would read as numbers.

    Decided once, so that every part of the rows is read alike.
    """
    names = [name for name in table.columns if name not in (roles.target, *roles.categorical)]
    return {name for name in names if _is_string(table, name) and _holds_numbers(table.get_column(name))}


def _as_numbers(column: pl.Series, names: Container[str]) -> pl.Series:
    if column.name not in names:
        return column
    return column.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)


def _is_string(table: Table, name: str) -> bool:
    """Without reading a row from disk."""
    frame = table.files[name].read([name], 0, 0) if isinstance(table, DiskTable) else table
    return frame.get_column(name).dtype == pl.String


def _holds_numbers(column: pl.Series) -> bool:
    texts, counts = column.drop_nulls().alias("text").value_counts()
    # The filter spares a Python list of millions of names.
    if not may_hold_numbers(texts.filter(texts.str.contains(r"^[^A-Za-z]*\d")).to_list()):
        return False
    name = column.name
    remedy = f"Set it aside with --missing, or give {flag('--categorical', name)} or {flag('--drop', name)}."
    with as_user_errors():
        return holds_numbers(f"column {name!r}", texts.to_list(), counts.to_numpy(), remedy)
