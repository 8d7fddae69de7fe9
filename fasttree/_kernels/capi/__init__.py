"""The functions behind fasttree.h. Unlike other kernels, they check what they are given."""
