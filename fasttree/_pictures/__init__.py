"""Pictures of trees: `content` says what to show, `drawing` where, and `formats` and `plots` draw it."""
