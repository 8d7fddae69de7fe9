"""Keep files, pickles and answers in the present version of the format, for later releases to open."""

import pickle
from pathlib import Path

import numpy as np
from saved_models import collect_answers, fit_models, make_new_rows

from fasttree._storage.versions import FORMAT_VERSION

KEPT = Path(__file__).with_name("kept")


def collect_kept_answers(model):
    answers = collect_answers(model, make_new_rows())
    if hasattr(model, "estimators_samples_"):
        answers["samples"] = model.estimators_samples_[-1]
    return answers


if __name__ == "__main__":
    folder, answers = KEPT / str(FORMAT_VERSION), {}
    folder.mkdir(parents=True)  # Fails if this version has its files already.
    for name, model in fit_models().items():
        model.save(folder / f"{name}.ftree")
        answers |= {f"{name}.{key}": value for key, value in collect_kept_answers(model).items()}
    np.savez_compressed(folder / "answers.npz", **answers)
    (folder / "models.pickle").write_bytes(pickle.dumps(fit_models(), 4))
