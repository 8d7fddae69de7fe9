# Called only from other kernels, through shares.pxd.
