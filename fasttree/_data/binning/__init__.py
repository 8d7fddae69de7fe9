"""From a `Table` to a `BinnedTable`: `layout.py` chooses the bins, and `codes.py` stores the codes."""

from fasttree._data.binning.table import (
    DECODED_CELLS,
    BinnedTable,
    bin_table,
    lay_out_codes,
    split_coarse_bins,
)

__all__ = ["DECODED_CELLS", "BinnedTable", "bin_table", "lay_out_codes", "split_coarse_bins"]
