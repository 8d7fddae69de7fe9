# Called only from other kernels, through packing.pxd.
