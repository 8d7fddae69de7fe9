from libc.stdint cimport int64_t

from fasttree._kernels.common.masks cimport MASK_ROWS
from fasttree._kernels.common.types cimport row_t
from fasttree._kernels.criteria.criterion cimport ENTROPY, SQUARES, Criterion
from fasttree._kernels.criteria.stats cimport Targets, end_of_class


cdef enum MaskKind:
    # How masks.pxi finds gains. With weights or other criteria, masks are no quicker than the screens are.
    NO_MASKS
    GINI_OF_COUNTS
    ENTROPY_OF_COUNTS
    SQUARES_OF_VALUES

cdef enum:
    # Above this, searching all features eight at a time beats masks that have no screen.
    MAX_UNSCREENED_ROWS = 20


cdef inline MaskKind choose_mask_kind(const Targets* targets) noexcept nogil:
    cdef const Criterion* criterion = targets.criterion
    if targets.weights != NULL or targets.n_outputs != 1 or criterion.is_ratio:
        return NO_MASKS
    if criterion.screen == SQUARES:
        return GINI_OF_COUNTS if targets.n_classes else SQUARES_OF_VALUES
    return ENTROPY_OF_COUNTS if criterion.screen == ENTROPY else NO_MASKS


cdef inline bint repays_masks(const Targets* targets, const row_t* rows, int64_t n, bint has_few_cuts) noexcept nogil:
    cdef MaskKind kind = choose_mask_kind(targets) if n <= MASK_ROWS else NO_MASKS
    if kind == NO_MASKS or kind == SQUARES_OF_VALUES:
        return kind != NO_MASKS
    cdef int64_t second = end_of_class(targets.labels, rows, 0, n)
    return second < n and (
        has_few_cuts
        or n <= MAX_UNSCREENED_ROWS
        or (kind == GINI_OF_COUNTS and targets.labels[rows[second]] == targets.labels[rows[n - 1]])
    )
