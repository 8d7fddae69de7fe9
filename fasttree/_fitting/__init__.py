"""From parameters and data to a fitted model, in plain functions that know of no estimator."""
