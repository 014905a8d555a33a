"""Regressors that compare a row with the training rows."""
