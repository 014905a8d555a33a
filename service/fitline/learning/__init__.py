"""From a typed table and a request to fitted, scored models."""
