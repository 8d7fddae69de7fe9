# Called only from other kernels, through subsets.pxd.
