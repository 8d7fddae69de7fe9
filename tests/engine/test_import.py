import subprocess
import sys

from fasttree import engine

SCRIPT = """
import sys
before = set(sys.modules)
import fasttree
engine, y = fasttree.engine, [0, 1]
bins = engine.Bins([[1.5], [2.5]])
engine.score_thresholds([1, 2], y), engine.histogram(bins, y), engine.grow(bins, y), fasttree.get_include()
engine.partition(bins, 0, engine.best_split(bins, y).goes_left)
loaded = {name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
print(*sorted(name for name in loaded if hasattr(sys.modules[name], "__file__")))
"""


def test_it_loads_only_numpy():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "fasttree numpy\n"


def test_nothing_is_public_by_accident():
    assert sorted(name for name in vars(engine) if not name.startswith("_")) == engine.__all__
