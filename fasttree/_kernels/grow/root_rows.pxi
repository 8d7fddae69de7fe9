# List the root's rows, by class and then by row.

cdef enum:
    # Parts of the table that are listed side by side, since neighbouring rows would wait on the same counter.
    STREAMS = 4
    # Copies of a row that are written whatever its repeats, so that no branch is missed. Gaps take the excess.
    SPARE_COPIES = 4
    BATCH_ROWS = 512


cdef inline void visit_rows(
    const TrainingData* data, const uint8_t* repeats, int64_t* cursors, row_t* rows
) noexcept nogil:
    """Advance cursors[class][stream] as often as each row is repeated, and note the row there if asked."""
    cdef const int32_t* labels = data.targets.labels
    cdef int64_t i, stream, row, copy, n_rows = data.matrix.n_rows, length = (n_rows + STREAMS - 1) // STREAMS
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


cdef void list_two_classes(const TrainingData* data) noexcept nogil:
    cdef const int32_t* labels = data.targets.labels
    cdef row_t rows[BATCH_ROWS]
    cdef uint8_t is_first[BATCH_ROWS]
    cdef int64_t i, n, done = 0, n_first = 0
    while done < data.n_rows:
        n = min(data.n_rows - done, <int64_t>BATCH_ROWS)
        for i in range(n):
            rows[i], is_first[i] = <row_t>done + <row_t>i, labels[done + i] == 0
        n_first += bin_loops.deal_rows(&rows[0], &is_first[0], n, data.rows + n_first, data.spare_rows + done - n_first)
        done += n
    memcpy(data.rows + n_first, data.spare_rows, (data.n_rows - n_first) * sizeof(row_t))


cdef void list_rows(const TrainingData* data, const uint8_t* repeats, int64_t n_runs, int64_t* cursors) noexcept nogil:
    cdef int64_t i, start = 0, n_listed = 0, gap = 0 if repeats == NULL else SPARE_COPIES
    cdef row_t* rows = data.rows
    if data.targets.n_classes == 0 and repeats == NULL:
        for i in range(data.n_rows):
            rows[i] = i
        return
    if data.targets.n_classes == 2 and repeats == NULL:
        list_two_classes(data)
        return
    memset(cursors, 0, n_runs * sizeof(int64_t))
    visit_rows(data, repeats, cursors, NULL)
    for i in range(n_runs):
        cursors[i], start = start, start + cursors[i] + gap
    visit_rows(data, repeats, cursors, rows)
    start = 0
    for i in range(n_runs if gap else 0):
        memmove(rows + n_listed, rows + start, (cursors[i] - start) * sizeof(row_t))
        n_listed, start = n_listed + cursors[i] - start, cursors[i] + gap
