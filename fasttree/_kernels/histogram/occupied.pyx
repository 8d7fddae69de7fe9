"""Histograms with nothing but the occupied bins, which take time by a node's rows however many bins there are."""

from fasttree._kernels.bins.gather cimport FeatureValues, read_codes, read_feature, sort_by_value
from fasttree._kernels.common.sorting cimport sort_by_high_half
from fasttree._kernels.common.types cimport LANES
from fasttree._kernels.common.workspace cimport borrow_zeros, take, take_zeros
from fasttree._kernels.histogram.histogram cimport SLOT_BYTES, Channel, plane, read_sums, rows_in


cdef int read_histogram(
    const Channels* channels, const Histogram* histogram, int lane, int64_t n_codes, Scratch* scratch,
    FeatureHistogram* bins
) except -1 nogil:
    cdef int64_t code, n = 0
    bins.sums = <double*>take(scratch, n_codes * channels.n * sizeof(double))
    for code in range(n_codes):
        read_sums(channels, histogram, code * LANES + lane, sums_of(bins, n))
        bins.codes[n] = code
        n += rows_in(channels, sums_of(bins, n)) > 0
    bins.n, bins.row_bins = n, NULL
    return 0


cdef int add_up_rows(const Channels* channels, Scratch* scratch, FeatureHistogram* bins) except -1 nogil:
    cdef int64_t i, k, n_channels = channels.n
    cdef double* sums = <double*>take_zeros(scratch, bins.n * n_channels * sizeof(double))
    cdef const uint32_t* row_bins = bins.row_bins
    cdef const Channel* channel
    bins.sums = sums
    for k in range(n_channels):
        channel = &channels.at[k]
        for i in range(channel.start, channel.stop):
            sums[row_bins[i] * n_channels + k] += 1 if channel.values == NULL else channel.values[i]
    return 0


cdef int number_codes(
    const FeatureGroup* group, int lane, const row_t* rows, int64_t n_rows, Scratch scratch, FeatureHistogram* bins
) except -1 nogil:
    # For each code, whether it is present, and then its place among those that are.
    cdef int32_t* places = <int32_t*>borrow_zeros(scratch, group.n_codes * sizeof(int32_t))
    cdef uint64_t* items = <uint64_t*>take(&scratch, 2 * (min(group.n_codes, n_rows) + 1) * sizeof(uint64_t))
    cdef uint32_t* row_bins = bins.row_bins
    cdef uint32_t* codes = bins.codes
    cdef int64_t i, n = 0
    read_codes(group, lane, rows, n_rows, row_bins)
    for i in range(n_rows):
        items[n] = <uint64_t>row_bins[i] << 32
        n += places[row_bins[i]] == 0
        places[row_bins[i]] = 1
    sort_by_high_half(items, items + n, n)
    for i in range(n):
        codes[i] = items[i] >> 32
        places[codes[i]] = i
    for i in range(n_rows):
        row_bins[i] = places[row_bins[i]]
    for i in range(n):
        places[codes[i]] = 0
    bins.n = n
    return 0


cdef int number_values(
    const BinMatrix* matrix, int64_t feature, const row_t* rows, int64_t n_rows, Scratch scratch, FeatureHistogram* bins
) except -1 nogil:
    cdef int64_t i, n_known, bin = 0
    cdef FeatureValues found
    read_feature(matrix, feature, rows, n_rows, &scratch, &found)
    cdef const Keyed* items = sort_by_value(&found, &scratch, &n_known)
    for i in range(n_known):
        bin += i > 0 and items[i].key != items[i - 1].key
        bins.lowest[bin], bins.row_bins[items[i].index] = items[i].key, bin
    bin += n_known > 0
    for i in range(n_known, n_rows):
        bins.row_bins[items[i].index] = bin
    bins.has_missing = n_known < n_rows
    bins.n = bin + bins.has_missing
    return 0


cdef int find_occupied_bins(
    const BinMatrix* matrix, const FeatureGroup* group, int lane, const Channels* channels, const row_t* rows,
    int64_t n_rows, const Histogram* histogram, Scratch* scratch, FeatureHistogram* bins
) except -1 nogil:
    """From the group's histogram or from the rows, whichever is quicker. Either may be NULL."""
    cdef int64_t i, bin, n_codes = min(group.n_bins[lane] + 1, group.n_codes)
    bins.n_channels = channels.n
    if group.is_coarse:
        bins.codes, bins.row_bins = NULL, <uint32_t*>take(scratch, n_rows * sizeof(uint32_t))
        bins.lowest = bins.highest = <double*>take(scratch, n_rows * sizeof(double))
        number_values(matrix, group.features[lane], rows, n_rows, scratch[0], bins)
        return add_up_rows(channels, scratch, bins)

    bins.codes = <uint32_t*>take(scratch, (min(n_codes, n_rows) + 1) * sizeof(uint32_t))
    if histogram != NULL and (n_codes < n_rows or rows == NULL):
        read_histogram(channels, histogram, lane, n_codes, scratch, bins)
    else:
        bins.row_bins = <uint32_t*>take(scratch, n_rows * sizeof(uint32_t))
        number_codes(group, lane, rows, n_rows, scratch[0], bins)
        add_up_rows(channels, scratch, bins)
    bins.has_missing = bins.codes[bins.n - 1] == <uint32_t>group.n_bins[lane]
    if not group.is_categorical:
        bins.lowest = <double*>take(scratch, 2 * bins.n * sizeof(double))
        bins.highest = bins.lowest + bins.n
        for i in range(bins.n - bins.has_missing):
            bin = group.first_bins[lane] + bins.codes[i]
            bins.lowest[i], bins.highest[i] = group.lowest[bin], group.highest[bin]
    return 0


cdef bint has_one_bin(const Channels* channels, const Histogram* histogram, int lane, int64_t n_rows) noexcept nogil:
    cdef int64_t k, code = 0, n_first = 0
    while n_first == 0:
        for k in range(channels.n_counts):
            n_first += (<const int32_t*>plane(histogram, &channels.at[k]))[code * LANES + lane]
        code += 1
    return n_first == n_rows


cdef int64_t count_sorted_rows(
    const Channels* channels, const uint64_t* items, int64_t n_items, const int32_t* class_of, int lane,
    int64_t max_bins, const Histogram* histogram, uint32_t* codes, int64_t* cursor
) noexcept nogil:
    """Count items[cursor:], which are code << 32 | position, into one lane of a scratch histogram. Return its bins.

    Where channels go by class, class_of[position] is the row's place among them.
    """
    cdef int32_t* counts = <int32_t*>histogram.cells + lane
    cdef double* sums = <double*>(histogram.cells + histogram.stride * SLOT_BYTES) + lane
    cdef const double* values = channels.at[channels.n - 1].values
    cdef int64_t k, i = cursor[0], step = histogram.stride * LANES, cell = 0
    cdef uint32_t code, position, previous = items[i] >> 32
    cdef bint by_class = channels.by_class

    while i < n_items:
        code, position = items[i] >> 32, <uint32_t>items[i]
        cell += (code != previous) * LANES
        if cell == max_bins * LANES:
            cell -= LANES
            break
        codes[cell + lane] = previous = code
        if values == NULL:
            counts[class_of[position] * step + cell] += 1
        elif by_class:
            counts[cell] += 1
            sums[class_of[position] * step + cell] += values[position]
        else:
            counts[cell] += 1
            for k in range(1, channels.n):
                sums[(k - 1) * step + cell] += channels.at[k].values[position]
        i += 1
    cursor[0] = i
    return cell // LANES + 1
