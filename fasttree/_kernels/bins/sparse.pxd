# Read the sparse features: those that are mostly zero, and so are in no group. Only their other codes are stored.

from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.bins.matrix cimport BinMatrix, StoredCode
from fasttree._kernels.common.columns cimport Column, read_cells
from fasttree._kernels.common.types cimport row_t


cdef inline bint has_sparse_features(const BinMatrix* matrix) noexcept nogil:
    return matrix.sparse != NULL


cdef inline bint is_sparse(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    return matrix.sparse != NULL and matrix.sparse.marks[feature >> 3] >> (feature & 7) & 1


cdef inline const StoredCode* stored_in(const BinMatrix* matrix, row_t row, int64_t* n) noexcept nogil:
    """A row's n codes, in order of feature."""
    cdef const int64_t* offset = matrix.sparse.row_offsets + (row if matrix.origins == NULL else matrix.origins[row])
    n[0] = offset[1] - offset[0]
    return matrix.sparse.stored + offset[0]


cdef inline uint32_t zero_code(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    return matrix.sparse.zero_codes[feature]


cdef inline uint32_t missing_code(const BinMatrix* matrix, int64_t feature) noexcept nogil:
    return matrix.sparse.bin_offsets[feature + 1] - matrix.sparse.bin_offsets[feature] - 1


cdef inline uint32_t look_up_code(const BinMatrix* matrix, int64_t feature, row_t row) noexcept nogil:
    cdef int64_t half, n
    cdef const StoredCode* stored = stored_in(matrix, row, &n)
    while n > 1:
        half = n >> 1
        stored += half if stored[half].feature <= feature else 0
        n -= half
    return stored.code if n and stored.feature == feature else zero_code(matrix, feature)


cdef inline double read_limit(
    const BinMatrix* matrix, const Column* limits, int64_t feature, int64_t code
) noexcept nogil:
    cdef double value
    read_cells(limits, NULL, matrix.sparse.bin_offsets[feature] + code, 1, &value)
    return value


cdef inline double lowest_in(const BinMatrix* matrix, int64_t feature, int64_t code) noexcept nogil:
    return read_limit(matrix, &matrix.sparse.lowest, feature, code)


cdef inline double highest_in(const BinMatrix* matrix, int64_t feature, int64_t code) noexcept nogil:
    return read_limit(matrix, &matrix.sparse.highest, feature, code)
