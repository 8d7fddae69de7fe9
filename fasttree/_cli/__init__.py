"""The `fasttree` command."""
