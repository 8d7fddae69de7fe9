"""The kernels on plain arrays. Importing this loads NumPy and no other heavy library."""

from fasttree.engine._thresholds import ThresholdScores, score_thresholds

__all__ = ["ThresholdScores", "score_thresholds"]
