cdef int search_inside_bins(
    const Search* search, const FeatureGroup* group, const Histogram* stored, const Split* best_so_far, Scratch scratch,
    Split* found
) except -1 nogil
cdef int refine_split(const Search* search, const int32_t* drawn, Scratch scratch, Split* split) except -1 nogil
