"""The C API's histogram: counted as a node's is, but from the targets as they are, and written out plainly."""

from libc.stdint cimport int32_t
from libc.string cimport memset

from fasttree._kernels.api.contexts cimport Context, Selection, check_features, load_node, selected
from fasttree._kernels.api.failures cimport guarded
from fasttree._kernels.api.tables cimport count_codes, group_of, lane_of
from fasttree._kernels.common.buffers cimport reserve
from fasttree._kernels.common.structs cimport LANES, MEANS, Group, Job, Node, Planes, Tally, padded, plane
from fasttree._kernels.counting.histogram cimport clear_stored, count_stored, stored_bytes, stored_planes
from fasttree._kernels.counting.tally cimport lay_out
from fasttree.engine cimport FASTTREE_BAD_ARGUMENT, FASTTREE_OK, FASTTREE_SHORT_BUFFER


cdef struct Call:
    Context* context
    Selection rows
    Selection features
    double* out


cdef inline int64_t count_channels(const Job* job) noexcept nogil:
    return 1 + job.n_outputs if job.kind == MEANS else job.n_classes


cdef void store_groups_of(Job* job, Selection features) noexcept nogil:
    cdef Group* group
    cdef int64_t i
    for i in range(job.n_groups):
        (<Group*>job.groups)[i].stored_at = -1
    job.stored_bins = 0
    for i in range(features.n):
        group = <Group*>group_of(job, selected(features, i))
        if group.stored_at < 0:
            group.stored_at = job.stored_bins
            job.stored_bins += padded(group.n_codes)


cdef void weigh_layers(Tally* tally) noexcept nogil:
    """Multiply the targets by the weights, and drop the layer of row counts, which no channel then needs."""
    cdef double* values
    cdef int64_t i, k
    for k in range(tally.n_scored if tally.kind == MEANS else 0):
        values = <double*>tally.layers[1 + k].values
        for i in range(tally.n_rows):
            values[i] *= tally.weight_layer.values[i]
    tally.layers += 1
    tally.n_layers -= 1


cdef inline int64_t channel_of(const Job* job, const Tally* tally, int64_t k) noexcept nogil:
    if job.kind != MEANS:
        return job.labels[tally.rows[tally.layers[k].start]]
    return k if job.weights == NULL else (k + 1) % tally.n_layers


cdef void write_feature(const Context* context, char* histogram, int64_t feature, double* out) noexcept nogil:
    cdef const Job* job = &context.job
    cdef const Tally* tally = &context.space.tally
    cdef Planes planes = stored_planes(job, group_of(job, feature), histogram)
    cdef int64_t k, code, lane = lane_of(job, feature), n_channels = count_channels(job)
    cdef const char* cells
    cdef double* channel
    for k in range(tally.n_layers):
        cells, channel = plane(&planes, &tally.layers[k]), out + channel_of(job, tally, k)
        for code in range(count_codes(context.table, feature)):
            if tally.layers[k].values == NULL:
                channel[code * n_channels] = (<const int32_t*>cells)[code * LANES + lane]
            else:
                channel[code * n_channels] = (<const double*>cells)[code * LANES + lane]


cdef int count(void* arguments) except -1 nogil:
    cdef Call* call = <Call*>arguments
    cdef Context* context = call.context
    cdef Job* job = &context.job
    cdef Tally* tally = &context.space.tally
    cdef int64_t i, feature_size = context.table.n_codes * count_channels(job)
    cdef Node node
    cdef int status = load_node(context, call.rows)
    if status != FASTTREE_OK:
        return status

    node.start, node.stop = 0, job.n_rows
    lay_out(job, &node, &context.space.tally_memory, tally)
    # No child inherits this histogram, so it needs no room for absent classes.
    job.stored_slots = tally.n_slots
    for i in range(tally.n_layers):
        tally.layers[i].stored_slot = tally.layers[i].slot
    if job.weights != NULL:
        weigh_layers(tally)
    store_groups_of(job, call.features)
    cdef char* histogram = <char*>reserve(&context.memory.histogram, stored_bytes(job))
    clear_stored(job, tally, histogram)
    count_stored(job, tally, 0, job.n_rows, 1, histogram)

    memset(call.out, 0, call.features.n * feature_size * sizeof(double))
    for i in range(call.features.n):
        write_feature(context, histogram, selected(call.features, i), call.out + i * feature_size)
    return FASTTREE_OK


cdef int histogram(
    fasttree_context* context, const int64_t* rows, int64_t n_rows, const int64_t* features, int64_t n_features,
    double* out, int64_t size
) noexcept nogil:
    cdef Call call = Call(<Context*>context, Selection(rows, n_rows), Selection(features, n_features), out)
    if context == NULL or out == NULL:
        return FASTTREE_BAD_ARGUMENT
    cdef int status = check_features(call.context, call.features)
    if status != FASTTREE_OK:
        return status
    if size // (call.context.table.n_codes * max(count_channels(&call.context.job), 1)) < n_features:
        return FASTTREE_SHORT_BUFFER
    return guarded(count, &call)
