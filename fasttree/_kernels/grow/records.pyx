"""Each thread logs nodes in whatever order it grows them. Here the logs become one tree in preorder."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fmax, fmin, isnan
from libc.stdint cimport uint8_t

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport release

cnp.import_array()


cdef enum:
    # scikit-learn's markers for the root's parent and a leaf's feature.
    NO_NODE = -1
    UNDEFINED = -2
    N_LISTS = 5


cdef inline Buffer* list_of(Records* records, int i) noexcept:
    cdef Buffer** lists = [&records.nodes, &records.shares, &records.splits, &records.categories, &records.segments]
    return lists[i]


cdef class Log:
    def __dealloc__(self):
        for i in range(N_LISTS):
            release(list_of(&self.records, i))

    def clear(self):
        """It keeps its memory."""
        for i in range(N_LISTS):
            list_of(&self.records, i).size = 0

    def __reduce__(self):
        """For another process with the same build. It is no lasting format."""
        return Log, (), [list_of(&self.records, i).block[: list_of(&self.records, i).size] for i in range(N_LISTS)]

    def __setstate__(self, list contents):
        cdef bytes content
        for i, content in enumerate(contents):
            memcpy(append(list_of(&self.records, i), len(content)), <const char*>content, len(content))

    def __sizeof__(self):
        return self.records.nodes.size + self.records.shares.size + self.records.splits.size


cdef struct Link:
    # A node's records, and the logs that hold them: one thread may search a node and another divide it.
    const NodeRecord* record
    const Records* log
    const SplitRecord* split  # NULL for a leaf.
    const Records* split_log
    int64_t* children
    int64_t number  # In the tree.
    bint is_nominal  # Whether its segments are categories.


cdef struct Visit:
    int64_t link
    int64_t parent


cdef inline int64_t link_of(const int64_t* firsts, int64_t record) noexcept nogil:
    return firsts[record >> LOG_SHIFT] + (record & ((<int64_t>1 << LOG_SHIFT) - 1))


cdef void link_records(
    const Records* records, const int64_t* firsts, int64_t n_logs, Link* links, int64_t* children
) noexcept nogil:
    cdef const SplitRecord* split
    cdef Link* link
    cdef int64_t log, i
    for log in range(n_logs):
        for i in range(firsts[log], firsts[log + 1]):
            link = &links[i]
            link.record = <const NodeRecord*>records[log].nodes.block + (i - firsts[log])
            link.log, link.split = &records[log], NULL
    for log in range(n_logs):
        for i in range(<int64_t>(records[log].splits.size // sizeof(SplitRecord))):
            split = <const SplitRecord*>records[log].splits.block + i
            link = &links[link_of(firsts, split.node)]
            link.split, link.split_log, link.children = split, &records[log], children
            children += split.n_branches
    for i in range(1, firsts[n_logs]):
        links[link_of(firsts, links[i].record.parent)].children[links[i].record.branch] = i


cdef int64_t walk(Link* links, Visit* stack, Visit* visits) noexcept nogil:
    """List and number the nodes in preorder, and return how many there are."""
    cdef int64_t branch, n_visits = 0, height = 1
    cdef Visit visit
    cdef Link* link
    stack[0] = Visit(0, NO_NODE)
    while height:
        height -= 1
        visit = visits[n_visits] = stack[height]
        link = &links[visit.link]
        link.number = n_visits
        for branch in range(0 if link.split == NULL else link.split.n_branches, 0, -1):
            stack[height] = Visit(link.children[branch - 1], n_visits)
            height += 1
        n_visits += 1
    return n_visits


cdef struct Branches:
    # By node, what leads to it.
    double* lower
    double* upper
    uint8_t* takes_missing
    int64_t* category_offsets
    uint32_t* categories


cdef inline void write_limits(const Link* links, const Link* link, const Branches* out) noexcept nogil:
    """For a split's children. Each one's number of categories is added to the offset after its own."""
    cdef const SplitRecord* split = link.split
    cdef int64_t k, child, first = link.number + 1, last = links[link.children[split.n_branches - 1]].number
    cdef const Segment* segment
    if split.missing_branch >= 0:
        out.takes_missing[links[link.children[split.missing_branch]].number] = True
    if not isnan(split.threshold):
        out.upper[first] = split.threshold
        if split.threshold < INFINITY:
            out.lower[last], out.upper[last] = split.threshold, INFINITY
    for k in range(split.n_listed if split.has_segments else 0):
        segment = <const Segment*>link.split_log.segments.block + split.first_listed + k
        child = links[link.children[segment.branch]].number
        if link.is_nominal:
            out.category_offsets[child + 1] += 1
        else:  # The two segments outside an interval so come out with lower > upper.
            out.lower[child] = fmax(out.lower[child], segment.lower)
            out.upper[child] = fmin(out.upper[child], segment.upper)
    for k in range(split.n_branches if split.n_listed and not split.has_segments else 0):
        if k != split.missing_branch:
            out.category_offsets[links[link.children[k]].number + 1] = split.n_listed


cdef inline void write_categories(const Link* links, const Link* link, const Branches* out) noexcept nogil:
    """For a split's children. The offset after each one's own moves from the start of its categories to their end."""
    cdef const SplitRecord* split = link.split
    cdef const Segment* segment
    cdef int64_t* offset
    cdef int64_t k
    for k in range(split.n_listed if split.has_segments and link.is_nominal else 0):
        segment = <const Segment*>link.split_log.segments.block + split.first_listed + k
        offset = out.category_offsets + links[link.children[segment.branch]].number + 1
        out.categories[offset[0]] = <uint32_t>segment.upper
        offset[0] += 1
    for k in range(split.n_branches if split.n_listed and not split.has_segments else 0):
        if k != split.missing_branch:
            offset = out.category_offsets + links[link.children[k]].number + 1
            memcpy(
                out.categories + offset[0],
                <const uint32_t*>link.split_log.categories.block + split.first_listed,
                split.n_listed * sizeof(uint32_t),
            )
            offset[0] += split.n_listed


cdef dict write_arrays(const Link* links, const Visit* visits, int64_t n, int64_t n_values):
    # One block, which NumPy backs with huge pages: faulting in small ones took longer than filling them.
    block = np.empty((7, n), np.int64)
    arrays = dict(zip(("parent", "feature", "n_node_samples"), block[:3]))
    arrays.update(zip(("lower", "upper", "impurity", "weighted_n_node_samples"), block[3:].view(np.float64)))
    arrays["takes_missing"] = np.zeros(n, np.bool_)
    arrays["value"] = np.zeros((n, n_values))
    arrays["level_offsets"] = np.zeros(n + 1, np.int64)

    cdef int64_t* parent = <int64_t*>data_of(arrays["parent"], cnp.NPY_INT64)
    cdef int64_t* feature = <int64_t*>data_of(arrays["feature"], cnp.NPY_INT64)
    cdef int64_t* n_rows = <int64_t*>data_of(arrays["n_node_samples"], cnp.NPY_INT64)
    cdef double* impurity = <double*>data_of(arrays["impurity"], cnp.NPY_FLOAT64)
    cdef double* weight = <double*>data_of(arrays["weighted_n_node_samples"], cnp.NPY_FLOAT64)
    cdef double* value = <double*>data_of(arrays["value"], cnp.NPY_FLOAT64)
    cdef Branches branches = Branches(
        <double*>data_of(arrays["lower"], cnp.NPY_FLOAT64),
        <double*>data_of(arrays["upper"], cnp.NPY_FLOAT64),
        <uint8_t*>data_of(arrays["takes_missing"], cnp.NPY_BOOL),
        <int64_t*>data_of(arrays["level_offsets"], cnp.NPY_INT64),
        NULL,
    )
    cdef int64_t i, k, n_categories = 0
    cdef const Link* link
    cdef const Share* shares
    with nogil:
        for i in range(n):
            branches.lower[i] = branches.upper[i] = NAN
        for i in range(n):
            link, parent[i] = &links[visits[i].link], visits[i].parent
            n_rows[i], weight[i], impurity[i] = link.record.n_rows, link.record.weight, link.record.impurity
            shares = <const Share*>link.log.shares.block + link.record.first_share
            for k in range(link.record.n_shares):
                value[i * n_values + shares[k].label] = shares[k].value
            k, branches.category_offsets[i + 1] = branches.category_offsets[i + 1], n_categories
            n_categories += k
            feature[i] = UNDEFINED if link.split == NULL else link.split.feature
            if link.split != NULL:
                write_limits(links, link, &branches)

    arrays["levels"] = np.empty(n_categories, np.uint32)
    branches.categories = <uint32_t*>data_of(arrays["levels"], cnp.NPY_UINT32)
    with nogil:
        for i in range(n if n_categories else 0):
            if feature[i] >= 0 and isnan(branches.upper[i + 1]):
                write_categories(links, &links[visits[i].link], &branches)
    return arrays


def assemble(list logs, undone, int64_t n_values, bytes is_nominal=None):
    """The arrays of the Tree whose root opens the first log. The records in `undone` become leaves again.

    Splits by segments need `is_nominal`, by feature, to tell categories from ranges.
    """
    cdef int64_t i, n_logs = len(logs)
    index = new_array(n_logs * sizeof(Records) + (n_logs + 1) * sizeof(int64_t), cnp.NPY_UINT8)
    cdef Records* records = <Records*>data_of(index, cnp.NPY_UINT8)
    cdef int64_t* firsts = <int64_t*>(records + n_logs)
    firsts[0] = 0
    for i in range(n_logs):
        records[i] = (<Log?>logs[i]).records
        firsts[i + 1] = firsts[i] + records[i].nodes.size // sizeof(NodeRecord)

    cdef int64_t n_nodes = firsts[n_logs]
    scratch = new_array(n_nodes * (sizeof(Link) + 2 * sizeof(Visit) + sizeof(int64_t)), cnp.NPY_UINT8)
    cdef Link* links = <Link*>data_of(scratch, cnp.NPY_UINT8)
    cdef Visit* visits = <Visit*>(links + n_nodes)
    with nogil:
        link_records(records, firsts, n_logs, links, <int64_t*>(visits + 2 * n_nodes))
    for i in undone:
        links[link_of(firsts, i)].split = NULL
    with nogil:
        n_nodes = walk(links, visits + n_nodes, visits)
    cdef Link* link
    for i in range(0 if is_nominal is None else n_nodes):
        link = &links[visits[i].link]
        if link.split != NULL and link.split.has_segments:
            link.is_nominal = is_nominal[link.split.feature]
    return write_arrays(links, visits, n_nodes, n_values)
