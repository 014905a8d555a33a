"""The `/predict` path, from a request's body to its reply."""
