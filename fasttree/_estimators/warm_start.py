"""Whether a table's cells mean to a forest's earlier trees what they will mean to its new ones."""

from dataclasses import replace

from fasttree._data.reading.tables import name_column
from fasttree._data.schema import Schema

NEED = "warm_start needs X to have the columns and categories of the earlier fit"


def find_reinterpreted(schema: Schema, earlier: Schema) -> set[int]:
    """The columns that were categories without an order, and now have one or are read as numbers."""
    pairs = enumerate(zip(schema.types, earlier.types, strict=False))
    return {
        column
        for column, (now, then) in pairs
        if then.is_nominal and not then.is_ordered and (now.is_ordered or now.is_text)
    }


def check_same_columns(schema: Schema, earlier: Schema) -> None:
    if (len(schema.types), schema.names) != (len(earlier.types), earlier.names):
        raise ValueError(f"{NEED}, in the same order.")
    for column, (now, then) in enumerate(zip(schema.types, earlier.types, strict=True)):
        is_zone_unknown = then.kind == "category" and then.time_zone is None  # As in format 1.
        if then == (replace(now, time_zone=None) if is_zone_unknown else now):
            continue
        remedy = (
            "It had categories without an order, so list it in categorical_features."
            if column in find_reinterpreted(schema, earlier)
            else "Give it the type and categories that it had, or fit afresh."
        )
        raise ValueError(f"{name_column(column, schema.names)} has changed, and {NEED}. {remedy}")
