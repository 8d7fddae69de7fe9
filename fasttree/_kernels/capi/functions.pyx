"""The C API: its table of functions, in the capsule that fasttree_import opens, and a class for Python."""

cimport numpy as cnp
from cpython.exc cimport PyErr_Clear, PyErr_SetInterrupt
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset, strncpy

import numpy as np

from fasttree._kernels.bins.gather cimport read_codes
from fasttree._kernels.bins.matrix cimport (
    BinMatrix, CodeArray, FeatureGroup, MatrixView, bytes_per_row, check_codes, copy_codes, group_of, lane_of, n_bins_of
)
from fasttree._kernels.bins.partition cimport Rule, cut_at, has_threshold, midway, partition, release_rule
from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, PyGILState_GetThisThreadState, allocate, release, reserve
from fasttree._kernels.common.types cimport NARROW_CODES, row_t
from fasttree._kernels.common.workspace cimport Scratch, Workspace, empty_scratch, release_workspace, take, take_zeros
from fasttree._kernels.criteria.criterion cimport NodeStats, find_criterion
from fasttree._kernels.criteria.stats cimport (
    LeafParams, Summary, Targets, count_plain_sums, count_stored_slots, gather_plain_channels, score_unit
)
from fasttree._kernels.grow.nodes cimport divide_rows, largest_branch, open_root
from fasttree._kernels.grow.problem cimport TrainingData
from fasttree._kernels.histogram.histogram cimport (
    Channels, Histogram, HistogramLayout, StoredHistogram, add_to_layout, begin_layout, clear_stored, count_stored,
    find_group, plan_layout, read_channel, stored_bytes
)
from fasttree._kernels.predict.packing cimport PackedNode, PackedTree
from fasttree._kernels.predict.tree cimport BATCH_ROWS, Predictor, Tile, route_batch
from fasttree._kernels.split.find cimport find_split, score_thresholds
from fasttree._kernels.split.search cimport (
    SUBSET, THRESHOLD, Features, Search, Split, SplitParams, all_features, clear_split
)
from fasttree.engine cimport (
    FASTTREE_ABSOLUTE_ERROR, FASTTREE_API_VERSION, FASTTREE_BAD_ARGUMENT, FASTTREE_BAD_CODE, FASTTREE_BAD_CRITERION,
    FASTTREE_BAD_FEATURE, FASTTREE_BAD_LABEL, FASTTREE_BAD_ROW, FASTTREE_BAD_VALUE, FASTTREE_BAD_WEIGHT,
    FASTTREE_ENTROPY, FASTTREE_GAIN_RATIO, FASTTREE_GINI, FASTTREE_MAX_BINS, FASTTREE_MAX_CLASSES, FASTTREE_NOT_NUMERIC,
    FASTTREE_NO_MEMORY, FASTTREE_NO_TARGET, FASTTREE_OK, FASTTREE_POISSON, FASTTREE_SHORT_BUFFER,
    FASTTREE_SQUARED_ERROR, FASTTREE_FAILED, FASTTREE_INTERRUPTED, FASTTREE_L2, FASTTREE_NEWTON, fasttree_gain,
    fasttree_node, fasttree_split, fasttree_value
)

cnp.import_array()


cdef extern from "fasttree.h":
    const char* FASTTREE_CAPSULE
    ctypedef struct fasttree_api:
        pass


cdef extern from * nogil:
    """
    /* In the order of the error codes. */
    static const char *const MESSAGES[] = {
        "No error.",
        "fasttree_import() was not called.",
        "fasttree ran out of memory.",
        "A pointer is NULL, or a size or limit is out of range.",
        "A buffer is too short.",
        "A code is above its feature's number of bins.",
        "A row number is outside the table.",
        "A feature number is outside the table.",
        "A label is negative, or is not below the number of classes.",
        "A target is NaN, beyond 1e150 in size, or negative as a Hessian or under the Poisson criterion.",
        "A weight is NaN or negative, or the weights' sum is infinite.",
        "The criterion is unknown, is for the other kind of target, or is only for whole trees.",
        "No target has been set.",
        "The feature is categorical, so it has no thresholds.",
        "Growth was interrupted.",
        "No tree could be grown. fasttree_grow_message says why.",
    };
    /* In C, so that the compiler holds each function against its declaration in the header. */
    #define FILL_API(api, ...) do { fasttree_api filled = {__VA_ARGS__}; *(api) = filled; } while (0)
    """
    const char** MESSAGES
    void FILL_API(fasttree_api* api, ...)


# Kernels raise MemoryError, and the C API returns a code. So an entry point hands `guarded` its work, which takes a
# struct of the arguments and returns a status.
ctypedef int (*Work)(void* call) except -1 nogil
ctypedef int (*UncheckedWork)(void* call) noexcept nogil


cdef extern from "Python.h" nogil:
    const int PyGILState_UNLOCKED
    void PyEval_RestoreThread(void* state)
    void PyGILState_Release(int earlier)
    bint Py_IsInitialized()


cdef void forget_error() noexcept with gil:
    PyErr_Clear()


cdef inline int guarded(Work work, void* call) noexcept nogil:
    """`except` needs the GIL, so the cast keeps Cython from looking for the exception."""
    cdef bint had_state = PyGILState_GetThisThreadState() != NULL
    cdef int status = (<UncheckedWork><void*>work)(call)
    if status != -1:
        return status
    forget_error()
    if not had_state:
        PyEval_RestoreThread(PyGILState_GetThisThreadState())
        PyGILState_Release(PyGILState_UNLOCKED)
    return FASTTREE_NO_MEMORY


cdef const char* api_error_message(int status) noexcept nogil:
    if 0 <= status <= FASTTREE_FAILED:
        return MESSAGES[status]
    return "The error code is unknown."


include "tables.pxi"
include "contexts.pxi"
include "histograms.pxi"
include "splits.pxi"
include "handles.pxi"
include "leaves.pxi"
include "trees.pxi"

cdef fasttree_api api
FILL_API(
    &api,
    FASTTREE_API_VERSION,
    api_error_message,
    api_table_new,
    api_table_free,
    api_table_shape,
    api_table_feature,
    api_context_new,
    api_context_free,
    api_set_classes,
    api_set_values,
    api_set_leaf_limits,
    api_histogram,
    api_score_thresholds,
    api_best_split,
    api_partition,
    api_set_statistics,
    api_set_option,
    api_set_monotonic,
    api_grow,
    api_grow_message,
    api_tree_free,
    api_tree_object,
    api_tree_shape,
    api_tree_node,
    api_predict,
)
capsule = PyCapsule_New(&api, FASTTREE_CAPSULE, NULL)
address = <size_t>&api
