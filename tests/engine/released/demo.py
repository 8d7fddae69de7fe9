import numpy as np
import stump

codes = np.random.default_rng(0).integers(0, 255, size=(10_000, 5), dtype=np.uint8)
feature, code, score = stump.fit(codes, np.where(codes[:, 3] > 127, 1.0, -1.0))
print(f"x{feature} <= {code} lowers the squared error by {score:.2f}")
