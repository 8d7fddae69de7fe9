import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasttree._pictures.layout import place_nodes
from fasttree._pictures.text import Line, estimate_width, wrap


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 200)), max_size=60))
def test_nodes_keep_their_order_and_gap_under_centred_parents(steps):
    parents, depths, breadths, path = [-1], [0], [50], [0]
    for climb, breadth in steps:
        del path[max(1, len(path) - climb) :]
        parents.append(path[-1])
        depths.append(len(path))
        breadths.append(breadth)
        path.append(len(parents) - 1)
    centres, total = place_nodes(parents, breadths, 10)
    centres, halves = np.array(centres), np.array(breadths) / 2
    low, high = centres - halves, centres + halves
    assert (low.min(), high.max()) == pytest.approx((0, total))
    for depth in set(depths):
        row = np.equal(depths, depth)
        assert (low[row][1:] - high[row][:-1] > 10 - 1e-9).all()
    for parent in set(parents[1:]):
        assert centres[parent] == pytest.approx(centres[np.equal(parents, parent)][[0, -1]].mean())


@given(st.text("aiW_- 名🌲", min_size=1, max_size=120).filter(str.strip))
def test_wrapped_text_fits_and_loses_nothing_in_silence(text):
    lines = wrap(Line(text, "plain"), 100, estimate_width)
    assert len(lines) <= 3
    assert all(estimate_width(*line) <= 100 + 1e-9 for line in lines)
    start, cut, end = "".join(line.text for line in lines).replace(" ", "").partition("…")
    whole = text.replace(" ", "")
    assert whole.startswith(start) and whole.endswith(end) if cut else whole == start
