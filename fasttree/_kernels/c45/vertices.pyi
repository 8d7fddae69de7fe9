# Called only from other kernels, through vertices.pxd.
