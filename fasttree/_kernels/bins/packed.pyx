"""Count rows and add up their values with one integer addition a cell, and no rounding.

A value is a whole number of quanta. Over a short run of rows their sums leave a word's top bits free, and the count
goes there. A second value gets a second word. After the run, the fields are taken apart and added to the planes.
"""

from libc.math cimport fabs
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy, memset

from fasttree._kernels.bins.counting cimport BAND_GROUPS
from fasttree._kernels.common.compiler cimport bit_length, prefetch
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, PREFETCH_ROWS


cdef extern from "bins/packed.h" nogil:
    ctypedef struct Words:
        pass
    uint64_t to_quanta(double x)
    double from_quanta(uint64_t quanta)
    Words pack_words(double first, double second, uint64_t count)
    Words add_words(Words a, Words b)


cdef enum:
    WORD_BITS = 64
    # from_quanta takes sums of so many bits, and a sign.
    MAX_SUM_BITS = 51
    BATCH_ROWS = 32

ctypedef fused packed_t:
    uint64_t
    Words


cdef inline int count_shift(const Run* run) noexcept nogil:
    return WORD_BITS - bit_length(run.n)


cdef inline bint sums_fit(const double* values, int64_t n, int n_bits) noexcept nogil:
    """Whether the sum of any of the values has at most so many bits."""
    cdef uint64_t total = 0
    cdef int64_t i
    for i in range(n):
        total += to_quanta(fabs(values[i]))
    return total >> min(n_bits, <int>MAX_SUM_BITS) == 0


cdef void fit_run(Run* run) noexcept nogil:
    """Shorten it until no field can overflow, whichever rows share a bin."""
    while run.n > 1 and not (
        sums_fit(run.first, run.n, count_shift(run) - 1)
        and (run.second == NULL or sums_fit(run.second, run.n, WORD_BITS))
    ):
        run.n = (run.n + 1) // 2


cdef void copy_band(
    const FeatureGroup* band, int64_t n_groups, const row_t* rows, int64_t n, uint8_t* codes
) noexcept nogil:
    """To codes[group][row][lane], for groups that may_pair. Whole rows would push a group's cells out of the cache."""
    cdef const uint8_t* first = band.codes
    cdef const uint8_t* row
    cdef int64_t i, g, row_bytes = band.row_bytes
    for i in range(n):
        row = first + rows[min(i + PREFETCH_ROWS, n - 1)] * row_bytes
        prefetch(row)
        prefetch(row + (n_groups - 1) * LANES)
        row = first + rows[i] * row_bytes
        for g in range(BAND_GROUPS):
            if g == n_groups:
                break
            memcpy(codes + (g * n + i) * LANES, row + g * LANES, LANES)


cdef inline void count_words(uint64_t* cells, const uint8_t* codes, int n_lanes, Run run) noexcept nogil:
    cdef uint64_t step, one_row = <uint64_t>1 << count_shift(&run)
    cdef int64_t i, lane
    for i in range(run.n):
        step = to_quanta(run.first[i]) + one_row
        for lane in range(n_lanes):
            (cells + lane)[<int64_t>codes[i * LANES + lane] * LANES] += step


cdef inline void count_word_pairs(
    Words* cells, FeatureGroup group, const uint8_t* codes, int n_lanes, Run run
) noexcept nogil:
    """No addressing mode multiplies a code by a bin's size, so vector code does that for a batch of rows first."""
    cdef uint16_t offsets[BATCH_ROWS * LANES]
    cdef uint64_t one_row = <uint64_t>1 << count_shift(&run)
    # A compiler that knows this for the same pointer spends an instruction on each cell's address.
    cdef volatile size_t address = <size_t>cells
    cdef const Words* same_cells = <const Words*>address
    cdef int64_t i, lane, n, offset, done = 0
    cdef Words step
    while done < run.n:
        n = min(run.n - done, <int64_t>BATCH_ROWS)
        for i in range(n * LANES):
            offsets[i] = codes[done * LANES + i] * <uint16_t>(LANES * sizeof(Words))
        for i in range(n):
            if done + i < run.n_next:
                prefetch(group.codes + run.next_rows[done + i] * group.row_bytes)
            step = pack_words(run.first[done + i], run.second[done + i], one_row)
            for lane in range(n_lanes):
                offset = offsets[i * LANES + lane]
                (<Words*>(<char*>cells + offset))[lane] = add_words((<Words*>(<char*>same_cells + offset))[lane], step)
        done += n


cdef inline void count_lanes(
    packed_t* cells, const FeatureGroup* group, const uint8_t* codes, int n_lanes, const Run* run
) noexcept nogil:
    if packed_t is Words:
        count_word_pairs(cells, group[0], codes, n_lanes, run[0])
    else:
        count_words(cells, codes, n_lanes, run[0])


cdef inline void count_run(
    packed_t* cells, const FeatureGroup* group, const uint8_t* codes, const Run* run
) noexcept nogil:
    """Each call is compiled for its own number of lanes. Spare ones repeat real features."""
    memset(cells, 0, group.n_codes * LANES * sizeof(packed_t))
    if group.n_lanes <= 2:
        count_lanes(cells, group, codes, 2, run)
    elif group.n_lanes <= 4:
        count_lanes(cells, group, codes, 4, run)
    elif group.n_lanes == 5:
        count_lanes(cells, group, codes, 5, run)
    elif group.n_lanes == 6:
        count_lanes(cells, group, codes, 6, run)
    else:
        count_lanes(cells, group, codes, LANES, run)


cdef inline void unpack(
    const uint64_t* words, int64_t n_words, int64_t n_cells, int shift, int sign, int32_t* counts, double* first_sums,
    double* second_sums
) noexcept nogil:
    cdef uint64_t count, half = <uint64_t>1 << shift - 1
    cdef int64_t i
    for i in range(n_cells):
        count = words[i * n_words] + half >> shift  # A negative sum has borrowed from the count.
        if counts != NULL:
            counts[i] += <int32_t>count if sign > 0 else -<int32_t>count
        first_sums[i] += sign * from_quanta(words[i * n_words] - (count << shift))
        if n_words == 2:
            second_sums[i] += sign * from_quanta(words[i * n_words + 1])


cdef void add_run(
    const FeatureGroup* group, const uint8_t* codes, const Run* run, int sign, int32_t* counts, double* first_sums,
    double* second_sums
) noexcept nogil:
    """Add (sign 1) or remove (sign -1) a fitted run, by its codes from copy_band. `counts` may be NULL."""
    cdef Words cells[NARROW_CODES * LANES]
    cdef uint64_t* words = <uint64_t*>cells
    if run.second == NULL:
        count_run(words, group, codes, run)
        unpack(words, 1, group.n_codes * LANES, count_shift(run), sign, counts, first_sums, NULL)
    else:
        count_run(&cells[0], group, codes, run)
        unpack(words, 2, group.n_codes * LANES, count_shift(run), sign, counts, first_sums, second_sums)
