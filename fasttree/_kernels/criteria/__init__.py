"""Criteria. Only this folder knows what the channels of a histogram mean."""
