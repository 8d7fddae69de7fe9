"""scikit-learn's base classes where it is installed, and stand-ins where it is not."""

import inspect
from typing import TYPE_CHECKING, Any, Self

__all__ = [
    "UNUSED",
    "BaseEstimator",
    "Bunch",
    "ClassifierMixin",
    "DataConversionWarning",
    "NotFittedError",
    "RegressorMixin",
    "get_config",
]

UNUSED = "unused"


class BaseEstimator:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(inspect.signature(type(self)).parameters)}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise ValueError(
                    f"Invalid parameter {name!r} for {self}. Valid parameters are: {list(known)}."
                )
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


class Bunch(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class ClassifierMixin:
    pass


class RegressorMixin:
    pass


class NotFittedError(ValueError, AttributeError):
    pass


class DataConversionWarning(UserWarning):
    pass


def get_config() -> dict[str, Any]:
    return {"display": "diagram"}


if not TYPE_CHECKING:
    try:
        from sklearn import get_config
        from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
        from sklearn.exceptions import DataConversionWarning, NotFittedError
        from sklearn.utils import Bunch
        from sklearn.utils.metadata_routing import UNUSED
    except ImportError:
        pass
