"""The format's version, and the steps from each earlier one.

See "Changing the format" in docs/model-format.md.
"""

import re
from collections.abc import Callable
from typing import Any

from fasttree import __version__
from fasttree._storage.records import Flaw, ModelFileError, require

FORMAT_VERSION = 2
_RELEASE = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})")
# What fits of format 1 did, before there were parameters to say so.
_IMPLIED_BY_FORMAT_1: dict[str, dict[str, Any]] = {
    "C45Classifier": {"min_gap": 1e-5},
    "DecisionTreeClassifier": {"category_penalty": 0.0, "ccp_scoring": "accuracy"},
    "DecisionTreeRegressor": {"category_penalty": 0.0},
    "ID3Classifier": {"ccp_scoring": "accuracy"},
}


def _state_implied_parameters(description: Any) -> Any:
    """An estimator that was not fitted gets the defaults of today."""
    match description:
        case {"estimator": str(name), "parameters": dict(given), "fit": dict()}:
            return description | {"parameters": _IMPLIED_BY_FORMAT_1.get(name, {}) | given}
    return description


# By version: from a description in it, as yet unchecked, to one in the next.
UPGRADES: dict[int, Callable[[Any], Any]] = {1: _state_implied_parameters}


def check_version(version: int, subject: str) -> None:
    require(version >= 1, f"there is no format {version}")
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{subject} is from a newer fasttree: it has format {version}, and this release reads up to "
            f"format {FORMAT_VERSION}. Upgrade fasttree."
        )


def upgrade(description: Any, version: int) -> Any:
    for step in range(version, FORMAT_VERSION):
        if step in UPGRADES:
            description = UPGRADES[step](description)
    return description


def explain_flaw(flaw: Flaw, subject: str, description: Any) -> ModelFileError:
    """A later release may add parameters, values for them and estimators, and keep the format's version."""
    release = _read_release(description.get("release") if type(description) is dict else None)
    if release > _read_release(__version__):
        return ModelFileError(
            f"{subject} is from a newer fasttree, {'.'.join(map(str, release))}, and {__version__} cannot "
            f"read it: {flaw}. Upgrade fasttree."
        )
    return ModelFileError(f"{subject} is damaged: {flaw}.")


def _read_release(text: object) -> tuple[int, ...]:
    found = _RELEASE.match(text) if type(text) is str else None
    return tuple(map(int, found.groups())) if found else ()
