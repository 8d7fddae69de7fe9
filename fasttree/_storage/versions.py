"""The format's version, and the steps from each earlier one.

See "Changing the format" in docs/model-format.md.
"""

from collections.abc import Callable
from typing import Any

from fasttree._storage.errors import ModelFileError, require

FORMAT_VERSION = 1
# By version: from a description in it, as yet unchecked, to one in the next. Additions need no step.
UPGRADES: dict[int, Callable[[Any], Any]] = {}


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
