"""Model files and pickles. Both hold a model's description, which docs/model-format.md specifies."""
