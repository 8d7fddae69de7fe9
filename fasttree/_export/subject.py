"""The model that an export is given, and the names to show for its columns and classes."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, TypeVar, cast

from fasttree._data.schema import ColumnType
from fasttree._estimators.base import BaseDecisionTree
from fasttree._estimators.forest import BaseForest
from fasttree._estimators.model import BaseClassifier, BaseModel
from fasttree._export.names import Names, Originals, StandIns, Unnamed, choose_names
from fasttree._tree.tree import Tree

Model = TypeVar("Model", bound=BaseModel)


class Labels(NamedTuple):
    columns: Sequence[str]  # There may be millions: index it.
    types: tuple[ColumnType, ...]
    classes: list[list[str]] | None  # For each output. None for regression.


def as_model(model: Model | Tree) -> Model:
    """A tree from `engine.grow` as an estimator, and anything else as it is."""
    if not isinstance(model, Tree):
        return model
    if not hasattr(model, "to_estimator"):
        raise TypeError("An estimator's tree_ does not know its columns or classes. Pass the estimator.")
    return cast(Model, model.to_estimator())


def read_trees(model: Any, export: str) -> list[Tree]:
    """The trees of a fitted tree or forest."""
    if isinstance(model, BaseForest):
        return [member.rebuild_tree() for member in model._fitted_forest().members]
    if not isinstance(model, BaseDecisionTree):
        raise TypeError(
            f"{export} takes a fasttree tree, not {type(model).__module__}.{type(model).__name__}."
        )
    return [model._fitted_tree()]


def read_tree(model: Any, export: str) -> Tree:
    if isinstance(model, BaseForest):
        raise TypeError(f"{export} takes a fasttree tree, not a forest. Pass one of its estimators_.")
    return read_trees(model, export)[0]


def count_nodes(model: Any, export: str) -> int:
    """Without rebuilding a forest's trees, so that one that is too large is refused at once."""
    if isinstance(model, BaseForest):
        return sum(member.node_count for member in model._fitted_forest().members)
    return read_tree(model, export).node_count


def list_classes(model: Any) -> list[list[Any]]:
    """Each output's classes as plain Python values. Times, which may be finer than Python's, stay NumPy's."""
    outputs = [model.classes_] if model.n_outputs_ == 1 else model.classes_
    return [list(classes) if classes.dtype.kind in "mM" else classes.tolist() for classes in outputs]


def check_count(name: str, number: Any) -> None:
    if not isinstance(number, Integral) or int(number) < 0:
        raise ValueError(f"{name} must be an integer of at least 0, got {number!r}.")


def read_labels(
    model: BaseModel, feature_names: Names | None = None, class_names: Names | None = None
) -> Labels:
    """The names that are given, or else the fitted model's own."""
    schema = model._schema
    n_columns, is_dict = len(schema.types), isinstance(feature_names, Mapping)
    if feature_names is None:
        columns: Sequence[str] = schema.names or StandIns(n_columns)
    elif schema.names is None:
        columns = choose_names("feature_names", feature_names, Unnamed(n_columns, is_dict))
    else:
        own = Originals(schema.names, range(n_columns) if is_dict else ())
        columns = choose_names("feature_names", feature_names, own)
    return Labels(columns, schema.types, _choose_classes(model, class_names))


def _choose_classes(model: BaseModel, given: Names | None) -> list[list[str]] | None:
    if not hasattr(model, "classes_"):
        return None
    if given is None:
        return [list(map(str, own)) for own in cast(BaseClassifier, model)._list_classes()]
    if model.n_outputs_ == 1:
        return [list(choose_names("class_names", given, Originals(model.classes_)))]
    if isinstance(given, Mapping) or len(given) != model.n_outputs_:
        raise ValueError(
            f"class_names must hold a list or a dict for each of the {model.n_outputs_} outputs."
        )
    return [
        list(choose_names("class_names", given[output], Originals(own)))
        for output, own in enumerate(model.classes_)
    ]
