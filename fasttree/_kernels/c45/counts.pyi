# Called only from other kernels, through counts.pxd.
