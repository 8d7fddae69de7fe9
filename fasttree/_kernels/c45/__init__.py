"""What is particular to C4.5: its choice of split, its sharing of rows, and its pruning."""
