"""What `fasttree_grow` calls, with a context's settings."""

from ctypes import CFUNCTYPE, c_double, c_int, c_int64, c_void_p
from typing import Any

from numpy.typing import NDArray

from fasttree._growth.custom import Criterion
from fasttree.engine._bins import Bins
from fasttree.engine._grow import grow
from fasttree.engine._tree import GrownTree

# C gives every option as a double. For these, a whole number stands for an integer.
COUNTS = ("max_depth", "max_leaf_nodes", "max_features", "random_state", "n_jobs")
GAIN = CFUNCTYPE(c_double, c_void_p, c_void_p, c_int64, c_void_p)
VALUE = CFUNCTYPE(c_int, c_void_p, c_int64, c_void_p, c_void_p)


def grow_for_c(bins: Bins, y: NDArray[Any], criterion: Any, options: dict[str, Any]) -> GrownTree:
    """A caller's criterion comes as the arguments of `fasttree_set_statistics`, from `gain` on."""
    if not isinstance(criterion, str):
        gain, value, n_outputs, data = criterion
        criterion = Criterion(GAIN(gain), VALUE(value), n_outputs=n_outputs, context=data)
    counts = {name: int(options[name]) for name in COUNTS if name in options and options[name].is_integer()}
    options = {"random_state": 0, **options, **counts}
    return grow(bins, y, criterion=criterion, **options)
