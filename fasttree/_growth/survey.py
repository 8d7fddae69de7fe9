"""Open the root of a fit to look at it, without growing a tree."""

import numpy as np
from numpy.typing import NDArray

from fasttree._data.binning import BinnedTable
from fasttree._data.targets import Target
from fasttree._growth.crew import MAX_STORED_CODES
from fasttree._growth.limits import Limits
from fasttree._growth.response import to_response
from fasttree._kernels.growth.job import Fit
from fasttree._kernels.growth.survey import Survey

# For each thread. It holds 4,096 bins of 500 classes; past that, every search counts for itself.
MAX_HISTOGRAM_BYTES = 1 << 26


def open_fit(table: BinnedTable, target: Target, weights: NDArray[np.float64] | None, limits: Limits) -> Fit:
    return Fit(table, to_response(target, weights, limits), limits, MAX_STORED_CODES)


def open_survey(fit: Fit) -> Survey:
    return Survey(fit, MAX_HISTOGRAM_BYTES)
