"""The search for a node's best split. Start with `find_split`."""
