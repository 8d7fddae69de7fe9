# Called only from other kernels, through nodes.pxd.
