import booster
import decision_list
import numpy as np

from fasttree import engine

X = np.random.default_rng(0).integers(0, 100, size=(10_000, 5))
labels = ((X[:, 0] < 20) | (X[:, 2] >= 90)).astype(np.int64)
for feature, threshold, side, n_rows in decision_list.fit(engine.Bins(X), labels, 2, max_rules=5):
    print(f"x{feature} {side} {threshold}: {n_rows:,} rows")

scores = booster.score_new_rows(engine.Bins(X[:8000]), labels[:8000] * 1.0, X[8000:], 20, depth=1, rate=0.5)
print(f"20 stumps: held-out accuracy {np.mean((scores > 0) == labels[8000:]):.2f}")
