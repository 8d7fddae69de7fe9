"""Bin a small node afresh, a bin for each of its values, so that its subtree is exact with no bin to open."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport LANES, NARROW_CODES, Group
from fasttree._kernels.counting.values cimport Found, read_lane, sort_found
from fasttree._kernels.growth.packing cimport pack_node


cdef enum:
    # Ranking this many rows costs about what bounding one level's bins does.
    ROWS_PER_LEVEL = 64


cdef bint is_worth_ranking(const Job* job, const Node* node) noexcept nogil:
    cdef int64_t n_rows = node.stop - node.start
    return (
        job.has_coarse_groups
        and not job.bins_choose_feature
        and job.min_rows_to_split <= n_rows < NARROW_CODES
        and n_rows <= ROWS_PER_LEVEL * (job.max_depth - node.depth)
        and (job.labels == NULL or job.labels[job.rows[node.start]] != job.labels[job.rows[node.stop - 1]])
    )


cdef int rank_group(const Job* job, Group* group, double* bins, Scratch* scratch) except -1 nogil:
    """Rewrite a packed group's codes. It ends with no more codes than it had, so stored planes still fit."""
    cdef int64_t i, n_known, rank, n = job.n_rows, row_bytes = group.row_bytes
    cdef const Keyed* items
    cdef uint8_t* codes
    cdef double* values
    cdef Found found
    cdef int lane
    group.n_codes, group.has_missing = 0, False
    for lane in range(group.n_lanes):
        read_lane(job, group, lane, job.rows, n, scratch, &found)
        items = sort_found(&found, scratch, &n_known)
        codes, values, rank = <uint8_t*>group.codes + lane, bins + lane * n, 0
        values[0] = items[0].key if n_known else -INFINITY
        for i in range(n_known):
            rank += items[i].key != values[rank]
            values[rank], codes[items[i].index * row_bytes] = items[i].key, rank
        for i in range(n_known, n):
            codes[items[i].index * row_bytes] = rank + 1
        group.first_bins[lane], group.n_bins[lane] = lane * n, rank + 1
        group.n_codes = max(group.n_codes, rank + 1 + (n_known < n))
        group.has_missing |= n_known < n
    for lane in range(group.n_lanes, LANES):
        group.n_bins[lane] = 1
        for i in range(n):
            (<uint8_t*>group.codes)[i * row_bytes + lane] = 0
    group.is_coarse, group.lowest, group.highest = False, bins, bins
    return 0


cdef int rank_node(const Job* job, Node* node, PackedMemory* memory, Scratch* scratch, Job* ranked) except -1 nogil:
    """Make `ranked` a job without coarse groups, and move the node, which must have no histogram, into it."""
    pack_node(job, node, memory, ranked)
    cdef int64_t g, group_bins = LANES * ranked.n_rows
    cdef double* bins = <double*>reserve(&memory.bins, job.n_groups * group_bins * sizeof(double))
    for g in range(job.n_groups):
        if job.groups[g].is_coarse:
            rank_group(ranked, <Group*>&ranked.groups[g], bins + g * group_bins, scratch)
    ranked.has_coarse_groups = ranked.opens_bins = False
    return 0
