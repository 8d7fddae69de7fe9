"""Where the bins' edges choose the feature, open the few bins in which a better threshold is likely."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

from fasttree._kernels.base.buffers cimport reserve
from fasttree._kernels.base.compiler cimport is_rare
from fasttree._kernels.base.pulse cimport poll
from fasttree._kernels.base.sorting cimport Keyed
from fasttree._kernels.base.structs cimport LANES, Group, Split, merges_values, narrow_codes, rank_in_play
from fasttree._kernels.counting.tally cimport add_up_marked
from fasttree._kernels.counting.values cimport (
    MAX_OPENED_BINS,
    Found,
    cut_at,
    read_narrow_codes,
    read_source,
    sort_found,
)
from fasttree._kernels.search.constants cimport is_constant, is_known_constant
from fasttree._kernels.search.contest cimport Contest, close_contest, open_contest
from fasttree._kernels.search.criteria cimport beats
from fasttree._kernels.search.interiors cimport Batch, add_cuts, open_batch, submit


cdef enum:
    # With fewer rows than this to a bin, the edges are a fair share of a feature's thresholds.
    MIN_ROWS_PER_BIN = 8


cdef inline uint8_t find_next_code(const Found* column, uint8_t code, uint8_t missing) noexcept nogil:
    """That of the next bin with rows, or `code` itself. Differences wrap around, so lower codes are the farthest."""
    cdef uint8_t distance = 255, first = code + 1
    cdef int64_t i
    for i in range(column.n):
        distance = min(distance, <uint8_t>(column.codes[i] - first))
    return first + distance if first + distance < missing else code


cdef int search_bins(
    const Job* job,
    const Tally* tally,
    int64_t place,
    const Found* column,
    uint8_t first,
    uint8_t last,
    bint missing_left,
    Scratch* scratch,
    Node* node,
) except -1 nogil:
    """Give the node the best cut in some bins of a feature, if that beats its split. It uses up the column's codes."""
    cdef const Group* group = &job.groups[place // LANES]
    cdef int lane = place % LANES
    cdef uint8_t* codes = <uint8_t*>column.codes
    cdef uint8_t missing = group.n_bins[lane], span = last - first
    cdef int64_t i, n_known, n = 0, n_rows = column.n
    cdef uint32_t n_missing = 0
    poll(scratch, tally.n_rows)
    cdef uint32_t* positions = <uint32_t*>reserve(&scratch.found_positions, n_rows * sizeof(uint32_t))
    for i in range(n_rows):
        if is_rare(<uint8_t>(codes[i] - first) <= span):
            positions[n], n = i, n + 1
    # Where the first and last bins have one row each, however often it is listed, every cut is an edge.
    cdef int64_t n_distinct = 1
    for i in range(1, n):
        n_distinct += tally.rows[positions[i]] != tally.rows[positions[i - 1]]
    if n_distinct <= 1 + (span > 0):
        return 0

    cdef uint8_t* goes_left = <uint8_t*>reserve(&scratch.row_sides, n_rows)
    for i in range(n_rows):
        goes_left[i] = codes[i] < first
    for i in range(n_rows if group.has_missing else 0):
        goes_left[i] |= (codes[i] == missing) & missing_left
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
    add_cuts(&batch, first, items, n)
    submit(&batch)
    close_contest(&contest, &best)
    if beats(tally, &best, &node.split):
        cut_at(group, best.threshold, &best)
        node.split, node.split.group = best, place // LANES
    return 0


cdef int search_around_cut(const Job* job, const Tally* tally, Scratch* scratch, Node* node) except -1 nogil:
    cdef const Group* group = &job.groups[node.split.group]
    cdef int64_t lane = node.split.lane, place = node.split.group * LANES + lane
    cdef uint8_t code = node.split.code
    cdef Found column
    read_narrow_codes(group, lane, tally.rows, tally.n_rows, scratch, &column)
    cdef uint8_t next_code = find_next_code(&column, code, group.n_bins[lane])
    if merges_values(group, lane, code) or merges_values(group, lane, next_code):
        search_bins(job, tally, place, &column, code, next_code, node.split.missing_left, scratch, node)
    return 0


cdef int search_if_narrow(
    const Job* job, const Tally* tally, int64_t place, Scratch* scratch, Node* node
) except -1 nogil:
    """A feature whose rows crowd into a few bins has too few edges to be judged by them."""
    cdef const Group* group = &job.groups[place // LANES]
    cdef int64_t i, row_bytes, lane = place % LANES
    cdef int64_t most_bins = max(1, min(tally.n_distinct_rows // MIN_ROWS_PER_BIN, <int64_t>MAX_OPENED_BINS))
    cdef const uint8_t* codes = narrow_codes(group, lane, &row_bytes)
    cdef uint8_t code, first = codes[tally.rows[tally.n_rows - 1] * row_bytes], last = first
    cdef Found column
    for i in range(tally.n_rows):
        code = codes[tally.rows[i] * row_bytes]
        first, last = min(first, code), max(last, code)
        if last - first >= most_bins:
            return 0
    if rank_in_play(tally, group.features[lane]) < 0 or is_constant(job, tally, place, &node.constants):
        return 0
    read_narrow_codes(group, lane, tally.rows, tally.n_rows, scratch, &column)
    return search_bins(job, tally, place, &column, first, min(last, group.n_bins[lane] - 1), False, scratch, node)


cdef int refine_split(
    const Job* job, const Tally* tally, const int32_t* drawn, Scratch* scratch, Node* node
) except -1 nogil:
    """`drawn` is the node's order of sampled features, or NULL if all are in play."""
    cdef int64_t i, place
    if not job.bins_choose_feature or job.is_random or node.split.gain >= tally.unbeatable:
        return 0
    if node.split.gain >= 0 and job.groups[node.split.group].is_coarse:
        search_around_cut(job, tally, scratch, node)
    for i in range(0 if drawn == NULL else tally.first_rank, job.n_features if drawn == NULL else tally.stop_rank):
        place = job.places[i if drawn == NULL else drawn[i]]
        if job.groups[place // LANES].is_coarse and not is_known_constant(&node.constants, place):
            search_if_narrow(job, tally, place, scratch, node)
    return 0
