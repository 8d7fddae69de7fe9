"""The format's version, and the steps from each earlier one.

Any change to what is written, a new parameter included, takes a new version, a step here, and a new folder of
kept files in the tests.
"""

from collections.abc import Callable
from typing import Any

from fasttree._storage.errors import ModelFileError, require

FORMAT_VERSION = 1
# By version: from a description in it to one in the next. A step's input is as yet unchecked.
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
        description = UPGRADES[step](description)
    return description
