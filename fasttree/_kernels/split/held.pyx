"""A node's own copy of the sparse features that it holds, by columns.

A node that inherits one pays only for the values in the rows that have left. Any other makes its own from its rows.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._kernels.bins.matrix cimport StoredCode
from fasttree._kernels.bins.sparse cimport stored_in, zero_code
from fasttree._kernels.common.buffers cimport allocate
from fasttree._kernels.common.compiler cimport bit_length, prefetch
from fasttree._kernels.common.sorting cimport sort_by_high_half
from fasttree._kernels.common.workspace cimport borrow_zeros, poll, take
from fasttree._kernels.criteria.criterion cimport scored_channels
from fasttree._kernels.criteria.excess cimport bound_gains, least_weight, row_weights
from fasttree._kernels.histogram.histogram cimport Channel


cdef enum:
    # Once only one row in so many remains, most columns are empty, and they are made afresh.
    MAX_SHRINKING = 8
    # Columns are ordered by the bits in their length.
    N_LENGTHS = 33
    # Most sampled features are absent, which a table this empty shows at the first slot. A large one is fuller.
    SPARE_SLOT_BITS = 3
    MAX_SPARE_SLOTS = 1 << 14
    # What placing one value costs, in cells.
    PLACED_CELLS = 8
    AHEAD_ROWS = 4
    # A node whose columns outgrow the cache first tries without those that store less than one row in so many.
    MIN_OMITTING_ROWS = 4096
    ROWS_PER_KEPT_ROW = 1024
    # Where that was too few, it takes in columns this many times shorter than it needs, since gains fall on the way.
    SHORTENING = 4


cdef struct Tally:
    int32_t feature
    uint32_t n_rows


cdef inline const StoredCode* read_row(
    const BinMatrix* matrix, const row_t* rows, int64_t i, int64_t n_rows, int64_t* n
) noexcept nogil:
    cdef const StoredCode* ahead = stored_in(matrix, rows[min(i + AHEAD_ROWS, n_rows - 1)], n)
    cdef int64_t k
    for k in range(0, n[0], 8):
        prefetch(ahead + k)
    return stored_in(matrix, rows[i], n)


cdef int64_t tally_features(
    const BinMatrix* matrix, const row_t* rows, int64_t n_rows, uint32_t* counts, Tally* tallies
) noexcept nogil:
    """Return how many features the rows store. `counts` has a zero for each feature, before and after."""
    cdef const StoredCode* stored
    cdef int64_t i, k, n, n_found = 0
    for i in range(n_rows):
        stored = read_row(matrix, rows, i, n_rows, &n)
        for k in range(n):
            tallies[n_found].feature = stored[k].feature
            n_found += counts[stored[k].feature] == 0
            counts[stored[k].feature] += 1
    for i in range(n_found):
        tallies[i].n_rows, counts[tallies[i].feature] = counts[tallies[i].feature], 0
    return n_found


cdef HeldColumns* allocate_held(
    const NodeStats* stats, int64_t n_rows, int64_t n_columns, int64_t n_entries
) except NULL nogil:
    """The entries follow the slots."""
    cdef int64_t n_blocks = count_blocks(n_columns), n_means = stats.n_scored
    cdef int64_t n_weights = 0 if row_weights(stats) == NULL else n_rows
    cdef int bits = bit_length(max(2 * n_columns, min(n_columns << SPARE_SLOT_BITS, <int64_t>MAX_SPARE_SLOTS)) + 1)
    cdef HeldColumns* held = <HeldColumns*>allocate(
        sizeof(HeldColumns)
        + n_columns * sizeof(HeldColumn)
        + n_blocks * sizeof(Reach)
        + n_means * (sizeof(double) + sizeof(int64_t))
        + n_weights * sizeof(double)
        + n_rows * (sizeof(HeldRow) + sizeof(row_t) + 2 * sizeof(uint32_t))
        + ((<int64_t>1 << bits) + n_entries) * sizeof(uint64_t)
    )
    memset(held, 0, sizeof(HeldColumns))
    held.n_columns, held.n_made, held.n_live, held.shift = n_columns, n_rows, n_rows, 64 - bits
    held.columns = <HeldColumn*>(held + 1)
    held.blocks = <Reach*>memset(held.columns + n_columns, 0, n_blocks * sizeof(Reach))
    held.means = <double*>(held.blocks + n_blocks)
    held.mean_slots = <int64_t*>(held.means + n_means)
    held.weights = <double*>(held.mean_slots + n_means) if n_weights else NULL
    held.rows = <HeldRow*>(held.mean_slots + n_means + n_weights)
    held.table_rows = <row_t*>(held.rows + n_rows)
    held.live = held.table_rows + n_rows
    held.positions = held.live + n_rows
    held.slots = <uint64_t*>(held.positions + n_rows)
    return held


cdef void list_rows(HeldColumns* held, const NodeStats* stats) noexcept nogil:
    cdef const double* weights = row_weights(stats)
    cdef int64_t i, n = -1
    for i in range(stats.n_rows):
        if i == 0 or stats.rows[i] != stats.rows[i - 1]:
            n += 1
            held.rows[n], held.table_rows[n], held.live[n] = HeldRow(0, 0), stats.rows[i], n
        held.rows[n].copies += 1
        if weights != NULL:
            held.weights[n] = weights[i] * held.rows[n].copies


cdef void lay_out_columns(HeldColumns* held, const Tally* tallies, uint32_t* numbers) noexcept nogil:
    """Give each feature its column's number, from 1."""
    cdef uint64_t* entries = held.slots + (~0ULL >> held.shift) + 1
    cdef int64_t starts[N_LENGTHS]
    cdef int64_t i, bits, position = 0
    cdef HeldColumn* column
    memset(starts, 0, sizeof(starts))
    for i in range(held.n_columns):
        starts[bit_length(tallies[i].n_rows)] += 1
    for bits in range(N_LENGTHS - 1, 0, -1):
        starts[bits], position = position, position + starts[bits]
    for i in range(held.n_columns):
        bits = bit_length(tallies[i].n_rows)
        numbers[tallies[i].feature], column = starts[bits] + 1, held.columns + starts[bits]
        column[0] = HeldColumn(Reach(0, INFINITY, 0, 0), entries, tallies[i].feature, 0, tallies[i].n_rows, False)
        starts[bits] += 1
        entries += tallies[i].n_rows


cdef HeldColumns* make_columns(
    const BinMatrix* matrix, const NodeStats* stats, int64_t min_rows, Scratch scratch
) except NULL nogil:
    cdef row_t* rows = <row_t*>take(&scratch, stats.n_rows * sizeof(row_t))
    cdef int64_t i, k, n, n_rows = 0, n_entries = 0, n_columns = 0, omitted_rows = 0
    cdef const StoredCode* stored
    cdef HeldColumn* column
    cdef double weight, heaviest = 0
    for i in range(stats.n_rows):
        if i == 0 or stats.rows[i] != stats.rows[i - 1]:
            stored_in(matrix, stats.rows[i], &n)
            rows[n_rows], n_rows, n_entries = stats.rows[i], n_rows + 1, n_entries + n
    poll(scratch, n_entries * PLACED_CELLS)
    cdef Tally* tallies = <Tally*>take(&scratch, (min(n_entries, matrix.n_features) + 1) * sizeof(Tally))
    cdef uint32_t* numbers = <uint32_t*>borrow_zeros(scratch, matrix.n_features * sizeof(uint32_t))
    for i in range(tally_features(matrix, rows, n_rows, numbers, tallies)):
        n = tallies[i].n_rows
        if n < min_rows:
            n_entries, omitted_rows = n_entries - n, max(omitted_rows, n)
        else:
            tallies[n_columns], n_columns = tallies[i], n_columns + 1

    cdef HeldColumns* held = allocate_held(stats, n_rows, n_columns, n_entries)
    list_rows(held, stats)
    lay_out_columns(held, tallies, numbers)
    for i in range(n_rows):
        stored, weight = read_row(matrix, rows, i, n_rows, &n), weight_of(held, i)
        heaviest = max(heaviest, weight)
        for k in range(n):
            if not numbers[stored[k].feature]:
                continue
            column = held.columns + (numbers[stored[k].feature] - 1)
            column.entries[column.n_entries] = <uint64_t>stored[k].code << 32 | <uint64_t>i
            column.n_entries += 1
            column.reach.weight += weight
    for i in range(n_columns):
        numbers[held.columns[i].feature] = 0
        cover(held.blocks + i // BLOCK_COLUMNS, &held.columns[i].reach)
    held.omitted_rows, held.omitted_weight = omitted_rows, omitted_rows * heaviest
    return held


cdef int64_t guess_min_rows(const NodeStats* stats) noexcept nogil:
    if stats.n_distinct_rows < MIN_OMITTING_ROWS or bound_gains(stats).per_square == INFINITY:
        return 1
    return stats.n_distinct_rows // ROWS_PER_KEPT_ROW


cdef int64_t revise_min_rows(const HeldColumns* held, const NodeStats* stats, double score) noexcept nogil:
    """0 if no column that is left out could tie with the score. Otherwise the length to search again with."""
    if not held.omitted_rows:
        return 0
    cdef double share = least_weight(stats, bound_gains(stats), held.radius, score) / held.omitted_weight
    return 0 if share > 1 else max(<int64_t>(share * held.omitted_rows) // SHORTENING, 1)


cdef void fill_slots(HeldColumns* held) noexcept nogil:
    cdef uint64_t feature
    cdef int64_t i
    memset(held.slots, 0, ((~0ULL >> held.shift) + 1) * sizeof(uint64_t))
    for i in range(held.n_columns):
        feature = held.columns[i].feature
        find_slot(held, feature)[0] = (feature + 1) << 32 | <uint64_t>i
    held.has_slots = True


cdef int remove_rows(
    const BinMatrix* matrix, HeldColumns* held, const row_t* rows, const double* weights, int64_t n_rows,
    Scratch scratch
) except -1 nogil:
    cdef const StoredCode* stored
    cdef HeldColumn* column
    cdef Reach* block
    cdef int64_t i, k, n
    for i in range(n_rows):
        stored = read_row(matrix, rows, i, n_rows, &n)
        for k in range(n):
            column = find_held(held, stored[k].feature)
            if column == NULL:
                continue
            column.n_rows -= 1
            column.reach.weight -= weights[i]
            column.reach.removed += weights[i]
            block = held.blocks + <uint64_t>(column - held.columns) // BLOCK_COLUMNS
            block.removed = max(block.removed, column.reach.removed)
        poll(scratch, n * PLACED_CELLS)
    return 0


cdef int follow_rows(
    const BinMatrix* matrix, HeldColumns* held, const NodeStats* stats, Scratch scratch
) except -1 nogil:
    """Partitioning keeps the order of rows, so one pass beside the node's shows which have left."""
    cdef const Channel* classes = scored_channels(stats)
    cdef int64_t i, number, k = 0, position = 0, n_live = 0, n_gone = 0, room = held.n_live - stats.n_distinct_rows
    cdef row_t* gone = <row_t*>take(&scratch, room * sizeof(row_t))
    cdef double* weights = <double*>take(&scratch, room * sizeof(double))
    cdef HeldRow* row
    for i in range(held.n_live):
        number = held.live[i]
        row = held.rows + number
        if position < stats.n_rows and stats.rows[position] == held.table_rows[number]:
            k += position == classes[k].stop
            held.positions[number], row.scored, held.live[n_live] = position, k, number
            position, n_live = position + row.copies, n_live + 1
        else:
            gone[n_gone], weights[n_gone], row.copies = held.table_rows[number], weight_of(held, number), 0
            n_gone += 1
    held.n_live = n_live
    return remove_rows(matrix, held, gone, weights, n_gone, scratch)


cdef void follow_means(HeldColumns* held, const NodeStats* stats) noexcept nogil:
    """A class that has left has the mean 0."""
    cdef const Channel* channels = scored_channels(stats)
    cdef double mean, moved = 0
    cdef int64_t i, k = 0
    for i in range(held.n_means):
        mean = 0
        if k < stats.n_scored and channels[k].stored_slot == held.mean_slots[i]:
            mean, k = channels[k].total / stats.weight, k + 1
        moved += (mean - held.means[i]) * (mean - held.means[i])
    held.drift, held.n_means = held.drift + sqrt(moved), stats.n_scored
    for k in range(stats.n_scored):
        held.means[k], held.mean_slots[k] = channels[k].total / stats.weight, channels[k].stored_slot


cdef double find_radius(const NodeStats* stats, const double* means) noexcept nogil:
    """How far the farthest row is from the means. A class counts as a one-hot label."""
    cdef const Channel* channels = scored_channels(stats)
    cdef const double* weights = row_weights(stats)
    cdef double distance, total = 0, farthest = 0, least = 1
    cdef int64_t i, k
    if stats.channels.by_class:
        for k in range(stats.n_scored):
            total, least = total + means[k] * means[k], min(least, means[k])
        return sqrt(total + 1 - 2 * least)
    for i in range(stats.n_rows):
        total = 0
        for k in range(stats.n_scored):
            distance = (channels[k].values[i] if weights == NULL else channels[k].values[i] / weights[i]) - means[k]
            total += distance * distance
        farthest = max(farthest, total)
    return sqrt(farthest)


cdef int hold_columns(
    const BinMatrix* matrix, const NodeStats* stats, int64_t min_rows, Scratch scratch, HeldColumns** held
) except -1 nogil:
    """Make a prepared node's columns, or update those of an ancestor in the same scale. The caller frees them.

    If they are made, those that store fewer than `min_rows` are left out.
    """
    if held[0] != NULL and stats.n_distinct_rows * MAX_SHRINKING < held[0].n_made:
        free(held[0])
        held[0] = NULL
    if held[0] == NULL:
        held[0] = make_columns(matrix, stats, min_rows, scratch)
    follow_rows(matrix, held[0], stats, scratch)
    follow_means(held[0], stats)
    held[0].radius = max(held[0].radius, find_radius(stats, held[0].means))
    return 0


cdef int tidy_column(const HeldColumns* held, HeldColumn* column, Scratch scratch) except -1 nogil:
    """Leave the entries of the rows that remain, in order of code."""
    cdef uint64_t* entries = column.entries
    cdef uint64_t entry
    cdef int64_t i, n = 0
    for i in range(column.n_entries if column.n_rows < column.n_entries else 0):
        entries[n] = entry = entries[i]
        n += held.rows[<uint32_t>entry].copies != 0
    column.n_entries = n = column.n_rows
    if n > 1 and not column.is_sorted:
        sort_by_high_half(entries, <uint64_t*>take(&scratch, n * sizeof(uint64_t)), n)
    column.is_sorted = True
    return 0


cdef uint32_t* read_held_codes(
    const BinMatrix* matrix, HeldColumns* held, int64_t feature, int64_t n_rows, Scratch* scratch
) except NULL nogil:
    """Those of a feature that has been tidied, by position."""
    cdef uint32_t* codes = <uint32_t*>take(scratch, n_rows * sizeof(uint32_t))
    cdef const HeldColumn* column = find_held(held, feature) if held.has_slots else held.columns
    cdef uint32_t zero = zero_code(matrix, feature)
    cdef int64_t i, row, copy
    while column.feature != feature:
        column += 1
    for i in range(n_rows):
        codes[i] = zero
    for i in range(column.n_entries):
        row = <uint32_t>column.entries[i]
        for copy in range(held.rows[row].copies):
            codes[held.positions[row] + copy] = column.entries[i] >> 32
    return codes
