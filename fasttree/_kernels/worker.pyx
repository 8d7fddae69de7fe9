"""One thread's handle on a fit: the calls that growth policies make."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._kernels.arrays cimport data_of, new_array
from fasttree._kernels.buffers cimport Buffer, release, reserve
from fasttree._kernels.histogram cimport stored_planes
from fasttree._kernels.job cimport Fit
from fasttree._kernels.nodes cimport divide_node, search_node
from fasttree._kernels.packing cimport is_worth_packing, pack_node
from fasttree._kernels.ranking cimport is_worth_ranking, rank_node
from fasttree._kernels.records cimport Log
from fasttree._kernels.structs cimport LANES, Group, Job, Node, Planes, Tally, read_sums
from fasttree._kernels.tally cimport load_layers
from fasttree._kernels.workspace cimport Workspace, release_workspace, return_histogram

cnp.import_array()


cdef enum:
    # The smaller child is grown first, so each node waiting on the stack at least halves the rows.
    STACK_SIZE = 40
    # Below this, comparing rows beats reading a histogram that is already counted.
    MIN_KEPT_ROWS = 64


cdef inline void release_node(Node* node) noexcept nogil:
    free(node.histogram)
    free(node.levels)
    node.histogram, node.levels = NULL, NULL


cdef class OpenNode:
    """A node on the frontier. It is searched once, and then divided at most once."""

    cdef Node node

    def __dealloc__(self):
        release_node(&self.node)

    @property
    def n_rows(self):
        return self.node.stop - self.node.start

    @property
    def first_row(self):
        """Its place in the row list, which orders a frontier from left to right."""
        return self.node.start

    @property
    def record(self):
        return self.node.record

    @property
    def decrease(self):
        return self.node.decrease


def root_of(Fit fit, uint64_t seed):
    cdef OpenNode root = OpenNode()
    root.node.stop, root.node.seed, root.node.parent = fit.job.n_rows, seed, -1
    root.node.lower, root.node.upper = -INFINITY, INFINITY
    return root


cdef int grow_subtree(Workspace* space, Node* stack) except -1 nogil:
    """Grow stack[1] to the end. Every entry owns its memory throughout, for the caller to release."""
    cdef Node* parent = &stack[STACK_SIZE - 1]
    cdef Node* top = stack + 1  # Entry 0 is never used, so that `top` always points into the stack.
    # The entries from each of these up are in a job of their own. The ranked job may be inside the packed one.
    cdef Node* packed_root = NULL
    cdef Node* ranked_root = NULL
    cdef Job* whole = space.job
    cdef Job packed, ranked
    while top > stack:
        if ranked_root != NULL and top < ranked_root:
            ranked_root, space.job = NULL, whole if packed_root == NULL else &packed
        if packed_root != NULL and top < packed_root:
            packed_root, space.job = NULL, whole
        if is_worth_ranking(space.job, top):
            return_histogram(space, &top.histogram)
            rank_node(space.job, top, &space.ranked_memory, &space.scratch, &ranked)
            ranked_root, space.job = top, &ranked
        elif space.job == whole and is_worth_packing(whole, top):
            pack_node(whole, top, &space.packed_memory, &packed)
            packed_root, space.job = top, &packed
        search_node(space, top)
        if top.split.gain < 0:
            top -= 1
            continue
        parent[0] = top[0]
        top.histogram, top.levels, top.n_levels = NULL, NULL, 0
        divide_node(space, parent, MIN_KEPT_ROWS, top, top + 1)
        if top[0].stop - top[0].start < top[1].stop - top[1].start:
            top[0], top[1] = top[1], top[0]
        top += 1
    return 0


cdef class Worker:
    """Logs the nodes that it works on. `team(n)` must call `help(self, task, n)` on a worker for each task."""

    cdef Workspace space
    cdef Buffer batch
    cdef Fit fit
    cdef readonly Log log

    def __init__(self, Fit fit, int64_t number, int64_t n_threads):
        self.fit, self.log = fit, Log()
        self.space.job, self.space.records = &fit.job, &self.log.records
        self.space.log_number, self.space.n_threads = number, n_threads

    def __dealloc__(self):
        release_workspace(&self.space)
        release(&self.batch)

    cdef Node** begin(self, list nodes, team) except NULL:
        cdef Node** batch = <Node**>reserve(&self.batch, len(nodes) * sizeof(Node*))
        cdef Py_ssize_t i
        for i in range(len(nodes)):
            batch[i] = &(<OpenNode?>nodes[i]).node
        self.space.team = NULL if team is None else <void*>team
        return batch

    def search(self, list nodes, team=None):
        """Search the nodes, and return those that have a split."""
        cdef Node** batch = self.begin(nodes, team)
        cdef Py_ssize_t i, n = len(nodes)
        with nogil:
            for i in range(n):
                search_node(&self.space, batch[i])
        return [nodes[i] for i in range(n) if batch[i].split.gain >= 0]

    def divide(self, list nodes, int64_t min_kept_rows, team=None):
        """Divide searched nodes, and return the left and right child of each in turn."""
        cdef Py_ssize_t i, n = len(nodes)
        children = [OpenNode() for _ in range(2 * n)]
        cdef Node** batch = self.begin(nodes + children, team)
        with nogil:
            for i in range(n):
                divide_node(&self.space, batch[i], min_kept_rows, batch[n + 2 * i], batch[n + 2 * i + 1])
        return children

    def finish(self, OpenNode root not None):
        """Grow the whole subtree of a node that has not been searched."""
        cdef Node stack[STACK_SIZE]
        cdef int i
        memset(stack, 0, sizeof(stack))
        stack[1] = root.node
        root.node.histogram = NULL
        self.space.team = NULL
        try:
            with nogil:
                grow_subtree(&self.space, stack)
        finally:
            self.space.job = &self.fit.job
            for i in range(STACK_SIZE):
                release_node(&stack[i])

    def help(self, Worker lead not None, int64_t task, int64_t n_tasks):
        with nogil:
            lead.space.step(&self.space, &lead.space, task, n_tasks)

    def read_histogram(self, OpenNode node not None, int64_t g):
        """A group of the node's stored histogram as [bin, lane, layer], or None if it has none."""
        cdef const Group* group = &self.space.job.groups[g]
        cdef Tally* tally = &self.space.tally
        if node.node.histogram == NULL or group.stored_at < 0:
            return None
        load_layers(self.space.job, &node.node, &self.space.tally_memory, tally)
        cdef Planes planes = stored_planes(self.space.job, group, node.node.histogram)
        sums = new_array(group.n_codes * LANES * tally.n_layers, cnp.NPY_FLOAT64)
        cdef double* out = <double*>data_of(sums, cnp.NPY_FLOAT64)
        cdef int64_t cell
        for cell in range(group.n_codes * LANES):
            read_sums(tally, &planes, cell, out + cell * tally.n_layers)
        return sums.reshape(group.n_codes, LANES, -1)[:, : group.n_lanes]
