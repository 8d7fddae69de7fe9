"""From rows to leaves."""
