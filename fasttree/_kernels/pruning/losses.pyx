"""What each node would lose on some rows if it were a leaf."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, log
from libc.stdint cimport int64_t

import numpy as np

from fasttree._kernels.base.arrays cimport data_of

cnp.import_array()


cdef enum Loss:
    MISCLASSIFICATION
    SQUARED_ERROR
    ABSOLUTE_ERROR
    POISSON


cdef dict LOSSES = {
    "misclassification": MISCLASSIFICATION,
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
}


cdef inline double loss_of(Loss loss, double actual, double predicted) noexcept nogil:
    if loss == MISCLASSIFICATION:
        return actual != predicted
    if loss == SQUARED_ERROR:
        return (actual - predicted) * (actual - predicted)
    if loss == ABSOLUTE_ERROR:
        return fabs(actual - predicted)
    if actual == 0:
        return 2 * predicted
    # A prediction of 0 has infinite deviance, which would hide every other difference between two trees.
    return max(2 * (actual * log(1 / max(predicted / actual, DBL_EPSILON)) - actual + predicted), 0)


def sum_losses(parents, predictions, leaves, truth, weights, str loss_name, double unit):
    """[2, 2, node]: the weighted sums of the loss and of its square, over the rows that reach a node and over
    those that end there.

    `predictions` is [node, output] and `truth` is [row, output]. A row's loss is its mean over outputs, in `unit`s.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const double* predicted = <double*>data_of(predictions, cnp.NPY_FLOAT64)
    cdef const int64_t* leaf = <int64_t*>data_of(leaves, cnp.NPY_INT64)
    cdef const double* actual = <double*>data_of(truth, cnp.NPY_FLOAT64)
    cdef const double* weight = <double*>data_of(weights, cnp.NPY_FLOAT64)
    cdef Loss loss = LOSSES[loss_name]
    cdef int64_t row, node, part, output, n_nodes = len(parents), n_rows = len(leaves), n_outputs = truth.shape[1]
    cdef double row_loss, divisor = unit * n_outputs
    moments = np.zeros((2, 2, n_nodes))
    cdef double* sums = <double*>data_of(moments, cnp.NPY_FLOAT64)
    with nogil:
        for row in range(n_rows):
            node = leaf[row]
            while node >= 0:
                row_loss = 0
                for output in range(n_outputs):
                    row_loss += loss_of(loss, actual[row * n_outputs + output], predicted[node * n_outputs + output])
                row_loss /= divisor
                for part in range(1 + (node == leaf[row])):
                    sums[part * n_nodes + node] += weight[row] * row_loss
                    sums[(2 + part) * n_nodes + node] += weight[row] * row_loss * row_loss
                node = parent[node]
    return moments
