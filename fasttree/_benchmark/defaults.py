"""The benchmark's settings, in a module that `fasttree bench --help` can import at no cost."""

N_ROWS = 200_000
# Without a limit, gain ratio peels a few rows off at a time, and grows thousands deep on noisy data.
MAX_DEPTH = 10
# Not "auto", so that tables of every size are searched in the same way.
MAX_BINS = 255
N_REPEATS = 5
N_FOLDS = 5
