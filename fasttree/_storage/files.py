"""Save a model to a file, and load it."""

import os
from pathlib import Path
from typing import Any

from fasttree._estimators.model import BaseModel, get_parameters
from fasttree._files import write_atomically
from fasttree._fitting.parameters import check_values
from fasttree._storage.envelope import seal, unseal
from fasttree._storage.errors import Flaw, require
from fasttree._storage.models import ESTIMATORS, describe_model, is_fitted, name_estimator, restore_model
from fasttree._storage.values import Unstorable
from fasttree._storage.versions import explain_flaw


def save(model: BaseModel, path: str | os.PathLike[str]) -> None:
    target, name, attributes = Path(path), name_estimator(type(model)), vars(model)
    if name is None or type(model) is not ESTIMATORS[name]:
        raise TypeError(
            f"A model file holds no code, so a {type(model).__name__} would not come back as one. "
            "Use pickle for a subclass."
        )
    if not is_fitted(attributes):
        raise model._not_fitted()
    check_values(get_parameters(model))
    try:
        content = seal(describe_model(name, attributes))
    except Flaw as flaw:
        raise ValueError(f"This model's fitted attributes do not agree: {flaw}.") from None
    except Unstorable as error:
        raise ValueError(_explain_refusal(*error.args)) from None
    write_atomically(target, content)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to a file, in this release or any earlier one. Loading runs no code.

    Raises `ModelFileError` if the file is not a model, or is cut short, damaged or from a later release.
    """
    subject, description = repr(os.fspath(path)), None
    try:
        with open(path, "rb") as file:
            description = unseal(file, subject)
        name, attributes = restore_model(description)
        require(is_fitted(attributes), "it holds no fit")
        model = object.__new__(ESTIMATORS[name])
        vars(model).update(attributes)
        # Prediction and exports read some parameters.
        origins = attributes["_members"]._origins if "_members" in attributes else []
        for estimator in (model, *dict.fromkeys(origin.template for origin in origins)):
            try:
                check_values(get_parameters(estimator))
            except (ValueError, OverflowError) as error:
                raise Flaw(str(error).removesuffix(".")) from error
    except Flaw as flaw:
        raise explain_flaw(flaw, subject, description) from None
    return model


def _explain_refusal(place: tuple[str, ...], what: str) -> str:
    name, advice = ".".join(place), "Use pickle."
    if place[0] == "parameters":
        name, advice = place[1], f"Replace it first, with set_params({place[1]}=...), or use pickle."
    return f"{name} holds {what}, which a model file cannot store. {advice}"
