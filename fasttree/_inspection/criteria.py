"""For functions that take either kind of target, and tell which from the criterion's name."""

from collections.abc import Iterator
from contextlib import contextmanager

from fasttree._growth.criteria import CRITERIA
from fasttree._growth.limits import Criterion

REGRESSION_ADVICE = "To score splits of a number, give criterion='squared_error'."


def check_criterion(criterion: object, known: dict[str, Criterion] = CRITERIA) -> None:
    if not (isinstance(criterion, str) and criterion in known):
        raise ValueError(f"criterion must be one of {list(known)}, got {criterion!r}.")


@contextmanager
def explaining_fractions(advice: str) -> Iterator[None]:
    """Replace the estimators' advice on fractional labels, which is to use another estimator."""
    try:
        yield
    except ValueError as error:
        if not str(error).startswith("Unknown label type: continuous"):
            raise
        raise ValueError(f"y has fractional values, which are not classes. {advice}") from None
