"""The fitted forest: growing it, storing it, and what is computed from its trees."""
