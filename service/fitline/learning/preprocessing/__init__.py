"""Fitting the encoder, on training rows alone."""
