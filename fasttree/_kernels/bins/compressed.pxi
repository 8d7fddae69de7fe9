# Check the structure of a compressed sparse matrix. A line is a row of CSR, or a column of CSC.

ctypedef fused index_t:
    int32_t
    int64_t


cdef bint repeats_an_index(const index_t* indices, int64_t n, uint8_t* seen) noexcept nogil:
    """`seen` has a byte for each possible index, and is all zeros before and after."""
    cdef uint8_t repeats = 0
    cdef int64_t i
    for i in range(n):
        repeats |= seen[indices[i]]
        seen[indices[i]] = 1
    for i in range(n):
        seen[indices[i]] = 0
    return repeats


cdef tuple check_indices(
    const int64_t* offsets, int64_t n_lines, const index_t* indices, int64_t n_indices, int64_t line_length
):
    cdef index_t lowest = 0, highest = -1
    cdef int64_t i, line
    cdef int has_bad_offsets = offsets[0] != 0 or offsets[n_lines] > n_indices, falls = 0, has_duplicates = 0
    with nogil:
        for line in range(n_lines):
            has_bad_offsets |= offsets[line] > offsets[line + 1]
        if has_bad_offsets:
            raise ValueError(f"indptr must start at 0, never fall, and end at or below {n_indices}")
        for i in range(offsets[n_lines]):
            lowest, highest = min(lowest, indices[i]), max(highest, indices[i])
        for line in range(n_lines):
            for i in range(offsets[line] + 1, offsets[line + 1]):
                falls |= indices[i] <= indices[i - 1]
    if lowest < 0 or highest >= line_length:
        raise ValueError(f"indices must lie between 0 and {line_length - 1}")
    if not falls:
        return True, False

    marks = np.zeros(<int64_t>highest + 1, np.uint8)
    cdef uint8_t* seen = <uint8_t*>data_of(marks, cnp.NPY_UINT8)
    with nogil:
        for line in range(n_lines):
            has_duplicates |= repeats_an_index(indices + offsets[line], offsets[line + 1] - offsets[line], seen)
    return False, has_duplicates != 0


def check_compressed(offsets, cnp.ndarray indices, int64_t line_length):
    """Whether every line's indices ascend, and whether any line repeats one. A fault is a ValueError."""
    cdef const int64_t* starts = <int64_t*>data_of(offsets, cnp.NPY_INT64)
    cdef int64_t n_lines = len(offsets) - 1, n_indices = len(indices)
    if cnp.PyArray_ITEMSIZE(indices) == sizeof(int32_t):
        return check_indices(starts, n_lines, <int32_t*>data_of(indices, cnp.NPY_INT32), n_indices, line_length)
    return check_indices(starts, n_lines, <int64_t*>data_of(indices, cnp.NPY_INT64), n_indices, line_length)
