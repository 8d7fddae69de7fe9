# Called only from other kernels, through by_levels.pxd.
