"""Series in time, and what a stored model needs to forecast them."""
