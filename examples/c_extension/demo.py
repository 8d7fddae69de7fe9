import numpy as np
import rates
import stump

import fasttree

rng = np.random.default_rng(0)
codes = rng.integers(0, 255, size=(10_000, 5), dtype=np.uint8)
feature, code, score = stump.fit(codes, np.where(codes[:, 3] > 127, 1.0, -1.0))
print(f"x{feature} <= {code} lowers the squared error by {score:.2f}")

age, car = rng.integers(18, 80, 50_000), rng.choice(["saloon", "sports", "van"], 50_000)
years = rng.uniform(0.1, 5, 50_000)
claims = rng.poisson(years * np.where((age < 25) & (car == "sports"), 2.0, 0.1))
bins = fasttree.engine.Bins({"age": age, "car": car})
tree, highest = rates.fit(bins, np.column_stack([claims, years]), 100.0, 3)
print(f"The worst risk has {highest:.1f} claims a year:")
print(fasttree.export_text(tree))
