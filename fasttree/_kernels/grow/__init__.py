"""Growing nodes: measure, search, divide and log them."""
