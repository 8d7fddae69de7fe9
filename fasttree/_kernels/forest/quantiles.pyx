"""Quantiles of the training targets under Meinshausen's weights: each tree shares 1 among a leaf's rows.

Training rows are known by their rank in the order of the targets.
"""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from fasttree._kernels.common.compiler cimport lowest_bit

# A running weight that falls short of a quantile by no more than this share has only been rounded.
cdef double ROUNDING = 1e-12


def group_by_leaf(const int64_t[:] leaves, uint32_t[::1] offsets, uint32_t[::1] ranks):
    """Given the leaf of each rank, list node i's ranks from offsets[i] to offsets[i + 1]. Offsets come as zeros."""
    cdef int64_t i
    with nogil:
        for i in range(leaves.shape[0]):
            offsets[leaves[i]] += 1
        for i in range(1, offsets.shape[0]):
            offsets[i] += offsets[i - 1]
        for i in range(leaves.shape[0] - 1, -1, -1):
            offsets[leaves[i]] -= 1
            ranks[offsets[leaves[i]]] = i


def find_quantiles(
    const int64_t[:, ::1] starts,
    const uint32_t[::1] offsets,
    const uint32_t[:, ::1] ranks,
    const double[::1] targets,
    const double[::1] weights,
    const double[::1] levels,
    double[:, ::1] found,
):
    """Fill found[row, level] for ascending levels. starts[row, tree] is where in `offsets` the row's leaf is.

    Two tiers of bits mark the ranks that have weight, so that they are met in order without a sort.
    """
    cdef double[::1] shares = np.zeros(targets.shape[0])
    cdef uint32_t[::1] marks = np.zeros((targets.shape[0] >> 5) + 1, np.uint32)
    cdef uint32_t[::1] marked_words = np.zeros((targets.shape[0] >> 10) + 1, np.uint32)
    cdef int64_t row, tree, i, first, stop, word, level, rank
    cdef double leaf_weight, total, running
    cdef bint is_weighted = weights is not None
    with nogil:
        for row in range(starts.shape[0]):
            total = 0
            for tree in range(starts.shape[1]):
                first, stop = offsets[starts[row, tree]], offsets[starts[row, tree] + 1]
                leaf_weight = 0 if is_weighted else stop - first
                for i in range(first, stop if is_weighted else first):
                    leaf_weight += weights[ranks[tree, i]]
                for i in range(first, stop):
                    rank = ranks[tree, i]
                    shares[rank] += (weights[rank] if is_weighted else 1) / leaf_weight
                    marks[rank >> 5] |= 1u << (rank & 31)
                    marked_words[rank >> 10] |= 1u << (rank >> 5 & 31)
                total += stop > first
            running, level, rank = 0, 0, -1
            for i in range(marked_words.shape[0]):
                while marked_words[i]:
                    word = 32 * i + lowest_bit(marked_words[i])
                    marked_words[i] &= marked_words[i] - 1
                    while marks[word]:
                        rank = 32 * word + lowest_bit(marks[word])
                        marks[word] &= marks[word] - 1
                        running += shares[rank]
                        shares[rank] = 0
                        while level < levels.shape[0] and running >= levels[level] * total * (1 - ROUNDING):
                            found[row, level] = targets[rank]
                            level += 1
            for i in range(level, levels.shape[0]):
                found[row, i] = NAN if rank < 0 else targets[rank]
