"""The keyword arguments that every picture of a tree takes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from fasttree._export.names import Names
from fasttree._export.subject import check_count


class Options(TypedDict, total=False):
    max_depth: int | None
    max_nodes: int | None
    feature_names: Names | None
    class_names: Names | bool | None
    title: str | None
    label: Literal["all", "root", "none"]
    filled: bool
    fill_colors: Sequence[Any] | Mapping[Any, Any] | None
    rounded: bool
    impurity: bool
    node_ids: bool
    proportion: bool
    precision: int


DEFAULTS: Options = {
    "max_depth": None,
    "max_nodes": None,
    "feature_names": None,
    "class_names": None,
    "title": None,
    "label": "all",
    "filled": True,
    "fill_colors": None,
    "rounded": True,
    "impurity": False,
    "node_ids": False,
    "proportion": False,
    "precision": 3,
}


def read_options(given: Options, caller: str) -> Options:
    for name in given:
        if name not in DEFAULTS:
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
    options = DEFAULTS | given
    check_count("precision", options["precision"])
    for name, number in (("max_depth", options["max_depth"]), ("max_nodes", options["max_nodes"])):
        if number is not None:
            check_count(name, number)
    if options["label"] not in ("all", "root", "none"):
        raise ValueError(f"label must be 'all', 'root' or 'none', got {options['label']!r}.")
    if isinstance(options["class_names"], bool):  # scikit-learn's switch. Classes are always named here.
        options["class_names"] = None
    return options
