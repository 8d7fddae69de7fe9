"""Look inside a split: the formulas, and every column's best split."""
