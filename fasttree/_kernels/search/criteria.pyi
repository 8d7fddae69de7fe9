# Called only from other kernels, through criteria.pxd.
