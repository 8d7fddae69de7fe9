"""The sizes that a training table and its target may have."""

# Rows are counted in 32 bits, and the router keeps a column's number in 28.
MAX_ROWS = 2**30 - 1
MAX_COLUMNS = 2**28 - 1
# Every node keeps a share for each class, so a leaf for each of this many takes 34 GB.
MAX_CLASSES = 2**16
# Up to here, numbers are taken as classes however few rows each has.
MAX_RARE_CLASSES = 1000
USE_A_REGRESSOR = "To predict a number, use a regressor such as DecisionTreeRegressor."


def check_size(n_rows: int, n_columns: int) -> None:
    if not n_rows:
        raise ValueError("X has no rows.")
    for count, limit, things in ((n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise ValueError(f"X has {count:,} {things}. The limit is {limit:,}.")


def check_class_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(f"y has {n_classes:,} classes. The limit is {MAX_CLASSES:,}. {USE_A_REGRESSOR}")


def check_length(n_targets: int, n_rows: int) -> None:
    if n_targets != n_rows:
        raise ValueError(f"y has {n_targets} values, but X has {n_rows} rows.")
