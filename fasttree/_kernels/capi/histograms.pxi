# A histogram is counted as a node's is, but from the targets as they are, and written out plainly.

cdef struct HistogramCall:
    Context* context
    Selection rows
    Selection features
    double* out


cdef int count_rows(
    const TrainingData* data, const Channels* channels, const HistogramLayout* layout, Scratch* scratch,
    StoredHistogram* stored
) except -1 nogil:
    stored[0] = StoredHistogram(layout, <char*>take(scratch, stored_bytes(layout)))
    clear_stored(data.matrix, channels, stored[0])
    return count_stored(data.matrix, channels, data.rows, 0, data.n_rows, 1, stored[0], scratch[0])


cdef int write_histogram(void* arguments) except -1 nogil:
    cdef HistogramCall* call = <HistogramCall*>arguments
    cdef const Table* table = call.context.table
    cdef const BinMatrix* matrix = table.matrix
    cdef Scratch scratch = empty_scratch(&call.context.space)
    cdef int64_t i, k, feature, lane, n_sums = count_plain_sums(&call.context.targets)
    cdef TrainingData data
    cdef Channels channels
    cdef int64_t* places
    cdef HistogramLayout layout
    cdef StoredHistogram stored
    cdef Histogram part
    cdef const Histogram* histogram
    cdef double* out
    cdef int status = load_node(call.context, call.rows, &scratch, &data)
    if status != FASTTREE_OK:
        return status

    gather_plain_channels(data.targets, data.rows, data.n_rows, &scratch, &channels, &places)
    begin_layout(matrix, channels.n_slots, &scratch, &layout)
    for i in range(call.features.n):
        add_to_layout(matrix, group_of(matrix, selected(call.features, i)), &layout)
    count_rows(&data, &channels, &layout, &scratch, &stored)

    memset(call.out, 0, call.features.n * table.n_codes * n_sums * sizeof(double))
    for i in range(call.features.n):
        feature, out = selected(call.features, i), call.out + i * table.n_codes * n_sums
        histogram = find_group(matrix, stored, group_of(matrix, feature) - matrix.groups, &part)
        lane = lane_of(matrix, feature)
        for k in range(channels.n):
            read_channel(&channels.at[k], histogram, lane, count_codes(table, feature), out + places[k], n_sums)
    return FASTTREE_OK


cdef int api_histogram(
    Context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features, double* out,
    int64_t size
) noexcept nogil:
    cdef HistogramCall call = HistogramCall(context, Selection(rows, n_rows), Selection(features, n_features), out)
    cdef int status = FASTTREE_BAD_ARGUMENT if out == NULL else check_features(context, call.features)
    if status != FASTTREE_OK:
        return status
    if size // (context.table.n_codes * count_plain_sums(&context.targets)) < n_features:
        return FASTTREE_SHORT_BUFFER
    return guarded(write_histogram, &call)
