# Called only from other kernels, through partition.pxd.
