"""Regressors that end as an equation."""
