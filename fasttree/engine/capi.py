"""The functions and constants of `fasttree.h`, without their prefix, for ctypes and Numba.

Every pointer is a `void *`: pass `array.ctypes`, `bins.address`, or 0 for NULL. Nothing here can tell
an array's type or length, so these are as unforgiving as C is.
"""

import ctypes as _ctypes

import numpy as _np

from fasttree._kernels.capi.functions import address as _address

MAX_BINS = 1 << 24
MAX_CLASSES = 1 << 16

OK = 0
NOT_IMPORTED = 1
NO_MEMORY = 2
BAD_ARGUMENT = 3
SHORT_BUFFER = 4
BAD_CODE = 5
BAD_ROW = 6
BAD_FEATURE = 7
BAD_LABEL = 8
BAD_VALUE = 9
BAD_WEIGHT = 10
BAD_CRITERION = 11
NO_TARGET = 12
NOT_NUMERIC = 13
INTERRUPTED = 14
FAILED = 15

GINI = 0
ENTROPY = 1
GAIN_RATIO = 2
SQUARED_ERROR = 3
ABSOLUTE_ERROR = 4
POISSON = 5
NEWTON = 6

MAX_DEPTH = 0
MAX_LEAF_NODES = 1
MIN_IMPURITY_DECREASE = 2
MAX_FEATURES = 3
CATEGORY_PENALTY = 4
SEED = 5
N_THREADS = 6
L2 = 7

# The layout of a fasttree_split.
SPLIT = _np.dtype(
    [
        ("feature", _np.int64),
        ("code", _np.int64),
        ("missing_left", _np.int64),
        ("n_left", _np.int64),
        ("threshold", _np.float64),
        ("score", _np.float64),
    ],
    align=True,
)
# That of a fasttree_node. The last two are addresses.
NODE = _np.dtype(
    [
        *(
            (name, _np.int64)
            for name in ("left", "right", "feature", "missing_left", "n_rows", "n_categories")
        ),
        *((name, _np.float64) for name in ("threshold", "weight", "impurity")),
        *((name, _np.uintp) for name in ("value", "categories")),
    ],
    align=True,
)

_function, _status = _ctypes.CFUNCTYPE, _ctypes.c_int
_P, _N, _F = _ctypes.c_void_p, _ctypes.c_int64, _ctypes.c_double  # A pointer, an integer and a real number.


class _Functions(_ctypes.Structure):
    _fields_ = (
        ("version", _N),
        ("error_message", _function(_ctypes.c_char_p, _status)),
        ("table_new", _function(_status, _P, _N, _N, _N, _N, _N, _P, _P, _P)),
        ("table_free", _function(None, _P)),
        ("table_shape", _function(_status, _P, _P, _P, _P)),
        ("table_feature", _function(_status, _P, _N, _P, _P)),
        ("context_new", _function(_status, _P, _P)),
        ("context_free", _function(None, _P)),
        ("set_classes", _function(_status, _P, _P, _N, _P, _N)),
        ("set_values", _function(_status, _P, _P, _N, _P, _N)),
        ("set_leaf_limits", _function(_status, _P, _N, _F)),
        ("histogram", _function(_status, _P, _P, _N, _P, _N, _P, _N)),
        ("score_thresholds", _function(_status, _P, _P, _N, _N, _P, _P, _N, _P)),
        ("best_split", _function(_status, _P, _P, _N, _P, _N, _P, _P, _N)),
        ("partition", _function(_status, _P, _P, _N, _N, _P, _N, _P, _P)),
        ("set_statistics", _function(_status, _P, _P, _N, _P, _P, _P, _N, _P)),
        ("set_option", _function(_status, _P, _N, _F)),
        ("set_monotonic", _function(_status, _P, _P)),
        ("grow", _function(_status, _P, _P, _N, _P, _N, _P)),
        ("grow_message", _function(_ctypes.c_char_p, _P)),
        ("tree_free", _function(None, _P)),
        ("tree_object", _function(_ctypes.py_object, _P)),
        ("tree_shape", _function(_status, _P, _P, _P, _P)),
        ("tree_node", _function(_status, _P, _N, _P)),
        ("predict", _function(_status, _P, _P, _N, _N, _N, _N, _P, _P, _N)),
    )


_table = _Functions.from_address(_address)

API_VERSION: int = _table.version
error_message = _table.error_message
table_new = _table.table_new
table_free = _table.table_free
table_shape = _table.table_shape
table_feature = _table.table_feature
context_new = _table.context_new
context_free = _table.context_free
set_classes = _table.set_classes
set_values = _table.set_values
set_leaf_limits = _table.set_leaf_limits
histogram = _table.histogram
score_thresholds = _table.score_thresholds
best_split = _table.best_split
partition = _table.partition
set_statistics = _table.set_statistics
set_option = _table.set_option
set_monotonic = _table.set_monotonic
grow = _table.grow
grow_message = _table.grow_message
tree_free = _table.tree_free
tree_object = _table.tree_object
tree_shape = _table.tree_shape
tree_node = _table.tree_node
predict = _table.predict
