"""The kernels of forests: drawing rows, summing over trees, and what is computed from the sums."""
