"""A decision list: split the rows, set the smaller side aside as a rule, and go on with the larger."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from fasttree.engine cimport (
    FASTTREE_GINI,
    FASTTREE_OK,
    fasttree_best_split,
    fasttree_context,
    fasttree_context_free,
    fasttree_context_new,
    fasttree_error_message,
    fasttree_import,
    fasttree_partition,
    fasttree_set_classes,
    fasttree_split,
    fasttree_table_of,
)

fasttree_import()


cdef int check(int status) except -1 nogil:
    if status != FASTTREE_OK:
        raise ValueError(fasttree_error_message(status).decode())
    return 0


def fit(bins, const int64_t[::1] labels not None, int64_t n_classes, int max_rules):
    """Each rule's feature, threshold, side and number of rows, from an engine.Bins of numeric columns."""
    cdef int64_t n_rows = bins.shape[0], n_features = bins.shape[1], n_codes = bins.n_codes, n_left
    cdef int64_t[::1] rows = np.arange(n_rows, dtype=np.int64)
    cdef uint8_t[::1] flags = np.empty(n_codes, np.uint8)
    cdef int64_t* rest = &rows[0]
    cdef uint8_t* goes_left = &flags[0]
    cdef fasttree_context* context
    cdef fasttree_split split
    if len(labels) != n_rows:
        raise ValueError("There must be a label for each row.")

    rules = []
    check(fasttree_context_new(fasttree_table_of(bins), &context))
    try:
        check(fasttree_set_classes(context, &labels[0], n_classes, NULL, FASTTREE_GINI))
        for _ in range(max_rules):
            with nogil:
                check(fasttree_best_split(context, rest, n_rows, NULL, n_features, &split, goes_left, n_codes))
                if split.feature < 0:
                    break
                check(fasttree_partition(context, rest, n_rows, split.feature, goes_left, n_codes, rest, &n_left))
            if 2 * n_left <= n_rows:
                rules.append((split.feature, split.threshold, "<=", n_left))
                rest, n_rows = rest + n_left, n_rows - n_left
            else:
                rules.append((split.feature, split.threshold, ">", n_rows - n_left))
                n_rows = n_left
    finally:
        fasttree_context_free(context)
    return rules
