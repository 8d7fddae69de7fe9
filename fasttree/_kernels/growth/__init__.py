"""A fit's shared state, its threads' workers, and the nodes that they search, divide and log."""
