"""A tidy tree: each depth has a band of its own, and subtrees are pushed as close as their outlines allow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class _Outline(NamedTuple):
    """A subtree's two edges at each depth, from its root's centre."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]


def list_children(parents: list[int]) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for child, parent in enumerate(parents[1:], 1):
        children[parent].append(child)
    return children


def spread(parents: list[int], breadths: list[float], gap: float) -> tuple[list[float], float]:
    """Each node's centre across the tree, and the tree's breadth. The nodes are in preorder."""
    centres = [0.0] * len(parents)  # From the parent's, until the last loop.
    outlines: dict[int, _Outline] = {}
    for node, children in reversed(list(enumerate(list_children(parents)))):
        low = high = np.empty(0)
        for child in children:
            outline = outlines.pop(child)
            shared = min(len(high), len(outline.low))
            if shared:
                centres[child] = float((high[:shared] - outline.low[:shared]).max()) + gap
            low = np.concatenate([low, outline.low[shared:] + centres[child]])
            high = np.concatenate([outline.high + centres[child], high[shared:]])
        middle = centres[children[-1]] / 2 if children else 0
        for child in children:
            centres[child] -= middle
        half = breadths[node] / 2
        outlines[node] = _Outline(np.append(-half, low - middle), np.append(half, high - middle))

    centres[0] = -float(outlines[0].low.min())
    for node, parent in enumerate(parents[1:], 1):
        centres[node] += centres[parent]
    return centres, centres[0] + float(outlines[0].high.max())


def find_bands(depths: list[int], lengths: list[float]) -> list[float]:
    """The greatest length at each depth."""
    bands = [0.0] * (max(depths) + 1)
    for depth, length in zip(depths, lengths, strict=True):
        bands[depth] = max(bands[depth], length)
    return bands
