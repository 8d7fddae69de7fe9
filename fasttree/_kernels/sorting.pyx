"""Stable sorts without the GIL. Each needs spare room for as many items again."""

from libc.stdint cimport UINT32_MAX, uint32_t
from libc.string cimport memcpy, memset


cdef enum:
    MAX_DIGIT_BITS = 11
    MIN_DIGIT_BITS = 6
    MAX_INSERTION_ITEMS = 16
    INSERTION_RUN = 8


cdef inline int bit_length(uint64_t x) noexcept nogil:
    cdef int bits = 0
    while x >> bits:
        bits += 1
    return bits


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


cdef void sort_by_key(Keyed* items, Keyed* spare, int64_t n) noexcept nogil:
    """A bottom-up merge sort."""
    cdef Keyed* source = items
    cdef Keyed item
    cdef int64_t i, j, start, middle, stop, position, run = INSERTION_RUN
    cdef bint takes_second

    for i in range(n):
        item = items[i]
        j = i
        while j % INSERTION_RUN and items[j - 1].key > item.key:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item
    while run < n:
        start = 0
        while start < n:
            middle, stop = min(start + run, n), min(start + 2 * run, n)
            i, j = start, middle
            for position in range(start, stop):
                takes_second = i == middle or (j < stop and source[j].key < source[i].key)
                spare[position] = source[j if takes_second else i]
                j += takes_second
                i += not takes_second
            start = stop
        source, spare = spare, source
        run *= 2
    if source != items:
        memcpy(items, source, n * sizeof(Keyed))
