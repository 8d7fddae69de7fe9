"""Pictures of trees: `cards` says what to show, `layout` where, and `svg`, `dot` and `plots` draw it."""
