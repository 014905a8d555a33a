"""Model selection: search spaces, strategies and cross-validation."""
