# Called only from other kernels, through listing.pxd.
