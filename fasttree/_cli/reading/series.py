"""Small steps on a polars column that already has a type."""

from collections.abc import Container, Sequence

import polars as pl

from fasttree._cli.messages import UserError


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def check_splittable(column: pl.Series, remedy: str = "") -> None:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise UserError(f"column {column.name!r} holds {column.dtype}, which a tree cannot split.{remedy}")


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as a text file would have it."""
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def as_categorical(column: pl.Series, dtype: type[pl.DataType], names: Container[str]) -> pl.Series:
    """The library finds neither an order nor numbers in a Categorical."""
    return column.cast(pl.Categorical) if column.dtype == dtype and column.name in names else column


def without_nan(column: pl.Series) -> pl.Series:
    return column.fill_nan(None) if column.dtype.is_float() and column.is_nan().any() else column


def without_na_values(column: pl.Series, na_values: Sequence[str]) -> pl.Series:
    """--missing for a typed column, in which -999 stands for -999.0 too."""
    if na_values and column.dtype.is_numeric():
        numbers = pl.Series(na_values).cast(pl.Float64, strict=False).drop_nulls().to_list()
        is_na = column.cast(pl.Float64).is_in(numbers)
    elif na_values and is_text(column.dtype):
        is_na = column.cast(pl.String).is_in(list(na_values))
    else:
        return column
    return column.clear(len(column)).zip_with(is_na.fill_null(False), column)
