"""Each thread logs nodes in whatever order it grows them. Here the logs become one tree in preorder."""

cimport numpy as cnp
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

import numpy as np

from fasttree._kernels.common.arrays cimport data_of, new_array
from fasttree._kernels.common.buffers cimport Buffer, append, release_all
from fasttree._kernels.common.structs cimport Segment
from fasttree._kernels.counting.summary cimport Share

cnp.import_array()


cdef enum:
    # scikit-learn's markers for a leaf's children, and for its feature and threshold.
    NO_CHILD = -1
    UNDEFINED = -2


cdef class Log:
    def __dealloc__(self):
        release_all(&self.records, sizeof(Records))

    def __reduce__(self):
        """For another process with the same build. It is no lasting format."""
        cdef Buffer* buffers = <Buffer*>&self.records
        return Log, (), [buffers[i].block[: buffers[i].size] for i in range(sizeof(Records) // sizeof(Buffer))]

    def __setstate__(self, list contents):
        cdef bytes content
        for i, content in enumerate(contents):
            memcpy(append(<Buffer*>&self.records + <size_t>i, len(content)), <const char*>content, len(content))

    def __sizeof__(self):
        return self.records.nodes.size + self.records.shares.size + self.records.splits.size


cdef struct Link:
    const NodeRecord* record
    const Records* home
    const SplitRecord* split  # NULL for a leaf.
    const Records* split_home
    int64_t* children
    int64_t number  # In the tree.


cdef struct Visit:
    int64_t link
    int64_t parent
    int64_t depth


cdef inline int64_t link_of(const int64_t* firsts, int64_t record) noexcept nogil:
    return firsts[record >> LOG_SHIFT] + (record & ((<int64_t>1 << LOG_SHIFT) - 1))


cdef void link_records(
    const Records* homes, const int64_t* firsts, int64_t n_logs, Link* links, int64_t* children
) noexcept nogil:
    cdef const SplitRecord* split
    cdef Link* link
    cdef int64_t log, i
    for log in range(n_logs):
        for i in range(firsts[log], firsts[log + 1]):
            link = &links[i]
            link.record = <const NodeRecord*>homes[log].nodes.block + (i - firsts[log])
            link.home, link.split = &homes[log], NULL
    for log in range(n_logs):
        for i in range(<int64_t>(homes[log].splits.size // sizeof(SplitRecord))):
            split = <const SplitRecord*>homes[log].splits.block + i
            link = &links[link_of(firsts, split.node)]
            link.split, link.split_home, link.children = split, &homes[log], children
            children += split.n_branches
    for i in range(1, firsts[n_logs]):
        links[link_of(firsts, links[i].record.parent)].children[links[i].record.branch] = i


cdef int64_t walk(Link* links, Visit* stack, Visit* visits) noexcept nogil:
    cdef int64_t branch, n_visits = 0, height = 1
    cdef Visit visit
    cdef Link* link
    stack[0] = Visit(0, NO_CHILD, 0)
    while height:
        height -= 1
        visit = visits[n_visits] = stack[height]
        link = &links[visit.link]
        link.number = n_visits
        for branch in range(0 if link.split == NULL else link.split.n_branches, 0, -1):
            stack[height] = Visit(link.children[branch - 1], n_visits, visit.depth + 1)
            height += 1
        n_visits += 1
    return n_visits


cdef dict write_arrays(const Link* links, const Visit* visits, int64_t n, int64_t n_values):
    cdef int64_t i, k, branch, parent, n_levels = 0, max_depth = 0
    with nogil:
        for i in range(n):
            max_depth = max(max_depth, visits[i].depth)
            if links[visits[i].link].split != NULL and not links[visits[i].link].split.has_segments:
                n_levels += links[visits[i].link].split.n_listed

    # One block, which NumPy backs with huge pages: faulting in small ones took longer than filling them.
    block = np.empty((7, n), np.int64)
    arrays = dict(zip(("children_left", "children_right", "feature", "n_node_samples"), block[:4]))
    arrays.update(zip(("threshold", "impurity", "weighted_n_node_samples"), block[4:].view(np.float64)))
    arrays["missing_go_to_left"] = np.empty(n, np.uint8)
    arrays["value"] = np.zeros((n, n_values))
    arrays["level_offsets"] = np.zeros(n + 1, np.int64)
    arrays["levels"] = np.empty(n_levels, np.uint32)

    cdef int64_t* left = <int64_t*>data_of(arrays["children_left"], cnp.NPY_INT64)
    cdef int64_t* right = <int64_t*>data_of(arrays["children_right"], cnp.NPY_INT64)
    cdef int64_t* feature = <int64_t*>data_of(arrays["feature"], cnp.NPY_INT64)
    cdef int64_t* n_rows = <int64_t*>data_of(arrays["n_node_samples"], cnp.NPY_INT64)
    cdef double* threshold = <double*>data_of(arrays["threshold"], cnp.NPY_FLOAT64)
    cdef double* impurity = <double*>data_of(arrays["impurity"], cnp.NPY_FLOAT64)
    cdef double* weight = <double*>data_of(arrays["weighted_n_node_samples"], cnp.NPY_FLOAT64)
    cdef unsigned char* missing_left = <unsigned char*>data_of(arrays["missing_go_to_left"], cnp.NPY_UINT8)
    cdef double* value = <double*>data_of(arrays["value"], cnp.NPY_FLOAT64)
    cdef int64_t* level_offsets = <int64_t*>data_of(arrays["level_offsets"], cnp.NPY_INT64)
    cdef uint32_t* levels = <uint32_t*>data_of(arrays["levels"], cnp.NPY_UINT32)
    cdef const Link* link
    cdef const Share* shares

    with nogil:
        for i in range(n):
            link, parent = &links[visits[i].link], visits[i].parent
            n_rows[i], weight[i], impurity[i] = link.record.n_rows, link.record.weight, link.record.impurity
            shares = <const Share*>link.home.shares.block + link.record.first_share
            for k in range(link.record.n_shares):
                value[i * n_values + shares[k].label] = shares[k].value

            left[i] = right[i] = NO_CHILD
            feature[i], threshold[i], missing_left[i] = UNDEFINED, UNDEFINED, False
            if link.split != NULL:
                feature[i], missing_left[i] = link.split.feature, link.split.missing_branch == 0
                threshold[i] = link.split.threshold

            level_offsets[i + 1] = level_offsets[i]
            if parent == NO_CHILD:
                continue
            (right if link.record.branch else left)[parent] = i
            branch, link = link.record.branch, &links[visits[parent].link]
            if link.split.n_listed and not link.split.has_segments and branch != link.split.missing_branch:
                level_offsets[i + 1] += link.split.n_listed
                memcpy(
                    levels + level_offsets[i],
                    <const uint32_t*>link.split_home.levels.block + link.split.first_listed,
                    link.split.n_listed * sizeof(uint32_t),
                )
    arrays["max_depth"] = max_depth
    return arrays


cdef tuple write_segments(const Link* links, const Visit* visits, int64_t n):
    """Each node's parent and whether it takes missing values; and every segment as [node, lower, upper]."""
    cdef int64_t i, k, n_segments = 0
    cdef const Link* link
    for i in range(n):
        link = &links[visits[i].link]
        n_segments += link.split.n_listed if link.split != NULL and link.split.has_segments else 0
    arrays = np.empty(n, np.int64), np.zeros(n, np.bool_), np.empty((n_segments, 3))
    cdef int64_t* parent = <int64_t*>data_of(arrays[0], cnp.NPY_INT64)
    cdef unsigned char* takes_missing = <unsigned char*>data_of(arrays[1], cnp.NPY_BOOL)
    cdef double* out = <double*>data_of(arrays[2], cnp.NPY_FLOAT64)
    cdef const Segment* segment
    for i in range(n):
        link, parent[i] = &links[visits[i].link], visits[i].parent
        if link.split == NULL:
            continue
        if link.split.missing_branch >= 0:
            takes_missing[links[link.children[link.split.missing_branch]].number] = True
        for k in range(link.split.n_listed if link.split.has_segments else 0):
            segment = <const Segment*>link.split_home.segments.block + link.split.first_listed + k
            out[0], out[1], out[2] = links[link.children[segment.branch]].number, segment.lower, segment.upper
            out += 3
    return arrays


def assemble(list logs, undone, int64_t n_values, bint with_segments=False):
    """The fields of the Tree whose root opens the first log. The records in `undone` become leaves again.

    On request, "segments" holds what its Branches are made from.
    """
    cdef int64_t i, n_logs = len(logs)
    index = new_array(n_logs * sizeof(Records) + (n_logs + 1) * sizeof(int64_t), cnp.NPY_UINT8)
    cdef Records* homes = <Records*>data_of(index, cnp.NPY_UINT8)
    cdef int64_t* firsts = <int64_t*>(homes + n_logs)
    firsts[0] = 0
    for i in range(n_logs):
        homes[i] = (<Log?>logs[i]).records
        firsts[i + 1] = firsts[i] + homes[i].nodes.size // sizeof(NodeRecord)

    cdef int64_t n_nodes = firsts[n_logs]
    scratch = new_array(n_nodes * (sizeof(Link) + 2 * sizeof(Visit) + sizeof(int64_t)), cnp.NPY_UINT8)
    cdef Link* links = <Link*>data_of(scratch, cnp.NPY_UINT8)
    cdef Visit* visits = <Visit*>(links + n_nodes)
    with nogil:
        link_records(homes, firsts, n_logs, links, <int64_t*>(visits + 2 * n_nodes))
    for i in undone:
        links[link_of(firsts, i)].split = NULL
    with nogil:
        n_nodes = walk(links, visits + n_nodes, visits)
    arrays = write_arrays(links, visits, n_nodes, n_values)
    if with_segments:
        arrays["segments"] = write_segments(links, visits, n_nodes)
    return arrays
