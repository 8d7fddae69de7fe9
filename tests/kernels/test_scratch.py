"""A thread's scratch memory stays close to the most that it has in use at once."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree

MEASURE = """
import re
from pathlib import Path
import numpy as np
from fasttree import Dataset, DecisionTreeRegressor

def read_peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

n_rows = 400_000
X = np.random.default_rng(0).random((n_rows, 3), np.float32)
data = Dataset(X, X[:, 0] + X[:, 1])
model = DecisionTreeRegressor(criterion="absolute_error", max_depth=3, n_jobs=1)
model.fit(X[:100], X[:100, 0])
before = read_peak()
model.fit(data)
print((read_peak() - before) / n_rows)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.skipif("san" in os.environ.get("LD_PRELOAD", ""), reason="sanitizers hold on to freed memory")
def test_medians_take_few_bytes_for_each_row():
    """They take large blocks of many sizes, in an order that differs from step to step."""
    root = Path(fasttree.__file__).parents[1]
    assert float(subprocess.check_output([sys.executable, "-c", MEASURE], cwd=root)) < 170
