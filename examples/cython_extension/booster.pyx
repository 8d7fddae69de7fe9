"""Gradient boosting for two classes: whole trees by Newton steps, and prediction from them."""

import numpy as np

from libc.math cimport exp
from libc.stdint cimport int64_t

from fasttree.engine cimport (
    FASTTREE_L2,
    FASTTREE_MAX_DEPTH,
    FASTTREE_NEWTON,
    FASTTREE_OK,
    fasttree_context,
    fasttree_context_free,
    fasttree_context_new,
    fasttree_error_message,
    fasttree_grow,
    fasttree_import,
    fasttree_node,
    fasttree_predict,
    fasttree_set_option,
    fasttree_set_values,
    fasttree_table_of,
    fasttree_tree,
    fasttree_tree_free,
    fasttree_tree_node,
)

fasttree_import()


cdef int check(int status) except -1 nogil:
    if status != FASTTREE_OK:
        raise ValueError(fasttree_error_message(status).decode())
    return 0


def score_new_rows(bins, const double[::1] labels not None, new_rows, int n_trees, int depth, double rate):
    """The log odds of some new rows, from an engine.Bins and a label of 0 or 1 for each of its rows."""
    cdef const double[:, ::1] X = bins.as_numbers(new_rows)
    cdef int64_t i, n_rows = bins.shape[0], n_new = len(X)
    cdef double[::1] scores = np.zeros(n_rows), new_scores = np.zeros(n_new), steps = np.empty(n_new)
    cdef double[:, ::1] pairs = np.empty((n_rows, 2))
    cdef int64_t[::1] leaves = np.empty(n_rows, np.int64)
    cdef fasttree_context* context
    cdef fasttree_tree* tree = NULL
    cdef fasttree_node leaf
    cdef double chance
    if len(labels) != n_rows:
        raise ValueError("There must be a label for each row.")

    check(fasttree_context_new(fasttree_table_of(bins), &context))
    try:
        check(fasttree_set_values(context, &pairs[0, 0], 2, NULL, FASTTREE_NEWTON))
        check(fasttree_set_option(context, FASTTREE_MAX_DEPTH, depth))
        check(fasttree_set_option(context, FASTTREE_L2, 1))
        with nogil:
            for _ in range(n_trees):
                for i in range(n_rows):
                    chance = 1 / (1 + exp(-scores[i]))
                    pairs[i, 0], pairs[i, 1] = chance - labels[i], chance * (1 - chance)
                check(fasttree_grow(context, NULL, n_rows, &leaves[0], n_rows, &tree))
                for i in range(n_rows):
                    check(fasttree_tree_node(tree, leaves[i], &leaf))
                    scores[i] += rate * leaf.value[0]
                check(fasttree_predict(tree, &X[0, 0], 8, n_new, X.strides[0], X.strides[1], NULL, &steps[0], n_new))
                for i in range(n_new):
                    new_scores[i] += rate * steps[i]
                fasttree_tree_free(tree)
                tree = NULL
    finally:
        fasttree_tree_free(tree)
        fasttree_context_free(context)
    return np.asarray(new_scores)
