"""A split in words, with the column's own name and units."""

import math
from collections.abc import Container, Sequence

from fasttree._data.schema import ColumnType
from fasttree._export.partitions import Region
from fasttree._export.values import list_categories, quote_category, show_text, show_threshold
from fasttree._tree.splits import Branch, list_branches, list_ranks
from fasttree._tree.tree import Tree

FOLDED_CATEGORIES = 5  # So many of a list are left when it is folded.


def describe_split(
    tree: Tree,
    node: int,
    names: Sequence[str],
    types: Sequence[ColumnType],
    gapless: Container[int] = (),
    max_categories: int | None = None,
) -> dict[int, str]:
    """It does not say where missing values go in the `gapless` columns."""
    branches, column = list_branches(tree, node), int(tree.feature[node])
    if column in gapless:
        branches = [branch._replace(takes_missing=False) for branch in branches]
    return describe_branches(branches, names[column], types[column], max_categories)


def describe_branches(
    branches: list[Branch], name: str, column: ColumnType, max_categories: int | None = None
) -> dict[int, str]:
    """Each child's condition. No row meets two, and a branch for all other categories comes last."""
    name = show_text(name)
    conditions: dict[int, str] = {}
    last: dict[int, str] = {}
    for child, lower, upper, codes, takes_missing, takes_others in branches:
        listing = conditions
        if not column.is_nominal:
            condition = _describe_range(name, column, lower, upper)
        elif takes_others and len(branches) == 2 and not codes:
            listed = branches[0].categories + branches[1].categories
            condition = _describe_categories(name, column, listed, False, max_categories)
            if takes_missing and len(listed) == len(column.levels) > 1:
                condition = f"{name} is new"
        else:
            condition = _describe_categories(name, column, codes, True, max_categories)
            if takes_others:
                condition, listing = _or(name, condition, "is another level"), last
        listing[child] = _or(name, condition, "is missing") if takes_missing else condition
    return conditions | last


def describe_region(
    name: str, column: ColumnType, region: Region, max_categories: int | None = None
) -> list[str]:
    """Its alternatives, to be joined by "or". There are none if the column can hold none of its values."""
    name = show_text(name)
    if column.is_cut:
        parts = [_describe_range(name, column, *limits) for limits in _list_runs(region, len(column.levels))]
    elif column.kind == "category":
        parts = [
            _describe_categories(
                name, column, sorted(region.categories), not region.is_inverted, max_categories
            )
        ]
        if region.is_inverted and not region.categories:
            parts = [f"{name} is not missing"]
    elif column.kind == "boolean":
        words = [word for number, word in enumerate(("false", "true")) if region.holds(number)]
        parts = [f"{name} is {'not missing' if len(words) == 2 else words[0]}"] if words else []
    else:
        parts = [
            _describe_range(
                name, column, math.nan if lower is None else lower, math.inf if upper is None else upper
            )
            for lower, upper in region.list_limits()
        ]
    parts = [part for part in parts if part]
    return [*parts, "is missing" if parts else f"{name} is missing"] if region.has_missing else parts


def _list_runs(region: Region, n_categories: int) -> list[tuple[float, float]]:
    """A set of ordered categories as the limits of its unbroken runs."""
    ranks = set(range(n_categories)) - region.categories if region.is_inverted else region.categories
    lowers = sorted(rank - 1 for rank in ranks if rank - 1 not in ranks)
    uppers = sorted(rank for rank in ranks if rank + 1 not in ranks)
    return [
        (math.nan if lower < 0 else lower, math.inf if upper == n_categories - 1 else upper)
        for lower, upper in zip(lowers, uppers, strict=True)
    ]


def _or(name: str, condition: str, other: str) -> str:
    return f"{condition} or {other}" if condition else f"{name} {other}"


def _describe_range(name: str, column: ColumnType, lower: float, upper: float) -> str:
    """Empty for a branch that takes no value."""
    if math.isnan(upper):
        return ""
    if math.isnan(lower) and upper == math.inf:
        return f"{name} is not missing"
    if column.kind == "boolean":
        return f"{name} is {'true' if upper >= 1 else 'false'}"
    if math.isnan(lower):
        return f"{name} <= {show_threshold(upper, column)}"
    if upper == math.inf:
        return f"{name} > {show_threshold(lower, column)}"
    if column.is_cut and len(ranks := list_ranks(lower, upper, column)) == 1:
        return _describe_categories(name, column, ranks, True)
    low, high = show_threshold(lower, column), show_threshold(upper, column)
    return f"{low} < {name} <= {high}" if lower < upper else f"{name} <= {high} or {name} > {low}"


def _describe_categories(
    name: str, column: ColumnType, codes: Sequence[int], is_wanted: bool, most: int | None = None
) -> str:
    listed = list_categories(column, codes)
    if most is not None and len(codes) > most:
        listed = listed[: max(min(most, FOLDED_CATEGORIES), 1)]
    categories = ", ".join(map(quote_category, listed))
    if len(listed) < len(codes):
        categories += f", ... {len(codes) - len(listed):,} more"
    if len(codes) == 1:
        return f"{name} {'==' if is_wanted else '!='} {categories}"
    return f"{name} {'in' if is_wanted else 'not in'} {{{categories}}}" if len(codes) else ""
