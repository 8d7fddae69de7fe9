# The encoder for a column of many values: one look-up, as float32, gives most of them their bin.
#
# A value is unresolved if it may lie in the gap between two bins, or beyond the outer ones.
# Only those can change a bin's known extremes, and they are left to the search encoder.

from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t

from fasttree._kernels.common.buffers cimport Buffer, reserve
from fasttree._kernels.common.types cimport NARROW_CODES
from fasttree._kernels.bins.encoder_vector cimport (
    FINE_BITS, LAST_FINE, MAX_TABLE_CELLS, TableEncoder, table_key, table_position
)


cdef enum:
    # Each knee that is tried is this many times closer to zero than the one before.
    KNEE_STEP = 8
    N_KNEES = 12


cdef inline int64_t fit_cells(
    const float* edges, int64_t n_edges, float top, float knee, TableEncoder* table
) noexcept nogil:
    """Spread the cells from the first edge to `top`, and return how many edges share one with the edge before."""
    cdef int64_t i, n_crowded = 0
    table.knee, table.low, table.high, table.shift = knee, table_key(edges[0], knee), table_key(top, knee), 1
    while (<int64_t>table.high - table.low) >> table.shift >= MAX_TABLE_CELLS:
        table.shift += 1
    for i in range(1, n_edges):
        n_crowded += table_position(table, edges[i]) >> FINE_BITS == table_position(table, edges[i - 1]) >> FINE_BITS
    return n_crowded


cdef inline void choose_knee(const double* highest, int64_t n_edges, float top, TableEncoder* table) noexcept nogil:
    cdef float edges[NARROW_CODES]
    cdef float knee = min(max(fabs(highest[0]), fabs(top)), FLT_MAX / 2)
    cdef int64_t i, n_crowded, fewest = NARROW_CODES
    cdef TableEncoder trial = table[0]
    for i in range(n_edges):
        edges[i] = highest[i]
    for _ in range(N_KNEES):
        n_crowded = fit_cells(&edges[0], n_edges, top, max(knee, FLT_MIN), &trial)
        if n_crowded < fewest:
            table[0], fewest = trial, n_crowded
        if not n_crowded:
            break
        knee /= KNEE_STEP


cdef inline uint32_t make_entry(int64_t code, uint32_t first_unresolved, uint32_t last_unresolved) noexcept nogil:
    return (<uint32_t>code << FINE_BITS | first_unresolved) << FINE_BITS | last_unresolved


cdef inline int build_table_encoder(
    const double* lowest, const double* highest, int64_t n_bins, Buffer* memory, TableEncoder* table
) except -1 nogil:
    """For a column of two bins or more, whose codes fit in a byte."""
    cdef int64_t code, cell, n_filled = 0
    cdef uint32_t start, end
    choose_knee(highest, n_bins - 1, lowest[n_bins - 1], table)
    cdef uint32_t* entries = <uint32_t*>reserve(memory, (MAX_TABLE_CELLS + 1) * sizeof(uint32_t))
    for code in range(n_bins):  # The gap below each bin.
        start, end = table_position(table, highest[code - 1]) if code else 0, table_position(table, lowest[code])
        for cell in range(n_filled, start >> FINE_BITS):
            entries[cell] = make_entry(code - 1, LAST_FINE, LAST_FINE)
        for cell in range(start >> FINE_BITS, (end >> FINE_BITS) + 1):
            entries[cell] = make_entry(
                code - 1,
                start & LAST_FINE if cell == start >> FINE_BITS and cell >= n_filled else 0,
                end & LAST_FINE if cell == end >> FINE_BITS else LAST_FINE,
            )
        n_filled = (end >> FINE_BITS) + 1
    entries[MAX_TABLE_CELLS] = make_entry(n_bins - 1, 0, 0)
    table.entries = entries
    return 0
