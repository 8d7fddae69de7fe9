# The best threshold in the sparse features that a node holds.
#
# One side of any cut has no zeros. So a column is scanned from each end towards zero, adding up that side, and the
# other is the node's total less it. Most columns are not scanned at all: docs/algorithm.md derives the bound.

cdef enum:
    # The columns that stood highest at their last scans go first, to raise the hurdle for the others.
    N_FAVOURITES = 2

cdef enum Sums:
    # What a scan keeps up to date, so that a row costs the same however many classes there are.
    OF_NUMBERS
    OF_CLASSES
    WITH_ENTROPY


cdef struct SparseBest:
    GroupBest best  # Only its statistics, leading score and settled order are used.
    const Search* search
    GainBound bound
    # What a cut needs, if it is to tie with the leader: a gain in squared error, and a weight without zeros.
    double hurdle
    double least_weight
    double mean_square  # |means|²
    double* sums  # Room for the channels of the side that has no zeros, and for those of the left side.
    double* left
    # The column at hand. Its entries are negative up to n_below, and missing from n_known on.
    HeldColumn* column
    int32_t rank
    int64_t n_below
    int64_t n_known
    double n_missing_rows


cdef struct Outer:
    # The side of a cut that has no zeros.
    double weight
    double n_rows
    double squares  # Of classes: |sums|², and sums · means.
    double product
    double entropy_steps


cdef inline void set_hurdle(SparseBest* work) noexcept nogil:
    work.hurdle = hurdle_for(work.best.stats, work.bound, work.best.leading_score)
    work.least_weight = least_weight(work.best.stats, work.bound, work.search.held.radius, work.best.leading_score)


cdef inline bint may_clear_hurdle(const SparseBest* work, const Reach* reach) noexcept nogil:
    cdef const HeldColumns* held = work.search.held
    cdef double total = work.best.stats.weight, radius = held.radius, height = reach.height, root
    if reach.weight < work.least_weight:
        return False
    if reach.removed:
        root = (height + sqrt(height * height + 8 * reach.removed * radius * radius)) / 2
        height = sqrt(root * root - reach.removed * radius * radius)
    height += sqrt(reach.weight) * (held.drift - reach.drift)
    return not height * height * total < work.hurdle * (total - reach.weight)


cdef inline void add_entry(
    const NodeStats* stats, const HeldColumns* held, Sums kind, uint64_t entry, double* sums, Outer* side
) noexcept nogil:
    """`sums` are those of the scored channels."""
    cdef HeldRow row = held.rows[<uint32_t>entry]
    cdef double before, weight = weight_of(held, <uint32_t>entry)
    cdef int64_t k
    side.weight += weight
    side.n_rows += row.copies
    if kind != OF_NUMBERS:
        before = sums[row.scored]
        sums[row.scored] = before + weight
        side.squares += (2 * before + weight) * weight
        side.product += held.means[row.scored] * weight
        if kind == WITH_ENTROPY:
            side.entropy_steps += entropy_step(scored_channels(stats)[row.scored].total, before, weight)
    else:
        for k in range(stats.n_scored):
            sums[k] += scored_channels(stats)[k].values[held.positions[<uint32_t>entry]] * row.copies


cdef inline double squared_excess(
    const SparseBest* work, Sums kind, const double* sums, const Outer* side
) noexcept nogil:
    cdef double excess, total = 0
    cdef int64_t k
    if kind != OF_NUMBERS:
        return side.squares + side.weight * (side.weight * work.mean_square - 2 * side.product)
    for k in range(work.best.stats.n_scored):
        excess = sums[k] - side.weight * work.search.held.means[k]
        total += excess * excess
    return total


cdef int offer_cut(
    SparseBest* work, Outer side, bint is_left, uint32_t code, bint missing_left, double threshold, Scratch scratch
) except -1 nogil:
    """List the cut after a code if it could win. `is_left` tells which side has no zeros."""
    cdef const NodeStats* stats = work.best.stats
    cdef Buffer* cuts = &scratch.chunk.space.list
    cdef double* left = work.sums if is_left else work.left
    cdef double middle = 0, n_left = side.n_rows if is_left else stats.n_rows - side.n_rows
    cdef int32_t feature = work.column.feature
    cdef int64_t k
    complete_sums(stats, side.n_rows, side.weight, work.sums)
    for k in range(0 if is_left else stats.channels.n):
        left[k] = stats.channels.at[k].total - work.sums[k]
    cdef double score = split_gain(stats, left)
    if score < 0 or score < work.best.leading_score - 2 * stats.tie:
        return 0
    cdef int64_t order = tie_order(work.rank, <int64_t>(n_left - work.n_missing_rows * missing_left), missing_left)
    cdef Split* split = <Split*>(cuts.block + cuts.size)
    if cuts.size and (split - 1).score >= score and (split - 1).order < order:
        return 0
    cdef int direction = direction_of(stats, feature)
    if direction and not sums_keep_order(stats, direction, left, &middle):
        return 0

    split = <Split*>append(cuts, sizeof(Split))
    clear_split(split, feature, order)
    split.score, split.divisor, split.middle = score, divisor_of(stats, weight_in(stats, left)), middle
    split.rule.code, split.rule.threshold = code, threshold
    send_missing(&split.rule, work.n_missing_rows > 0, missing_left)
    work.best.leading_score = max(work.best.leading_score, score)
    set_hurdle(work)
    if score >= stats.unbeatable:
        work.best.settled_order = min(work.best.settled_order, order)
    return 0


cdef inline double scan_side(
    SparseBest* work, Sums kind, bint is_left, bint with_missing, Scratch scratch
) except -1 nogil:
    """Try the cuts below zero, or those above it. Return the greatest squared excess for each unit of weight."""
    cdef const NodeStats* stats = work.best.stats
    cdef const HeldColumns* held = work.search.held
    cdef const HeldColumn* column = work.column
    cdef const uint64_t* entries = column.entries
    cdef double* sums = <double*>memset(work.sums, 0, stats.channels.n * sizeof(double)) + stats.first_scored
    cdef uint32_t code, zero = zero_code(work.search.matrix, column.feature)
    cdef int64_t i, step = 1 if is_left else -1, n_known = work.n_known
    cdef int64_t first = 0 if is_left else n_known - 1, last = work.n_below - is_left
    cdef bint has_zeros = column.n_rows < stats.n_distinct_rows
    cdef bint missing_left = with_missing if is_left else work.n_missing_rows > 0 and not with_missing
    cdef double square, highest = 0, total = stats.weight, unsplit = x_log2_x(total) if kind == WITH_ENTROPY else 0
    cdef double rounding = 8 * DBL_EPSILON * (column.n_rows + 8.0) * (work.mean_square + held.radius * held.radius)
    cdef Outer side = Outer(0, 0, 0, 0, 0)
    for i in range(n_known, column.n_rows if with_missing else 0):
        add_entry(stats, held, kind, entries[i], sums, &side)
    if with_missing and not is_left:  # Missing values alone.
        highest = max(squared_excess(work, kind, sums, &side), 0) / side.weight + rounding * side.weight
        code = missing_code(work.search.matrix, column.feature) - 1
        offer_cut(work, side, False, code, False, NAN, scratch)

    i = first - step
    while i != last:
        i += step
        if (last - i) * step > PREFETCH_ROWS:
            prefetch(held.rows + <uint32_t>entries[i + step * PREFETCH_ROWS])
        add_entry(stats, held, kind, entries[i], sums, &side)
        if i != last and entries[i + step] >> 32 == entries[i] >> 32:
            continue
        square = squared_excess(work, kind, sums, &side) / side.weight + rounding * side.weight
        highest = max(highest, square)
        if is_rare(not square * total < work.hurdle * (total - side.weight)):
            if kind == WITH_ENTROPY and not entropy_may_tie(
                stats, side.entropy_steps, column.n_rows, side.weight, unsplit, work.best.leading_score
            ):
                continue
            if is_left:
                offer_cut(work, side, True, entries[i] >> 32, missing_left, NAN, scratch)
            elif i != last or has_zeros:  # Without zeros, that last cut is the other scan's.
                offer_cut(work, side, False, zero if i == last else entries[i - 1] >> 32, missing_left, NAN, scratch)
    return highest


cdef int draw_sparse_threshold(SparseBest* work, Scratch scratch) except -1 nogil:
    """As draw_threshold."""
    cdef const NodeStats* stats = work.best.stats
    cdef const BinMatrix* matrix = work.search.matrix
    cdef const HeldColumn* column = work.column
    cdef double* sums = <double*>memset(work.sums, 0, stats.channels.n * sizeof(double)) + stats.first_scored
    cdef uint32_t zero = zero_code(matrix, column.feature), lowest = UINT32_MAX, highest = 0
    cdef uint64_t bits = split_seed(work.search, column.feature)
    cdef Outer side = Outer(0, 0, 0, 0, 0)
    cdef bint goes_left, missing_left = False
    cdef int64_t i
    cdef Rule rule
    if work.n_known:
        lowest, highest = column.entries[0] >> 32, column.entries[work.n_known - 1] >> 32
    if column.n_rows < stats.n_distinct_rows:
        lowest, highest = min(lowest, zero), max(highest, zero)
    rule.feature, rule.code, rule.threshold = column.feature, missing_code(matrix, column.feature) - 1, NAN
    if lowest < highest:
        missing_left = work.n_missing_rows > 0 and bits & 1
        cut_at(
            matrix,
            draw_between(bits, highest_in(matrix, rule.feature, lowest), highest_in(matrix, rule.feature, highest)),
            &rule,
        )
    elif lowest > highest or not work.n_missing_rows:
        return 0
    cdef bint is_left = rule.code < zero
    cdef Sums kind = OF_CLASSES if stats.channels.by_class else OF_NUMBERS
    for i in range(column.n_rows):
        goes_left = column.entries[i] >> 32 <= rule.code if i < work.n_known else missing_left
        if goes_left == is_left:
            add_entry(stats, work.search.held, kind, column.entries[i], sums, &side)
    return offer_cut(work, side, is_left, rule.code, missing_left, rule.threshold, scratch)


cdef int search_column(SparseBest* work, HeldColumn* column, Scratch scratch) except -1 nogil:
    cdef const Search* search = work.search
    cdef const uint64_t* entries = column.entries
    cdef int is_left, with_missing
    cdef double highest = 0
    work.column, work.rank = column, rank_in_play(search, column.feature)
    if not 0 <= work.rank <= work.best.settled_order >> 32:
        return 0
    tidy_column(search.held, column, scratch)
    cdef uint32_t zero = zero_code(search.matrix, column.feature), missing = missing_code(search.matrix, column.feature)
    work.n_below, work.n_known, work.n_missing_rows = 0, column.n_rows, 0
    while work.n_known and entries[work.n_known - 1] >> 32 == missing:
        work.n_known -= 1
        work.n_missing_rows += search.held.rows[<uint32_t>entries[work.n_known]].copies
    while work.n_below < work.n_known and entries[work.n_below] >> 32 < zero:
        work.n_below += 1
    poll(scratch, (column.n_rows + 1) * search.stats.channels.n * SCORED_CELLS)
    if search.params.is_random:
        return draw_sparse_threshold(work, scratch)

    for with_missing in range(1 + (work.n_missing_rows > 0)):
        for is_left in range(1 + (work.n_below > 0)):
            if follows_entropy(search.stats, work.bound):
                highest = max(highest, scan_side(work, WITH_ENTROPY, is_left, with_missing, scratch))
            elif search.stats.channels.by_class:
                highest = max(highest, scan_side(work, OF_CLASSES, is_left, with_missing, scratch))
            else:
                highest = max(highest, scan_side(work, OF_NUMBERS, is_left, with_missing, scratch))
    column.reach = Reach(column.reach.weight, sqrt(highest), 0, search.held.drift)
    return 0


cdef int search_block(SparseBest* work, int64_t block, Scratch scratch) except -1 nogil:
    cdef HeldColumns* held = work.search.held
    cdef Reach covered = Reach(0, 0, 0, held.drift)
    cdef HeldColumn* column
    cdef int64_t i
    for i in range(block * BLOCK_COLUMNS, min((block + 1) * BLOCK_COLUMNS, held.n_columns)):
        column = held.columns + i
        if column.n_rows:
            if may_clear_hurdle(work, &column.reach):
                search_column(work, column, scratch)
            cover(&covered, &column.reach)
    held.blocks[block] = covered
    return 0


cdef inline bint may_exceed(const HeldColumns* held, const Reach* reach, double height) noexcept nogil:
    return reach.height > height and held.radius * held.radius * reach.weight > height * height


cdef int search_favourites(SparseBest* work, Scratch scratch) except -1 nogil:
    cdef HeldColumns* held = work.search.held
    cdef Keyed favourites[N_FAVOURITES + 1]
    cdef const Reach* reach
    cdef int64_t block, i, place
    cdef double height
    for place in range(N_FAVOURITES):
        favourites[place] = Keyed(sqrt(work.hurdle), -1)
    for block in range(count_blocks(held.n_columns)):
        if not may_exceed(held, held.blocks + block, favourites[N_FAVOURITES - 1].key):
            continue
        for i in range(block * BLOCK_COLUMNS, min((block + 1) * BLOCK_COLUMNS, held.n_columns)):
            reach, place = &held.columns[i].reach, N_FAVOURITES
            if reach.height < INFINITY and may_exceed(held, reach, favourites[N_FAVOURITES - 1].key):
                height = min(reach.height, held.radius * sqrt(reach.weight))
                while place and favourites[place - 1].key < height:
                    favourites[place], place = favourites[place - 1], place - 1
                favourites[place] = Keyed(height, i)
    for place in range(N_FAVOURITES):
        if favourites[place].index >= 0:
            search_column(work, held.columns + favourites[place].index, scratch)
    return 0


cdef int search_sparse(
    const Search* search, const FeatureSampler* sampler, Scratch scratch, Split* best
) except -1 nogil:
    """Replace `best` by the best cut in the sampled sparse features, or in all, if that beats it."""
    cdef const NodeStats* stats = search.stats
    cdef HeldColumns* held = search.held
    cdef SparseBest work
    cdef Split found
    cdef int64_t i
    begin_cuts(stats, best, scratch, &work.best)
    work.search, work.bound, work.mean_square = search, bound_gains(stats), 0
    work.sums = <double*>take(&scratch, 2 * stats.channels.n * sizeof(double))
    work.left = work.sums + stats.channels.n
    for i in range(stats.n_scored):
        work.mean_square += held.means[i] * held.means[i]
    set_hurdle(&work)
    if sampler != NULL:
        for i in range(sampler.n_held):
            if may_clear_hurdle(&work, &held.columns[sampler.held[i]].reach):
                search_column(&work, held.columns + sampler.held[i], scratch)
    else:
        if held.n_live < held.n_made:
            search_favourites(&work, scratch)
        for i in range(count_blocks(held.n_columns)):
            if held.blocks[i].weight and may_clear_hurdle(&work, held.blocks + i):
                search_block(&work, i, scratch)
    clear_split(&found, 0, 0)
    end_group(&work.best, scratch, &found)
    keep_better(stats, &found, best)
    return 0
