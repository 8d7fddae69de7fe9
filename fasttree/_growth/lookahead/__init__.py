"""Judge each split by the tree that would follow it. `plan.py` walks the tree, and `race.py` settles a node."""
