"""List the root's rows, by class and then by row."""

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memmove

from fasttree._kernels.base.structs cimport row_t
from fasttree._kernels.vector.dispatch cimport vector


cdef enum:
    BATCH_ROWS = 512


cdef inline void visit_rows(
    const Job* job, const uint8_t* repeats, int64_t n_rows, int64_t* cursors, row_t* rows
) noexcept nogil:
    """Advance cursors[class][stream] as often as each row is repeated, and note the row there if asked."""
    cdef const int32_t* labels = job.labels
    cdef int64_t i, stream, row, copy, length = (n_rows + STREAMS - 1) // STREAMS
    cdef int64_t* cursor
    for i in range(length):
        for stream in range(STREAMS):
            row = stream * length + i
            if row >= n_rows:
                break
            cursor = &cursors[(0 if labels == NULL else labels[row]) * STREAMS + stream]
            if rows != NULL and repeats == NULL:
                rows[cursor[0]] = row
            elif rows != NULL:
                for copy in range(SPARE_COPIES):
                    rows[cursor[0] + copy] = row
                for copy in range(SPARE_COPIES, repeats[row]):
                    rows[cursor[0] + copy] = row
            cursor[0] += 1 if repeats == NULL else repeats[row]


cdef void list_two_classes(const Job* job, int64_t n_rows) noexcept nogil:
    cdef const int32_t* labels = job.labels
    cdef row_t rows[BATCH_ROWS]
    cdef uint8_t is_first[BATCH_ROWS]
    cdef int64_t i, n, done = 0, n_first = 0
    while done < n_rows:
        n = min(n_rows - done, <int64_t>BATCH_ROWS)
        for i in range(n):
            rows[i], is_first[i] = <row_t>done + <row_t>i, labels[done + i] == 0
        n_first += vector.deal(&rows[0], &is_first[0], n, job.rows + n_first, job.spare_rows + done - n_first)
        done += n
    memcpy(job.rows + n_first, job.spare_rows, (n_rows - n_first) * sizeof(row_t))


cdef int64_t list_rows(const Job* job, const uint8_t* repeats, int64_t n_rows, int64_t* cursors) noexcept nogil:
    """Fill job.rows, and return their number."""
    cdef int64_t i, start = 0, n_listed = 0, n_runs = job.n_classes * STREAMS
    cdef int64_t gap = 0 if repeats == NULL else SPARE_COPIES
    cdef row_t* rows = job.rows
    if job.labels == NULL and repeats == NULL:
        for i in range(n_rows):
            rows[i] = i
        return n_rows
    if job.n_classes == 2 and repeats == NULL:
        list_two_classes(job, n_rows)
        return n_rows
    for i in range(n_runs):
        cursors[i] = 0
    visit_rows(job, repeats, n_rows, cursors, NULL)
    for i in range(n_runs):
        cursors[i], start = start, start + cursors[i] + gap
    visit_rows(job, repeats, n_rows, cursors, job.rows)
    start = 0
    for i in range(n_runs):
        if gap:
            memmove(job.rows + n_listed, job.rows + start, (cursors[i] - start) * sizeof(row_t))
        n_listed, start = n_listed + cursors[i] - start, cursors[i] + gap
    return n_listed
