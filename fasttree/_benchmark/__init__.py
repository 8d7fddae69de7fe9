"""The criterion benchmark: Gini, entropy and gain ratio, in speed and in the trees that they grow."""
