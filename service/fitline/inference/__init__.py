"""A fitted encoder and model as plain arrays, and the code that applies them."""
