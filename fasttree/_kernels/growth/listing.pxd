from libc.stdint cimport int64_t, uint8_t

from fasttree._kernels.base.structs cimport Job


cdef enum:
    # Parts of the table that are listed side by side, since neighbouring rows would wait on the same counter.
    STREAMS = 4
    # Copies of a row that are written whatever its repeats, so that no branch is missed. Gaps take the excess.
    SPARE_COPIES = 4


cdef int64_t list_rows(const Job* job, const uint8_t* repeats, int64_t n_rows, int64_t* cursors) noexcept nogil
