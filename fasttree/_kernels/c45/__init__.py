"""What is particular to a C4.5 tree: rows that are shared among branches, and subtrees that are raised."""
