"""Training for tables of series. It fits through `learning`, which knows nothing of it."""
