"""From a table to a learning problem: which rows, which columns and which task."""

import re

import polars as pl

from fasttree._cli.learning.problem import Problem
from fasttree._cli.learning.summary import count_categories, holds_categories, name_kind
from fasttree._cli.messages import UserError, flag, note, quoted
from fasttree._cli.reading.columns import MAX_GUESSED_CLASSES
from fasttree._cli.reading.kinds import as_text
from fasttree._cli.reading.roles import Roles
from fasttree._cli.reading.stored import Table, select
from fasttree._data.out_of_core.parquet import INDEX_NAME
from fasttree._phrases import counted

# With fewer distinct values than this, a column may look like an identifier by chance.
MIN_IDENTIFIER_VALUES = 10
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number)$)|[a-z]I[dD]$")
# What a first column with no name is called here, and by pandas.
UNNAMED = ("column_1", "Unnamed: 0")


def define_problem(table: Table, roles: Roles, has_header: bool = True) -> Problem:
    target = table.get_column(roles.target)
    if target.count() < 2:
        raise UserError(
            f"{roles.target!r} has a value in {counted(target.count(), 'row')}, too few to train on."
        )
    others = [name for name in table.columns if name != roles.target]
    for name in filter(INDEX_NAME.fullmatch, others.copy()):
        if name not in (*roles.numeric, *roles.categorical):
            others.remove(name)
            note(f"Left out column {name!r}, a data frame's index ({flag('--numeric', name)} keeps it).")
    while len(others) > 1 and others[0] not in (*roles.numeric, *roles.categorical):
        if not _counts_rows(table.get_column(others[0]), has_header):
            break
        name = others.pop(0)
        note(f"Left out column {name!r}: it numbers the rows ({flag('--numeric', name)} keeps it).")
    weights = None if roles.weights is None else roles.weights.filter(target.is_not_null()).to_numpy()
    if target.has_nulls():
        note(f"Left out {counted(target.null_count(), 'row')} with no value for {roles.target!r}.")
        table, target = table.filter(target.is_not_null()), target.drop_nulls()

    kinds = {
        column.name: name_kind(column)
        for column in (select(table, others) if others else ())
        if column.name in roles.categorical or _is_worth_learning(column)
    }
    if not kinds:
        raise UserError(f"there is no column left from which to predict {roles.target!r}.")
    is_classification = _choose_classification(target, roles.task)
    target = _as_labels(target) if is_classification else _as_amounts(target)
    return Problem(select(table, kinds), kinds, target, is_classification, weights)


def _counts_rows(column: pl.Series, has_header: bool) -> bool:
    """In a file that is sorted by its target, such a column would predict even the held-out rows."""
    if not column.dtype.is_numeric() or column.has_nulls():
        return False
    if has_header and column.name in UNNAMED:  # A frame's index, which may be filtered or shuffled.
        return _is_whole(column) and column.n_unique() == len(column)
    is_telling = len(column) > MIN_IDENTIFIER_VALUES or IDENTIFIER_NAME.search(column.name)
    return bool(is_telling) and column[0] in (0, 1) and (column.cast(pl.Float64).diff() == 1).all()


def _is_worth_learning(column: pl.Series) -> bool:
    """False for names and free text, which fit the training rows perfectly and say nothing of others."""
    if _looks_like_names(column):
        note(
            f"Left out column {column.name!r}: most of its values are distinct, like names or identifiers "
            f"({flag('--categorical', column.name)} keeps it)."
        )
        return False
    if column.dtype.is_numeric() and column.count() > MIN_IDENTIFIER_VALUES and _numbers_rows(column):
        note(
            f"Column {column.name!r} looks like an identifier: it has another whole number in each row "
            f"({flag('--drop', column.name)} leaves it out)."
        )
    return True


def _looks_like_names(column: pl.Series) -> bool:
    return (
        holds_categories(column)
        and _mostly_distinct(column)
        and count_categories(column) > MIN_IDENTIFIER_VALUES
    )


def _numbers_rows(column: pl.Series) -> bool:
    """Distinct whole numbers may be amounts too, so their name, their order or their density must tell."""
    if not _is_whole(column.head(MIN_IDENTIFIER_VALUES)):
        return False
    is_dense = column.max() - column.min() < 2 * len(column)  # type: ignore[operator]
    is_suspect = is_dense or IDENTIFIER_NAME.search(column.name) or column.is_sorted()
    return bool(is_suspect) and _is_whole(column) and column.n_unique() == len(column)


def _mostly_distinct(column: pl.Series) -> bool:
    return 2 * count_categories(column) > column.count()


def _is_whole(numbers: pl.Series) -> bool:
    return (numbers.cast(pl.Int64, strict=False) == numbers).all(ignore_nulls=False) is True


def _choose_classification(target: pl.Series, task: str | None) -> bool:
    n_values = count_categories(target)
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


def _as_amounts(target: pl.Series) -> pl.Series:
    if not (target.dtype.is_numeric() or target.dtype == pl.Boolean):
        raise UserError(
            f"--task regression needs numbers, but {target.name!r} holds {quoted(str(target[0]))}."
        )
    if not target.cast(pl.Float64).is_finite().all():
        raise UserError(
            f"the target {target.name!r} holds infinity. Give --missing inf to leave such rows out."
        )
    return target.cast(pl.Float64)
