"""From values to bin codes."""
