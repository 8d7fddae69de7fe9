"""Loading a saved model, and what `train` and `show` say of one."""

from argparse import Namespace
from typing import Any

import fasttree
from fasttree._cli.decisions import choose_focus, replace_costs
from fasttree._cli.flags import DEFAULT_SHOW_CATEGORIES
from fasttree._cli.messages import UserError, note
from fasttree._cli.reading.options import CsvDialect
from fasttree._data.schema import MAX_LISTED_COLUMNS
from fasttree._estimators.forest import BaseForest
from fasttree._export.outcomes import is_weighted
from fasttree._export.subject import list_classes, read_labels
from fasttree._export.tables import align
from fasttree._phrases import counted

MAX_LISTED_IMPORTANCES = 10  # Unless all are no more than twice as many.


def record_model(model: Any) -> dict[str, Any]:
    """For --json."""
    is_forest, is_classifier = isinstance(model, BaseForest), hasattr(model, "classes_")
    classes = list_classes(model) if is_classifier else [None]
    return {
        "estimator": type(model).__name__,
        "task": "classification" if is_classifier else "regression",
        "classes": classes[0] if len(classes) == 1 else classes,
        "n_trees": len(model.estimators_) if is_forest else 1,
        "depth": None if is_forest else int(model.get_depth()),
        "n_leaves": None if is_forest else int(model.get_n_leaves()),
        "importances": _rank_importances(model),
        "costs": None if (costs := model._read_costs()) is None else costs.tolist(),
        "is_weighted": is_weighted(model),
    }


def write_words(export: Any, model: Any, arguments: Namespace, is_folded: bool, **options: Any) -> str:
    """Text or rules. A note tells of lists that were folded without being asked."""
    most = getattr(arguments, "show_categories", DEFAULT_SHOW_CATEGORIES if is_folded else None)
    text: str = export(model, focus=choose_focus(model, arguments), max_categories=most, **options)
    if most and "show_categories" not in arguments and " more}" in text:
        note("Long lists of categories are folded (--show-categories all shows them).")
    return text


def describe_size(model: Any) -> str:
    if isinstance(model, BaseForest):
        return f"Forest: {counted(len(model.estimators_), 'tree')}"
    return f"Tree: depth {model.get_depth()}, {counted(model.get_n_leaves(), 'leaf', 'leaves')}"


def describe_importances(model: Any) -> str:
    used = [(name, f"{share:.3f}") for name, share in _rank_importances(model).items() if share]
    if not used:
        return "No column is used."
    shown = used if len(used) <= 2 * MAX_LISTED_IMPORTANCES else used[:MAX_LISTED_IMPORTANCES]
    text, n_more = align([("Column", "Importance"), *shown], "<>"), len(used) - len(shown)
    return f"{text}\nand {n_more:,} more (--json lists all)" if n_more > 0 else text


def _rank_importances(model: Any) -> dict[str, float]:
    names, importances = read_labels(model).columns, model.feature_importances_
    listed = model.used_features_.tolist() if len(names) > MAX_LISTED_COLUMNS else range(len(names))
    shares = ((names[column], importances.item(column)) for column in listed)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def load_model(arguments: Namespace) -> Any:
    path = arguments.model
    try:
        model = fasttree.load(path)
    except OSError as error:
        raise UserError(f"cannot read the model {str(path)!r}: {error.strerror or error}.") from error
    except fasttree.ModelFileError as error:
        raise UserError(str(error)) from error
    replace_costs(model, arguments.costs)
    return model


def load_predictor(arguments: Namespace) -> tuple[Any, CsvDialect]:
    model = load_model(arguments)
    if model.n_outputs_ != 1:
        raise UserError(
            f"the model has {model.n_outputs_} outputs, and the command takes one. Use it in Python."
        )
    model.n_jobs = arguments.threads
    return model, CsvDialect.from_saved(getattr(model, "_file_reading", None))
