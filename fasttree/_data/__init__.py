"""From users' tables and targets to the arrays that the kernels read."""
