"""Count rows and add up their values with one integer addition a cell, and no rounding.

A value is a whole number of quanta. Over a short run of rows their sums leave a word's top bits free, and the count
goes there. A second value gets a second word. After the run, the fields are taken apart and added to the planes.
"""

from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from fasttree._kernels.common.compiler cimport bit_length, prefetch
from fasttree._kernels.common.types cimport LANES, NARROW_CODES, PREFETCH_ROWS, row_t


cdef extern from "bins/packed.h" nogil:
    ctypedef struct Words:
        pass
    uint64_t to_quanta(double x)
    double from_quanta(uint64_t quanta)
    Words pack_words(double first, double second, uint64_t count)
    Words add_words(Words a, Words b)
    void find_offsets(const uint8_t* codes, uint16_t* offsets)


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


cdef inline void count_words(uint64_t* cells, FeatureGroup group, int n_lanes, Run run) noexcept nogil:
    cdef uint64_t step, one_row = <uint64_t>1 << count_shift(&run)
    cdef const uint8_t* codes
    cdef int64_t i, lane
    for i in range(run.n):
        prefetch(group.codes + run.rows[min(i + PREFETCH_ROWS, run.n - 1)] * group.row_bytes)
        codes, step = group.codes + run.rows[i] * group.row_bytes, to_quanta(run.first[i]) + one_row
        for lane in range(n_lanes):
            (cells + lane)[<int64_t>codes[lane] * LANES] += step


cdef inline void count_word_pairs(Words* cells, FeatureGroup group, int n_lanes, Run run) noexcept nogil:
    """No addressing mode multiplies a code by a bin's size, so vector code does that for a batch of rows first."""
    cdef uint16_t offsets[BATCH_ROWS * LANES]
    cdef uint64_t one_row = <uint64_t>1 << count_shift(&run)
    # A compiler that knows this for the same pointer spends an instruction on each cell's address.
    cdef volatile size_t address = <size_t>cells
    cdef const Words* same_cells = <const Words*>address
    cdef const row_t* ahead
    cdef int64_t i, lane, n, offset, done = 0
    cdef Words step
    while done < run.n:
        n = min(run.n - done, <int64_t>BATCH_ROWS)
        ahead = run.rows + min(done + BATCH_ROWS, run.n - n)
        for i in range(n):
            prefetch(group.codes + ahead[i] * group.row_bytes)
            find_offsets(group.codes + run.rows[done + i] * group.row_bytes, &offsets[i * LANES])
        for i in range(n):
            step = pack_words(run.first[done + i], run.second[done + i], one_row)
            for lane in range(n_lanes):
                offset = offsets[i * LANES + lane]
                (<Words*>(<char*>cells + offset))[lane] = add_words((<Words*>(<char*>same_cells + offset))[lane], step)
        done += n


cdef inline void count_lanes(packed_t* cells, const FeatureGroup* group, int n_lanes, Run run) noexcept nogil:
    """Copies of the group and the run stay in registers, whatever is written to the cells."""
    if packed_t is Words:
        count_word_pairs(cells, group[0], n_lanes, run)
    else:
        count_words(cells, group[0], n_lanes, run)


cdef inline void count_run(packed_t* cells, const FeatureGroup* group, const Run* run) noexcept nogil:
    """Each call is compiled for its own number of lanes. Spare ones repeat real features."""
    memset(cells, 0, group.n_codes * LANES * sizeof(packed_t))
    if group.n_lanes <= 2:
        count_lanes(cells, group, 2, run[0])
    elif group.n_lanes <= 4:
        count_lanes(cells, group, 4, run[0])
    elif group.n_lanes == 5:
        count_lanes(cells, group, 5, run[0])
    elif group.n_lanes == 6:
        count_lanes(cells, group, 6, run[0])
    else:
        count_lanes(cells, group, LANES, run[0])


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
    const FeatureGroup* group, const Run* run, int sign, int32_t* counts, double* first_sums, double* second_sums
) noexcept nogil:
    """Add (sign 1) or remove (sign -1) a fitted run, in the planes of a group that may_pair. `counts` may be NULL."""
    cdef Words cells[NARROW_CODES * LANES]
    cdef uint64_t* words = <uint64_t*>cells
    if run.second == NULL:
        count_run(words, group, run)
        unpack(words, 1, group.n_codes * LANES, count_shift(run), sign, counts, first_sums, NULL)
    else:
        count_run(&cells[0], group, run)
        unpack(words, 2, group.n_codes * LANES, count_shift(run), sign, counts, first_sums, second_sums)
