"""From a table to a fitted, pruned and scored model."""
