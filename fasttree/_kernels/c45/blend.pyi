import numpy as np
from numpy.typing import NDArray

from fasttree._tree.tree import Tree

class Blender:
    features: NDArray[np.int64]
    def __init__(self, tree: Tree) -> None: ...
    def blend(self, cells: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def list_parts(
        self, cells: NDArray[np.float64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]: ...
    def add_arrivals(
        self,
        cells: NDArray[np.float64],
        labels: NDArray[np.int64],
        weights: NDArray[np.float64],
        arrivals: NDArray[np.float64],
    ) -> None: ...
