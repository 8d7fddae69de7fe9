"""The C API's table of functions, in the capsule that fasttree_import opens."""

from cpython.pycapsule cimport PyCapsule_New

from fasttree._kernels.api cimport contexts, histograms, splits, tables
from fasttree.engine cimport FASTTREE_API_VERSION, FASTTREE_NOT_NUMERIC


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
        "A target is NaN, beyond 1e150 in size, or negative under the Poisson criterion.",
        "A weight is NaN or negative, or the weights' sum is infinite.",
        "The criterion is unknown, or is for the other kind of target.",
        "No target has been set.",
        "The feature is categorical, so it has no thresholds.",
    };
    /* In C, so that the compiler holds each function against its declaration in the header. */
    #define FILL_API(api, ...) do { fasttree_api filled = {__VA_ARGS__}; *(api) = filled; } while (0)
    """
    const char** MESSAGES
    void FILL_API(fasttree_api* api, ...)


cdef const char* error_message(int status) noexcept nogil:
    if 0 <= status <= FASTTREE_NOT_NUMERIC:
        return MESSAGES[status]
    return "The error code is unknown."


cdef fasttree_api api
FILL_API(
    &api,
    FASTTREE_API_VERSION,
    error_message,
    tables.table_new,
    tables.table_free,
    tables.table_shape,
    tables.table_feature,
    contexts.context_new,
    contexts.context_free,
    contexts.set_classes,
    contexts.set_values,
    contexts.set_leaf_limits,
    histograms.histogram,
    splits.score_thresholds,
    splits.best_split,
    splits.partition,
)
capsule = PyCapsule_New(&api, FASTTREE_CAPSULE, NULL)
address = <size_t>&api
