"""The error for a saved model that cannot be opened."""


class ModelFileError(ValueError):
    """The file is not a model, or is cut short, damaged, or from a later release of fasttree."""

    __module__ = "fasttree"


class Flaw(Exception):
    """What is impossible about a description. Whoever knows where that came from reports it."""


def require(holds: object, flaw: str) -> None:
    if not holds:
        raise Flaw(flaw)
