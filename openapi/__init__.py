"""The API's description. `make openapi` writes it."""
