"""One thread's handle on a fit: the calls that growth policies make."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from fasttree._kernels.base.arrays cimport data_of, new_array
from fasttree._kernels.base.buffers cimport Buffer, append, release, reserve
from fasttree._kernels.base.pulse cimport enter_stage
from fasttree._kernels.base.structs cimport BINNING, LANES, PARTITIONING, Group, Job, Node, Planes, Tally, read_sums
from fasttree._kernels.counting.histogram cimport stored_planes
from fasttree._kernels.counting.tally cimport load_layers
from fasttree._kernels.growth.dividing cimport divide_node
from fasttree._kernels.growth.job cimport Fit
from fasttree._kernels.growth.nodes cimport release_split, search_node
from fasttree._kernels.growth.packing cimport is_worth_packing, pack_node
from fasttree._kernels.growth.ranking cimport is_worth_ranking, rank_node
from fasttree._kernels.growth.records cimport Log
from fasttree._kernels.growth.workspace cimport Workspace, release_workspace, return_histogram

cnp.import_array()


cdef enum:
    # Below this, comparing rows beats reading a histogram that is already counted.
    MIN_KEPT_ROWS = 64


cdef inline void release_node(Node* node) noexcept nogil:
    free(node.histogram)
    node.histogram = NULL
    release_split(node)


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

    @property
    def n_branches(self):
        return self.node.n_branches


def root_of(Fit fit, uint64_t seed):
    cdef OpenNode root = OpenNode()
    root.node.stop, root.node.seed, root.node.parent = fit.job.n_rows, seed, -1
    root.node.lower, root.node.upper = -INFINITY, INFINITY
    return root


def subtree_root(Fit fit, place):
    """The root of a fit whose rows are those of one node in a larger tree. `place` is that node's."""
    cdef OpenNode root = root_of(fit, place[0])
    root.node.parent, root.node.branch, root.node.depth, root.node.lower, root.node.upper = place[1:]
    return root


cdef inline Node* push_nodes(Buffer* stack, int64_t n) except NULL nogil:
    return <Node*>memset(append(stack, n * sizeof(Node)), 0, n * sizeof(Node))


cdef inline void release_nodes(Buffer* stack) noexcept nogil:
    cdef size_t i
    for i in range(stack.size // sizeof(Node)):
        release_node(<Node*>stack.block + i)
    stack.size = 0


cdef int grow_subtree(Workspace* space, Buffer* stack, Node* parent) except -1 nogil:
    """Grow the one node on the stack to the end. Nodes own their memory throughout, for the caller to release.

    The largest child waits longest, so only a few histograms wait with it.
    """
    # The stack above each of these sizes is in a job of its own. The ranked job may be inside the packed one.
    cdef int64_t below_packed = -1, below_ranked = -1, below, largest
    cdef Job* whole = space.job
    cdef Job packed, ranked
    cdef Node* top
    while stack.size:
        below = stack.size - sizeof(Node)
        top = <Node*>(stack.block + below)
        if below < below_ranked:
            below_ranked, space.job = -1, whole if below_packed < 0 else &packed
        if below < below_packed:
            below_packed, space.job = -1, whole
        if is_worth_ranking(space.job, top):
            return_histogram(space, &top.histogram)
            enter_stage(&space.scratch, BINNING)
            rank_node(space.job, top, &space.ranked_memory, &space.scratch, &ranked)
            below_ranked, space.job = below, &ranked
        elif space.job == whole and is_worth_packing(whole, top):
            enter_stage(&space.scratch, PARTITIONING)
            pack_node(whole, top, &space.packed_memory, &packed)
            below_packed, space.job = below, &packed
        search_node(space, top)
        stack.size = below
        if top.split.gain >= 0:
            parent[0] = top[0]
            top = push_nodes(stack, parent.n_branches)
            largest = divide_node(space, parent, MIN_KEPT_ROWS, top)
            if largest:
                top[0], top[largest] = top[largest], top[0]
    return 0


cdef class Worker:
    """Logs the nodes that it works on. `team(n)` must call `help(self, task, n)` on a worker for each task."""

    cdef Workspace space
    cdef Buffer batch
    cdef Buffer new_nodes
    cdef Fit fit
    cdef readonly Log log

    def __init__(self, Fit fit, int64_t number, int64_t n_threads):
        self.fit, self.log = fit, Log()
        self.space.job, self.space.records = &fit.job, &self.log.records
        self.space.log_number, self.space.n_threads = number, n_threads
        self.space.scratch.pulse.cancelled = fit.job.cancelled
        self.space.scratch.pulse.stage = fit.job.stage if number == 0 else NULL

    def __dealloc__(self):
        release_workspace(&self.space)
        release(&self.batch)
        release(&self.new_nodes)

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
        """Divide searched nodes, and return the children of each in turn."""
        cdef Node** batch = self.begin(nodes, team)
        cdef Py_ssize_t i, n = len(nodes)
        cdef OpenNode child
        children = []
        try:
            with nogil:
                for i in range(n):
                    divide_node(&self.space, batch[i], min_kept_rows, push_nodes(&self.new_nodes, batch[i].n_branches))
            for i in range(<Py_ssize_t>(self.new_nodes.size // sizeof(Node))):
                child = OpenNode()
                child.node, (<Node*>self.new_nodes.block)[i] = (<Node*>self.new_nodes.block)[i], child.node
                children.append(child)
        finally:
            release_nodes(&self.new_nodes)
        return children

    def finish(self, OpenNode root not None):
        """Grow the whole subtree of a node that has not been searched."""
        cdef Node parent
        memset(&parent, 0, sizeof(Node))
        push_nodes(&self.new_nodes, 1)[0] = root.node
        root.node.histogram = NULL
        self.space.team = NULL
        try:
            with nogil:
                grow_subtree(&self.space, &self.new_nodes, &parent)
        finally:
            self.space.job = &self.fit.job
            release_node(&parent)
            release_nodes(&self.new_nodes)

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
