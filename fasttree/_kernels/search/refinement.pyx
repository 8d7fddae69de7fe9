"""Once the bins' edges have chosen a feature, find its best threshold inside the two bins that meet at the cut."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.pulse cimport poll
from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport LANES, Group, Split, merges_values, narrow_codes, rank_in_play
from fasttree._kernels.counting.tally cimport add_up_marked
from fasttree._kernels.counting.values cimport Found, cut_at, read_narrow_codes, read_source, sort_found
from fasttree._kernels.search.constants cimport find_differences, is_constant, is_known_constant
from fasttree._kernels.search.contest cimport Contest, close_contest, open_contest
from fasttree._kernels.search.criteria cimport beats
from fasttree._kernels.search.interiors cimport Batch, add_cuts, open_batch, submit


cdef inline uint8_t find_next_code(const Found* column, uint8_t code) noexcept nogil:
    """Differences wrap around, so lower codes are the farthest. It is `code` itself if there is no other."""
    cdef uint8_t distance = 255, first = code + 1
    cdef int64_t i
    for i in range(column.n):
        distance = min(distance, <uint8_t>(column.codes[i] - first))
    return max(<uint8_t>(first + distance), code)


cdef int search_bins(
    const Job* job, const Tally* tally, int64_t place, uint8_t code, bint missing_left, Scratch* scratch, Node* node
) except -1 nogil:
    """Give the node the best cut in a feature's bin and the next that has rows, if that beats its split."""
    cdef const Group* group = &job.groups[place // LANES]
    cdef int lane = place % LANES
    cdef uint8_t missing = group.n_bins[lane]
    cdef int64_t i, n_known, n = 0, n_missing = 0
    cdef Found column
    read_narrow_codes(group, lane, tally.rows, tally.n_rows, scratch, &column)
    poll(scratch, tally.n_rows)
    cdef uint8_t* codes = <uint8_t*>column.codes
    cdef uint8_t next_code = find_next_code(&column, code)
    if next_code == missing:
        next_code = code
    if not (merges_values(group, lane, code) or merges_values(group, lane, next_code)):
        return 0
    cdef uint32_t* positions = <uint32_t*>reserve(&scratch.found_positions, column.n * sizeof(uint32_t))
    cdef uint8_t span = next_code - code
    for i in range(column.n):
        positions[n] = i
        n += <uint8_t>(codes[i] - code) <= span
    # A row that is alone in its bin, however often it is listed, cannot be cut.
    cdef int64_t n_distinct = 1
    for i in range(1, n):
        n_distinct += tally.rows[positions[i]] != tally.rows[positions[i - 1]]
    if n_distinct <= 1 + (span > 0):
        return 0

    cdef uint8_t* goes_left = <uint8_t*>reserve(&scratch.row_sides, column.n)
    for i in range(column.n):
        goes_left[i] = (codes[i] < code) | ((codes[i] == missing) & missing_left)
        n_missing += codes[i] == missing
    for i in range(n):
        codes[i] = codes[positions[i]]
    cdef Found found = Found(n, positions, codes, NULL)
    read_source(job, group.features[lane], tally.rows, scratch, &found)
    cdef const Keyed* items = sort_found(&found, scratch, &n_known)

    cdef Contest contest
    cdef Batch batch
    cdef Split best
    open_contest(&contest, tally, group, &node.split, scratch, &best)
    contest.known_rows[lane], contest.lanes_with_missing = tally.n_rows - n_missing, (n_missing > 0) << lane
    open_batch(&batch, &contest, lane)
    batch.cuts.missing_left = missing_left
    add_up_marked(tally, goes_left, batch.left)
    add_cuts(&batch, code, items, n)
    submit(&batch)
    close_contest(&contest, &best)
    if beats(tally, &best, &node.split):
        cut_at(group, best.threshold, &best)
        node.split, node.split.group = best, place // LANES
    return 0


cdef int refine_split(
    const Job* job, const Tally* tally, const int32_t* drawn, Scratch* scratch, Node* node
) except -1 nogil:
    """A feature whose rows all lie in one bin has no edge to offer, so that bin is searched too.

    `drawn` is the node's order of sampled features, or NULL if all are in play.
    """
    cdef const Group* group = &job.groups[node.split.group]
    cdef int64_t i, feature, place, row_bytes
    cdef const uint8_t* codes
    cdef uint8_t code
    if not job.bins_choose_feature or job.is_random or node.split.gain >= tally.unbeatable:
        return 0
    if node.split.gain >= 0 and group.is_coarse:
        place = node.split.group * LANES + node.split.lane
        search_bins(job, tally, place, node.split.code, node.split.missing_left, scratch, node)
    for i in range(0 if drawn == NULL else tally.first_rank, job.n_features if drawn == NULL else tally.stop_rank):
        feature = i if drawn == NULL else drawn[i]
        place = job.places[feature]
        group = &job.groups[place // LANES]
        if not group.is_coarse or is_known_constant(&node.constants, place):
            continue
        codes = narrow_codes(group, place % LANES, &row_bytes)
        code = codes[tally.rows[0] * row_bytes]
        if find_differences(codes, row_bytes, tally, ~0ULL) or rank_in_play(tally, feature) < 0:
            continue
        if drawn != NULL or not is_constant(job, tally, place, &node.constants):
            search_bins(job, tally, place, code, False, scratch, node)
    return 0
