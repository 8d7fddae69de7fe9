# Called only from other kernels, through sieve.pxd.
