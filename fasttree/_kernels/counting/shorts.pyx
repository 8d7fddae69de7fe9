"""Count many rows of neighbouring narrow groups into 16-bit counts, as [lane][code], and add those to the planes.

They take half the cache that planes do, and a code needs no arithmetic to find its count.
"""

from libc.stdint cimport UINT16_MAX, int32_t, uint8_t, uint16_t
from libc.string cimport memset

from fasttree._kernels.base.compiler cimport prefetch
from fasttree._kernels.base.structs cimport LANES, plane
from fasttree._kernels.vector.dispatch cimport vector
from fasttree._kernels.vector.table cimport SHORT_STRIDE


cdef enum:
    AHEAD_ROWS = 32


cdef inline void add_group(uint16_t* shorts, const uint8_t* codes, int64_t first, int64_t n_lanes) noexcept nogil:
    """Lanes are counted in fours. The spare ones repeat real features."""
    cdef int64_t lane
    for lane in range(LANES):
        if lane % (LANES // 2) == 0 and first + lane >= n_lanes:
            return
        (shorts + (first + lane) * SHORT_STRIDE)[codes[first + lane]] += 1


cdef inline void add_rows(
    uint16_t* shorts, const Group* group, int64_t n_lanes, const row_t* rows, int64_t n
) noexcept nogil:
    cdef const uint8_t* codes = group.codes
    cdef const uint8_t* row
    cdef int64_t i, row_bytes = group.row_bytes
    for i in range(min(n, <int64_t>AHEAD_ROWS)):
        prefetch(codes + rows[i] * row_bytes)
    for i in range(n):
        row = codes + rows[min(i + AHEAD_ROWS, n - 1)] * row_bytes
        prefetch(row)
        prefetch(row + n_lanes - 1)  # A band may span two cache lines.
        row = codes + rows[i] * row_bytes
        add_group(shorts, row, 0, n_lanes)  # Compilers would not unroll a loop of these.
        add_group(shorts, row, LANES, n_lanes)
        add_group(shorts, row, 2 * LANES, n_lanes)
        add_group(shorts, row, 3 * LANES, n_lanes)


cdef void count_by_shorts(
    const Group* groups,
    int64_t n_groups,
    const Planes* planes,
    const Layer* layer,
    const row_t* rows,
    int64_t n,
    int sign,
) noexcept nogil:
    cdef uint16_t shorts[BAND_GROUPS * LANES * SHORT_STRIDE]
    cdef int64_t g, n_taken, n_lanes = (n_groups - 1) * LANES + groups[n_groups - 1].n_lanes
    while n:
        n_taken = min(n, <int64_t>UINT16_MAX)
        memset(shorts, 0, n_groups * LANES * SHORT_STRIDE * sizeof(uint16_t))
        add_rows(&shorts[0], groups, n_lanes, rows, n_taken)
        for g in range(n_groups):
            vector.add_shorts(
                &shorts[g * LANES * SHORT_STRIDE], groups[g].n_codes, sign, <int32_t*>plane(&planes[g], layer)
            )
        rows, n = rows + n_taken, n - n_taken
