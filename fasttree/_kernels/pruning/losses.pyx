"""What each node would lose on some rows if it were a leaf."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, log
from libc.stdint cimport int64_t

import numpy as np

from fasttree._kernels.common.arrays cimport data_of

cnp.import_array()


cdef enum Loss:
    MISCLASSIFICATION
    BRIER
    LOG_LOSS
    SQUARED_ERROR
    ABSOLUTE_ERROR
    POISSON


cdef dict LOSSES = {
    "misclassification": MISCLASSIFICATION,
    "brier": BRIER,
    "log_loss": LOG_LOSS,
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
}


cdef struct Predictions:
    const double* values  # [node, output, width]: class shares, or one number.
    const double* squares  # [node, output]: the sum of the squared values.
    const int64_t* n_rows  # By node.
    int64_t n_outputs
    int64_t width


cdef inline double loss_of(
    Loss loss, const Predictions* predictions, int64_t node, int64_t output, double actual
) noexcept nogil:
    cdef int64_t at = node * predictions.n_outputs + output
    cdef double share, prior, predicted = predictions.values[at * predictions.width]
    if loss == BRIER or loss == LOG_LOSS:
        if actual < 0:  # A class that the tree does not know favours no node.
            return 0
        share = predictions.values[at * predictions.width + <int64_t>actual]
        if loss == BRIER:
            return max(1 - 2 * share + predictions.squares[at], 0)
        # A share of 0 would lose infinitely much. So the node gets one more row, divided as the root's are, and
        # a class that the root lacks too counts there as half a row.
        prior = predictions.values[output * predictions.width + <int64_t>actual] or 0.5 / predictions.n_rows[0]
        return -log((predictions.n_rows[node] * share + prior) / (predictions.n_rows[node] + 1))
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


def sum_losses(parents, values, node_rows, leaves, truth, weights, str loss_name, double unit):
    """[2, 2, node]: the weighted sums of the loss and of its square, over the rows that reach a node and over
    those that end there.

    `values` is [node, output, class] for the losses of class shares, and [node, output, 1] for the others.
    `truth` is [row, output]. A row's loss is its mean over outputs, in `unit`s.
    """
    cdef const int64_t* parent = <int64_t*>data_of(parents, cnp.NPY_INT64)
    cdef const int64_t* leaf = <int64_t*>data_of(leaves, cnp.NPY_INT64)
    cdef const double* actual = <double*>data_of(truth, cnp.NPY_FLOAT64)
    cdef const double* weight = <double*>data_of(weights, cnp.NPY_FLOAT64)
    cdef Loss loss = LOSSES[loss_name]
    cdef int64_t row, node, part, output, n_nodes = len(parents), n_rows = len(leaves), n_outputs = truth.shape[1]
    cdef double row_loss, divisor = unit * n_outputs
    squares = np.einsum("noc,noc->no", values, values) if loss == BRIER else np.empty(0)
    cdef Predictions predictions = Predictions(
        <double*>data_of(values, cnp.NPY_FLOAT64),
        <double*>data_of(squares, cnp.NPY_FLOAT64),
        <int64_t*>data_of(node_rows, cnp.NPY_INT64),
        n_outputs,
        values.shape[2],
    )
    moments = np.zeros((2, 2, n_nodes))
    cdef double* sums = <double*>data_of(moments, cnp.NPY_FLOAT64)
    with nogil:
        for row in range(n_rows):
            node = leaf[row]
            while node >= 0:
                row_loss = 0
                for output in range(n_outputs):
                    row_loss += loss_of(loss, &predictions, node, output, actual[row * n_outputs + output])
                row_loss /= divisor
                for part in range(1 + (node == leaf[row])):
                    sums[part * n_nodes + node] += weight[row] * row_loss
                    sums[(2 + part) * n_nodes + node] += weight[row] * row_loss * row_loss
                node = parent[node]
    return moments
