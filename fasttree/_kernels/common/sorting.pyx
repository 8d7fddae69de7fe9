"""Stable sorts without the GIL. Each needs spare room for as many items again."""

from libc.stdint cimport UINT32_MAX, UINT64_MAX
from libc.string cimport memcpy, memset

from fasttree._kernels.common.compiler cimport bit_length
from fasttree._kernels.common.types cimport NARROW_CODES


cdef enum:
    MAX_DIGIT_BITS = 11
    MIN_DIGIT_BITS = 6
    MAX_INSERTION_ITEMS = 16
    MAX_BUCKET_BITS = 12


cdef void sort_by_high_half(uint64_t* items, uint64_t* spare, int64_t n) noexcept nogil:
    """A radix sort on the top 32 bits, with as few passes as the range of the keys allows."""
    cdef uint32_t starts[1 << MAX_DIGIT_BITS]
    cdef uint32_t lowest = UINT32_MAX, highest = 0, mask, digit, position
    cdef uint64_t* source = items
    cdef uint64_t item
    cdef int64_t i, j
    cdef int key_bits, digit_bits, n_passes, shift = 0

    if n <= MAX_INSERTION_ITEMS:
        for i in range(n):
            item = items[i]
            j = i
            while j and items[j - 1] >> 32 > item >> 32:
                items[j] = items[j - 1]
                j -= 1
            items[j] = item
        return

    for i in range(n):
        lowest = min(lowest, <uint32_t>(items[i] >> 32))
        highest = max(highest, <uint32_t>(items[i] >> 32))
    if lowest >= highest:
        return
    key_bits = bit_length(highest - lowest)
    digit_bits = min(max(bit_length(n), <int>MIN_DIGIT_BITS), <int>MAX_DIGIT_BITS)
    n_passes = (key_bits + digit_bits - 1) // digit_bits
    digit_bits = (key_bits + n_passes - 1) // n_passes
    mask = (1 << digit_bits) - 1

    while shift < key_bits:
        memset(starts, 0, (mask + 1) * sizeof(uint32_t))
        for i in range(n):
            starts[(<uint32_t>(source[i] >> 32) - lowest) >> shift & mask] += 1
        position = 0
        for digit in range(mask + 1):
            starts[digit], position = position, position + starts[digit]
        for i in range(n):
            digit = (<uint32_t>(source[i] >> 32) - lowest) >> shift & mask
            spare[starts[digit]] = source[i]
            starts[digit] += 1
        source, spare = spare, source
        shift += digit_bits
    if source != items:
        memcpy(items, source, n * sizeof(uint64_t))


cdef inline uint64_t ordered_bits(double key) noexcept nogil:
    cdef uint64_t bits
    key += 0.0  # Turns -0.0 into 0.0.
    memcpy(&bits, &key, sizeof(bits))
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | <uint64_t>1 << 63)


cdef inline uint32_t lay_out_buckets(uint32_t* counts, int64_t n_buckets) noexcept nogil:
    """Turn counts into starts, and return the largest."""
    cdef uint32_t count, most = 0, position = 0
    cdef int64_t bucket
    for bucket in range(n_buckets):
        count = counts[bucket]
        counts[bucket], position, most = position, position + count, max(most, count)
    return most


cdef void refine_buckets(Keyed* items, Keyed* spare, const uint32_t* ends, int64_t n_buckets) noexcept nogil:
    cdef uint32_t start = 0
    cdef int64_t bucket
    for bucket in range(n_buckets):
        if ends[bucket] - start > MAX_INSERTION_ITEMS:
            sort_roughly(items + start, spare, ends[bucket] - start)
        start = ends[bucket]


cdef void sort_roughly(Keyed* items, Keyed* spare, int64_t n) noexcept nogil:
    """Deal the items into about n buckets by their leading bits, until each is near its place.

    Every round uses up at least five bits, which bounds the recursion.
    """
    cdef uint32_t cursors[1 << MAX_BUCKET_BITS]
    cdef uint64_t bucket, lowest = UINT64_MAX, highest = 0
    cdef int64_t i
    for i in range(n):
        lowest, highest = min(lowest, ordered_bits(items[i].key)), max(highest, ordered_bits(items[i].key))
    if lowest == highest:
        return
    cdef int shift = max(bit_length(highest - lowest) - min(bit_length(n) + 1, <int>MAX_BUCKET_BITS), 0)
    cdef int64_t n_buckets = ((highest - lowest) >> shift) + 1
    memset(cursors, 0, n_buckets * sizeof(uint32_t))
    for i in range(n):
        spare[i] = items[i]
        cursors[(ordered_bits(items[i].key) - lowest) >> shift] += 1
    cdef uint32_t most = lay_out_buckets(cursors, n_buckets)
    for i in range(n):
        bucket = (ordered_bits(spare[i].key) - lowest) >> shift
        items[cursors[bucket]] = spare[i]
        cursors[bucket] += 1
    if most > MAX_INSERTION_ITEMS:
        refine_buckets(items, spare, cursors, n_buckets)


cdef void sort_by_insertion(Keyed* items, int64_t n) noexcept nogil:
    cdef Keyed item
    cdef int64_t i, j
    for i in range(1, n):
        if items[i - 1].key > items[i].key:
            item, j = items[i], i
            while j and items[j - 1].key > item.key:
                items[j] = items[j - 1]
                j -= 1
            items[j] = item


cdef void sort_by_key(Keyed* items, Keyed* spare, int64_t n) noexcept nogil:
    if n > MAX_INSERTION_ITEMS:
        sort_roughly(items, spare, n)
    sort_by_insertion(items, n)


cdef int64_t sort_binned(
    const double* values, const uint8_t* codes, const uint32_t* indices, int64_t n, Keyed* items, Keyed* spare
) noexcept nogil:
    """Sort values whose bins are known, each with its index or else its place. Return how many are not NaN."""
    cdef uint32_t cursors[NARROW_CODES]
    cdef int64_t i, n_known = n
    memset(cursors, 0, sizeof(cursors))
    for i in range(n):
        cursors[codes[i]] += 1
    cdef uint32_t most = lay_out_buckets(cursors, NARROW_CODES)
    for i in range(n):
        items[cursors[codes[i]]] = Keyed(values[i], i if indices == NULL else indices[i])
        cursors[codes[i]] += 1
    if most > MAX_INSERTION_ITEMS:
        refine_buckets(items, spare, cursors, NARROW_CODES)
    while n_known and items[n_known - 1].key != items[n_known - 1].key:
        n_known -= 1
    sort_by_insertion(items, n_known)
    return n_known
