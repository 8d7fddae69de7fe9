"""A fitted model as one of scikit-learn's."""
