# Called only from other kernels, through intervals.pxd.
