from libc.stdint cimport int64_t

from fasttree._kernels.base.buffers cimport Buffer
from fasttree._kernels.base.structs cimport Job, Node, Scratch, Tally
from fasttree._kernels.counting.tally cimport TallyMemory
from fasttree._kernels.growth.packing cimport PackedMemory
from fasttree._kernels.growth.records cimport Records
from fasttree._kernels.search.sampling cimport Sample

# One of a node's parallel tasks. It reads `lead`, and works in `own` and in its own entry of lead.results.
ctypedef int (*Step)(Workspace* own, const Workspace* lead, int64_t task, int64_t n_tasks) except -1 nogil


cdef struct Workspace:
    # One thread's state during a fit.
    Job* job
    Records* records
    int64_t log_number
    Tally tally
    TallyMemory tally_memory
    Sample sample
    Scratch scratch
    PackedMemory packed_memory
    PackedMemory ranked_memory
    Buffer free_histograms
    # While other threads help with a node: a Python callable that runs n tasks on them, and what they do.
    void* team
    int64_t n_threads
    Step step
    const Node* node
    bint searches_interiors
    Buffer results


cdef int spread(Workspace* space, Step step, int64_t n_tasks) except -1 nogil
cdef char* take_histogram(Workspace* space) except NULL nogil
cdef int return_histogram(Workspace* space, char** histogram) except -1 nogil
cdef void release_workspace(Workspace* space) noexcept nogil
