"""A tree or a forest as one C file: tables in which every split is a search by thresholds, and one loop."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from string import Template
from typing import Literal, NamedTuple

import numpy as np

from fasttree._data.schema import MAX_LISTED_COLUMNS
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseModel
from fasttree._export.c import templates
from fasttree._export.columns import check_columns, drop_unused_columns
from fasttree._export.literals import (
    TIME_KINDS,
    count_microseconds,
    find_aliases,
    find_value_kind,
    to_seconds,
)
from fasttree._export.names import Names
from fasttree._export.partitions import Place, Spans, list_spans, place_at_number, place_at_values
from fasttree._export.subject import Labels, as_model, count_nodes, read_labels, read_trees
from fasttree._tree.decision import CLASS_TIE, COST_TIE, Decision
from fasttree._tree.tree import Tree

# A compiler takes gigabytes for this many.
MAX_NODES = 5_000_000
PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
# All but printable ASCII, less the quote, the backslash, the question mark of trigraphs, and our `@`.
UNSAFE_BYTE = re.compile(rb'[^ -~]|["\\?@]')


class _Test(NamedTuple):
    """A link of 0 or more is another test. Any other is `~end`: a row of values, or past them a blend."""

    limit: float
    column: int
    at_most: int
    above: int
    missing: int


class _Tables:
    def __init__(self, trees: Sequence[Tree], labels: Labels) -> None:
        self.labels = labels
        self.tests: list[_Test] = []
        self.values: dict[tuple[float, ...], int] = {}  # Equal leaves share a row.
        self.blends: list[list[tuple[float, int]]] = []  # Each branch's share and link.
        self.text_columns: set[int] = set()
        self._places: dict[int, Place] = {}
        self._aliases: dict[int, dict[float, float]] = {}  # By column, the category of each other number.
        self.roots = [self._add_tree(tree) for tree in trees]

    def _add_tree(self, tree: Tree) -> int:
        """Children before parents, so that every link is known when it is needed."""
        links = [0] * tree.node_count
        ends = np.flatnonzero(tree._is_end)
        for node, row in zip(ends.tolist(), tree.value[ends].reshape(len(ends), -1).tolist(), strict=True):
            links[node] = ~self.values.setdefault(tuple(row), len(self.values))
        splits = np.flatnonzero(~tree.is_leaf)[::-1]
        arrays = tree.threshold, tree.feature, tree.children_right, tree.missing_go_to_left
        for node, limit, column, right, goes_left in zip(
            splits.tolist(), *(array[splits].tolist() for array in arrays), strict=True
        ):
            column_type, left = self.labels.types[column], node + 1
            if tree.is_binary and column_type.kind != "category":  # Most splits of a large forest.
                missing = links[left if goes_left else right]
                links[node] = self._add_test(_Test(limit, column, links[left], links[right], missing))
                continue
            if tree.unmatched == "blend":
                children = tree.children(node)
                weights = tree.weighted_n_node_samples[children]
                shares = zip((weights / weights.sum()).tolist(), children, strict=True)
                links[node] = ~(len(self.values) + len(self.blends))
                self.blends.append([(share, links[child]) for share, child in shares if share > 0])
            if column not in self._places:
                self._places[column] = self._place_categories(column)
            spans = list_spans(tree, node, self._places[column], column_type)
            if aliases := self._aliases.get(column):
                spans = _add_aliases(spans, aliases)
            links[node] = self._add_split(column, spans, links)
        return links[0]

    def _add_test(self, test: _Test) -> int:
        self.tests.append(test)
        return len(self.tests) - 1

    def _add_split(self, column: int, spans: Spans, links: list[int]) -> int:
        assert spans.missing is not None
        missing = links[spans.missing]
        ends = list(zip((*spans.cuts, math.inf), (links[target] for target in spans.targets), strict=True))
        bands = [end for end, after in pairwise(ends) if end[1] != after[1]] + ends[-1:]
        if len(bands) == 1:
            bands *= 2  # A test is still needed, for the missing values.
        while len(bands) > 1:
            pairs = zip(bands[::2], bands[1::2], strict=False)
            bands = [
                (high, self._add_test(_Test(limit, column, left, right, missing)))
                for (limit, left), (high, right) in pairs
            ] + bands[len(bands) // 2 * 2 :]
        return bands[0][1]

    def _place_categories(self, column: int) -> Place:
        """What stands for each category in a row: the number or time itself, or for text its index."""
        name, column_type = self.labels.columns[column], self.labels.types[column]
        kind, categories = find_value_kind(name, column_type), column_type.levels
        if kind == "category":
            self.text_columns.add(column)
            return place_at_number
        if kind in TIME_KINDS:
            values = [to_seconds(count_microseconds(category)) for category in categories]
        else:
            values = [float(category) for category in categories if float(category) == category]
        if len(set(values)) < len(categories):
            raise ValueError(
                f"Column {name!r} has levels that a C double cannot hold exactly. Make them text."
            )
        self._aliases[column] = {alias: values[index] for alias, index in find_aliases(column_type).items()}
        return place_at_values(np.array(values))


def _add_aliases(spans: Spans, aliases: dict[float, float]) -> Spans:
    """Give each alias a span of its own, which leads where its category's does."""
    cuts = sorted({*spans.cuts, *aliases, *(math.nextafter(alias, -math.inf) for alias in aliases)})
    targets = [spans.targets[bisect_left(spans.cuts, aliases.get(cut, cut))] for cut in cuts]
    return Spans(tuple(cuts), (*targets, spans.targets[-1]), spans.missing)


def export_c(
    model: BaseModel | Tree,
    *,
    prefix: str = "model",
    columns: Literal["all", "used"] = "all",
    feature_names: Names | None = None,
    class_names: Names | None = None,
) -> str:
    """C source that gives what `predict` and `predict_proba` do. Its first lines list its functions.

    Parameters
    ----------
    model : a fitted tree or forest
    prefix : str
        How every name in the file begins, as in `model_predict`, so that a program can hold several models.
    columns : "all" or "used"
        What a row holds: the training table's columns, or only the model's `used_features_`.
    feature_names, class_names : list or dict, optional
        Names to use in place of the model's own. With several outputs, `class_names` has one for each.

    Notes
    -----
    Results agree with Python's to the last bit, except for C4.5's blended probabilities. A category of
    numbers or times goes in as its value. With columns="used", `model_find_column` gives a training column's
    place in the row, or -1. With several outputs, `model_predict` fills an array, and `shares` has
    `model_N_CLASSES` places for each. Text with a NUL or a lone surrogate is refused, and so are categories
    that mix text and numbers or that a double cannot hold.
    """
    model = as_model(model)
    if (n_nodes := count_nodes(model, "export_c")) > MAX_NODES:
        raise ValueError(
            f"The model has {n_nodes:,} nodes, and export_c writes at most {MAX_NODES:,}. Fit a smaller one."
        )
    if not (isinstance(prefix, str) and PREFIX.fullmatch(prefix)):
        raise ValueError(f"prefix must be a letter and then letters, digits or underscores, got {prefix!r}.")
    check_columns(columns)
    trees, labels = read_trees(model, "export_c"), read_labels(model, feature_names, class_names)
    if columns == "used":
        trees, labels, sources = drop_unused_columns(trees, labels)
        naming = _write_names(labels.columns, templates.COLUMN_NAME, sources, is_public=True)
    elif len(labels.columns) > MAX_LISTED_COLUMNS:
        _, used, sources = drop_unused_columns(trees, labels)
        naming = _write_names(used.columns, templates.USED_COLUMN_NAME, sources)
    else:
        naming = _write_names(labels.columns, templates.COLUMN_NAME)
    tables, first = _Tables(trees, labels), trees[0]
    if labels.classes is None:
        functions = templates.REGRESSOR if first.n_outputs == 1 else templates.REGRESSOR_OF_OUTPUTS
    else:
        functions = templates.CLASSIFIER if first.n_outputs == 1 else templates.CLASSIFIER_OF_OUTPUTS
    parts = [
        _write_head(model, trees, labels, [*functions, *templates.SHARED_SIGNATURES], columns == "used"),
        *naming,
        *_write_walk(tables),
        *_write_categories(tables),
        *(_write_blends(tables, first) if tables.blends else [_write_average(model, trees)]),
        *([] if labels.classes is None else _write_classes(labels.classes, model._decision())),
        *(f"{signature}\n{{\n    {body}\n}}\n" for signature, body in functions.items()),
    ]
    return "\n".join(parts).replace("@", prefix)


def _write_real(number: float) -> str:
    """In hexadecimal, which alone every compiler must read exactly."""
    if math.isinf(number):
        return "INFINITY" if number > 0 else "-INFINITY"
    return (
        str(int(number))
        if number.is_integer() and abs(number) < 2**15
        else re.sub(r"\.?0*p", "p", number.hex())
    )


def _encode(text: str) -> bytes:
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise ValueError(f"{text!r} holds a NUL or a lone surrogate, which a C string cannot.")
    return text.encode()


def _write_text(text: str) -> str:
    return '"' + UNSAFE_BYTE.sub(lambda found: b"\\%03o" % found[0][0], _encode(text)).decode() + '"'


def _write_array(declaration: str, rows: Iterable[object]) -> str:
    return f"static const {declaration} = {{\n" + "".join(f"    {row},\n" for row in rows) + "};\n"


def _brace(*items: object) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _write_head(
    model: BaseModel, trees: list[Tree], labels: Labels, signatures: list[str], is_narrowed: bool
) -> str:
    first, signatures = trees[0], signatures + [templates.FIND_SIGNATURE] * is_narrowed
    sizes = {"COLUMNS": first.n_features, "OUTPUTS": first.n_outputs}
    if labels.classes is not None:
        sizes["CLASSES"] = first.max_n_classes
    sizes |= {"VALUES": first.value[0].size, "TREES": len(trees)}
    return Template(templates.HEAD).substitute(
        model_type=("forest" if isinstance(model, BaseForest) else "decision tree"),
        layout="placed by @_find_column" if is_narrowed else "in the order of training",
        prototypes="\n".join(f"{signature};" for signature in signatures),
        sizes=",\n".join(f"    @_N_{name} = {size}" for name, size in sizes.items()),
    )


def _write_names(
    names: Sequence[str], look_up: str, sources: Sequence[int] = (), *, is_public: bool = False
) -> list[str]:
    """With `sources`, the names are of those columns alone."""
    parts = [_write_array("char *const @_column_names[]", map(_write_text, names))]
    if sources:
        signature = "static " * (not is_public) + templates.FIND_SIGNATURE
        parts.append(_write_array("int32_t @_used_columns[]", sources))
        parts.append(Template(templates.FIND_COLUMN).substitute(signature=signature, n_used=len(sources)))
    return [*parts, look_up]


def _write_walk(tables: _Tables) -> list[str]:
    tests = tables.tests or [_Test(0.0, 0, -1, -1, -1)]  # C has no empty arrays.
    return [
        _write_array("struct @_test @_tests[]", (_brace(_write_real(t.limit), *t[1:]) for t in tests)),
        _write_array("int32_t @_roots[]", tables.roots),
        _write_array("double @_values[][@_N_VALUES]", (_brace(*map(_write_real, v)) for v in tables.values)),
        templates.WALK,
    ]


def _write_categories(tables: _Tables) -> list[str]:
    """Only tested columns have theirs listed. For the others, any number will do."""
    entries = sorted(
        (column, _encode(category), category, code)
        for column in tables.text_columns
        for code, category in enumerate(tables.labels.types[column].levels)
    )
    rows = [_brace(_write_text(category), column, code) for column, _, category, code in entries]
    return [
        templates.CATEGORY_ENTRY,
        _write_array("struct @_entry @_levels[]", rows or [_brace('""', -1, -1)]),
        Template(templates.CATEGORY_LOOKUP).substitute(n_categories=max(len(rows), 1)),
    ]


def _write_average(model: BaseModel, trees: list[Tree]) -> str:
    counts_one = isinstance(model, BaseForest) and trees[0].n_classes.tolist() == [2]
    text = templates.AVERAGE.replace("$adjustment", templates.TWO_CLASSES * counts_one)
    return Template(text).substitute(n_trees=len(trees))


def _write_blends(tables: _Tables, tree: Tree) -> list[str]:
    parts, starts = [], [0]
    for blend in tables.blends:
        parts += [_brace(_write_real(share), link) for share, link in blend]
        starts.append(len(parts))
    # At worst, the siblings of every node on a path are waiting.
    n_waiting = [1] * tree.node_count
    for node in range(tree.node_count):
        for child in (children := tree.children(node)):
            n_waiting[child] = n_waiting[node] + len(children) - 1
    return [
        templates.BLEND_PART,
        _write_array("struct @_part @_parts[]", parts),
        _write_array("int32_t @_blends[]", starts),
        Template(templates.BLEND).substitute(most_waiting=max(n_waiting), n_leaves=len(tables.values)),
    ]


def _write_classes(classes: list[list[str]], decision: Decision) -> list[str]:
    names = (_brace(*map(_write_text, own)) for own in classes)
    parts = [
        _write_array("char *const @_class_names[][@_N_CLASSES]", names),
        _write_array("int @_class_order[]", decision.list_order(max(map(len, classes)))),
    ]
    choose, tie = templates.CHOOSE, 0.0 if decision.order is None else CLASS_TIE
    if (regrets := decision.regrets) is not None:
        rows = (_brace(*map(_write_real, row)) for row in regrets.tolist())
        parts.append(_write_array("double @_costs[][@_N_CLASSES]", rows))
        choose, tie = templates.CHOOSE_BY_COSTS, COST_TIE
    return [*parts, Template(choose).substitute(tie=_write_real(tie))]
