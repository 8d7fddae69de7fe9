# Called only from other kernels, through tiles.pxd.
