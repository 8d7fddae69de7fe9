"""Copy a small node's rows together, so that its whole subtree grows inside one core's cache."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.compiler cimport prefetch
from fasttree._kernels.base.structs cimport PREFETCH_ROWS, SLOT_BYTES, Group, row_t
from fasttree._kernels.counting.tally cimport end_of_class


cdef enum:
    # Half of a common level 2 cache, which leaves the rest for histograms.
    PACKED_BYTES = 1 << 18
    # A node that samples its features reads a part of each row, so more rows fit.
    SAMPLED_PACKED_BYTES = 1 << 20
    # The copy costs about what one level of growth does.
    MIN_LEVELS_LEFT = 3
    MIN_ROWS = 8
    # Rows up to this long are copied sooner than memcpy is called.
    MAX_WORDWISE_BYTES = 64


cdef bint is_worth_packing(const Job* job, const Node* node) noexcept nogil:
    cdef int64_t row_bytes = job.narrow_bytes + job.wide_bytes, n_rows = node.stop - node.start
    cdef int64_t max_rows = (SAMPLED_PACKED_BYTES if job.max_features < job.n_features else PACKED_BYTES) // row_bytes
    return MIN_ROWS <= n_rows <= max_rows < job.n_rows and job.max_depth - node.depth >= MIN_LEVELS_LEFT


cdef inline void* gather(
    const void* source, int64_t row_bytes, const row_t* rows, int64_t n_rows, Buffer* memory
) except NULL nogil:
    cdef char* copy = <char*>reserve(memory, n_rows * row_bytes + SLOT_BYTES)
    cdef const char* row
    cdef int64_t i, word
    for i in range(min(n_rows, <int64_t>PREFETCH_ROWS)):
        prefetch(<const char*>source + rows[i] * row_bytes)
    for i in range(n_rows if row_bytes else 0):
        prefetch(<const char*>source + rows[min(i + PREFETCH_ROWS, n_rows - 1)] * row_bytes)
        row = <const char*>source + rows[i] * row_bytes
        if row_bytes % 8 or row_bytes > MAX_WORDWISE_BYTES:
            memcpy(copy + i * row_bytes, row, row_bytes)
        else:
            for word in range(MAX_WORDWISE_BYTES // 8):
                if 8 * word == row_bytes:
                    break
                memcpy(copy + i * row_bytes + 8 * word, row + 8 * word, 8)
    return copy


cdef int pack_node(const Job* job, Node* node, PackedMemory* memory, Job* packed) except -1 nogil:
    """Make `packed` a job on the node's rows alone, in their order, and move the node into it."""
    cdef const row_t* rows = job.rows + node.start
    cdef int64_t i, n = node.stop - node.start
    cdef Group* groups = <Group*>reserve(&memory.groups, job.n_groups * sizeof(Group))
    cdef Group* group

    packed[0] = job[0]
    packed.narrow = <uint8_t*>gather(job.narrow, job.narrow_bytes, rows, n, &memory.narrow)
    packed.wide = <uint8_t*>gather(job.wide, job.wide_bytes, rows, n, &memory.wide)
    if job.labels != NULL:
        packed.labels = <int32_t*>reserve(&memory.labels, n * sizeof(int32_t))
        copy_labels(job.labels, rows, n, <int32_t*>packed.labels)
    if job.targets != NULL:
        packed.targets = <double*>gather(job.targets, job.n_outputs * sizeof(double), rows, n, &memory.targets)
    if job.weights != NULL:
        packed.weights = <double*>gather(job.weights, sizeof(double), rows, n, &memory.weights)
    if job.origins != NULL:
        packed.origins = <row_t*>gather(job.origins, sizeof(row_t), rows, n, &memory.origins)
    elif job.has_coarse_groups:
        packed.origins = <row_t*>memcpy(reserve(&memory.origins, n * sizeof(row_t)), rows, n * sizeof(row_t))

    packed.groups = groups
    for i in range(job.n_groups):
        group = &groups[i]
        group[0] = job.groups[i]
        if group.is_wide:
            group.codes = packed.wide + (group.codes - job.wide)
        else:
            group.codes = packed.narrow + (group.codes - job.narrow)
        group.columns = NULL

    packed.n_rows = n
    packed.rows = <row_t*>reserve(&memory.rows, 2 * n * sizeof(row_t))
    packed.spare_rows = packed.rows + n
    for i in range(n):
        packed.rows[i] = packed.rows[i - 1] if i and rows[i] == rows[i - 1] else i
    node.start, node.stop = 0, n
    return 0


cdef void copy_labels(const int32_t* labels, const row_t* rows, int64_t n, int32_t* copy) noexcept nogil:
    """The rows are in order of class, so a few reads tell every label."""
    cdef int64_t i, stop, start = 0
    cdef int32_t label
    while start < n:
        label, stop = labels[rows[start]], end_of_class(labels, rows, start, n)
        for i in range(start, stop):
            copy[i] = label
        start = stop
