"""Growth policies: which node to split next, when to stop, and which threads do it."""
