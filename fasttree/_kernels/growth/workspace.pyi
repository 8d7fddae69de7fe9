# Called only from other kernels, through workspace.pxd.
