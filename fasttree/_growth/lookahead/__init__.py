"""Judge each split by the tree that would follow it."""
