"""From users' tables and targets to the arrays that the kernels read.

`reading` makes a `schema.Table` of any container, and `binning` makes a `BinnedTable` of that. `out_of_core`
does both for a table that comes in parts, and a `Dataset` keeps the result.
"""
