"""How much more a tree errs on its out-of-bag rows when one feature is shuffled among them.

A row's answer can change only at a split on its own path, so only those features are tried, and only from the
first split at which the other row's value goes another way.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.columns cimport Column, find_column, read_cells
from fasttree._kernels.common.compiler cimport is_rare, isunordered
from fasttree._kernels.common.seeds cimport derive_seed
from fasttree._kernels.forest.voting cimport Voter, Voters
from fasttree._kernels.prediction.forks cimport Fork, Layout, first_child, is_split, take_detour

cnp.import_array()

# Keeps the shuffle apart from the other streams that start from a tree's seed.
cdef uint64_t SHUFFLE_STREAM = 0x5AFFULL << 48


cdef struct Trial:
    const Column* columns
    const int32_t* labels  # [row, output], or NULL if there are `targets`.
    const double* targets
    const double* weights  # NULL if all are 1.
    int64_t n_outputs
    int64_t width


cdef struct Turn:
    # A row that has left its path, with another row's value of one feature.
    uint32_t place
    uint32_t feature
    double value


cdef inline double read_cell(const Column* column, int64_t row) noexcept nogil:
    cdef double value
    if column.stored_rows == NULL and column.type_number == cnp.NPY_FLOAT:
        return (<const float*>(column.data + row * column.stride))[0]
    if column.stored_rows == NULL and column.type_number == cnp.NPY_DOUBLE:
        return (<const double*>(column.data + row * column.stride))[0]
    read_cells(column, NULL, row, 1, &value)
    return value


cdef inline uint32_t step(const Layout* layout, uint32_t place, double value) noexcept nogil:
    cdef const Fork* fork = <const Fork*>layout.forks.block + place
    if is_rare(isunordered(fork.threshold, value)):
        return first_child(fork) + take_detour(layout, place, value)
    return (fork.link + (value > fork.threshold)) >> 1


cdef inline void follow_turns(
    const Trial* trial, const Layout* layout, int64_t row, Turn* turns, int64_t n_turns
) noexcept nogil:
    """Take each to its leaf. They step in rounds, so that the processor overlaps their waits for memory."""
    cdef const Fork* fork
    cdef double values[2]  # Indexed, since a branch here could not be predicted.
    cdef bint is_moving = True
    cdef int64_t i
    while is_moving:
        is_moving = False
        for i in range(n_turns):
            fork = <const Fork*>layout.forks.block + turns[i].place
            values[0], values[1] = read_cell(&trial.columns[fork.feature], row), turns[i].value
            turns[i].place = step(layout, turns[i].place, values[fork.feature == turns[i].feature])
            is_moving |= is_split(fork)


cdef double error_at(const Trial* trial, const Voter* voter, const Fork* leaf, int64_t row) noexcept nogil:
    """The share of outputs whose class is wrong, or the mean squared error."""
    cdef const double* values = &leaf.threshold
    cdef int64_t output, k, best, n_classes = trial.width // trial.n_outputs
    cdef double miss, error = 0
    if voter.table != NULL:
        values = voter.table + <int64_t>leaf.threshold * trial.width
    elif trial.labels != NULL:
        return (leaf.threshold > 0.5) != trial.labels[row]
    for output in range(trial.n_outputs):
        if trial.labels == NULL:
            miss = values[output] - trial.targets[row * trial.n_outputs + output]
            error += miss * miss
            continue
        best = 0
        for k in range(1, n_classes):
            best = k if values[output * n_classes + k] > values[output * n_classes + best] else best
        error += best != trial.labels[row * trial.n_outputs + output]
    return error / trial.n_outputs


def shuffle_rows(rows, uint64_t seed):
    """Shuffle in place."""
    cdef int64_t* row = <int64_t*>data_of(rows, cnp.NPY_INT64)
    cdef uint64_t stream = derive_seed(seed ^ SHUFFLE_STREAM, 0)
    cdef int64_t i, other, n = len(rows)
    with nogil:
        for i in range(n - 1, 0, -1):
            other = derive_seed(stream, i) % <uint64_t>(i + 1)
            row[i], row[other] = row[other], row[i]


cdef class Shuffler:
    """A forest with its training table, which is dense or sparse by columns, and the truth as [row, output]."""

    cdef Trial trial
    cdef Voters forest
    cdef object owners

    def __init__(self, Voters forest not None, cells, truth, weights):
        memory = new_array(forest.n_features * sizeof(Column), cnp.NPY_UINT8)
        cdef Column* columns = <Column*>cnp.PyArray_DATA(memory)
        cdef int64_t i
        for i in range(forest.n_tested):
            find_column(cells, forest.tested[i], &columns[forest.tested[i]])
        self.forest, self.owners = forest, (memory, cells, truth, weights)
        self.trial = Trial(columns, NULL, NULL, NULL, truth.shape[1], forest.width)
        if truth.dtype == np.int32:
            self.trial.labels = <int32_t*>data_of(truth, cnp.NPY_INT32)
        else:
            self.trial.targets = <double*>data_of(truth, cnp.NPY_FLOAT64)
        if weights is not None:
            self.trial.weights = <double*>data_of(weights, cnp.NPY_FLOAT64)

    def add_rises(
        self, int64_t tree, int64_t depth, const int64_t[::1] rows, int64_t start, int64_t stop, double[::1] rises
    ):
        """Add to rises[feature] the weighted rise in error of rows[start:stop], in a tree of this depth.

        The rows come shuffled, and each takes a feature's value from the one that is feature + 1 places on, counting
        round and round the others. So every feature is permuted, and no row keeps its own value.
        """
        cdef const Trial* trial = &self.trial
        cdef const Voter* voter = &self.forest.voters[tree]
        cdef const Layout* layout = voter.layout
        cdef const Fork* forks = <const Fork*>layout.forks.block
        cdef uint32_t[::1] path = np.empty(depth + 1, np.uint32)
        cdef double[::1] taken = np.empty(depth + 1)
        memory = new_array((depth + 1) * sizeof(Turn), cnp.NPY_UINT8)
        cdef Turn* turns = <Turn*>cnp.PyArray_DATA(memory)
        cdef int64_t[::1] last_turned = np.full(self.forest.n_features, -1, np.int64)  # The last row that each did.
        cdef int64_t i, level, length, row, donor, n_turns, n = rows.shape[0]
        cdef uint32_t place, feature
        cdef bint is_new
        cdef double error, weight
        with nogil:
            for i in range(start, stop if n > 1 else start):
                row, length, path[0] = rows[i], 0, 0
                while is_split(&forks[path[length]]):
                    feature = forks[path[length]].feature
                    donor = i + 1 + (feature if feature < n - 1 else feature % (n - 1))
                    taken[length] = read_cell(&trial.columns[feature], rows[donor if donor < n else donor - n])
                    path[length + 1] = step(layout, path[length], read_cell(&trial.columns[feature], row))
                    length += 1
                error = error_at(trial, voter, &forks[path[length]], row)
                weight = 1 if trial.weights == NULL else trial.weights[row]
                n_turns = 0
                for level in range(length):
                    feature = forks[path[level]].feature
                    place = step(layout, path[level], taken[level])
                    turns[n_turns] = Turn(place, feature, taken[level])
                    is_new = (place != path[level + 1]) & (last_turned[feature] != i)
                    last_turned[feature] = i if is_new else last_turned[feature]
                    n_turns += is_new
                follow_turns(trial, layout, row, turns, n_turns)
                for level in range(n_turns):
                    place = turns[level].place
                    rises[turns[level].feature] += weight * (error_at(trial, voter, &forks[place], row) - error)
