"""A job's rows and columns as arrays, with their folds and checks."""
