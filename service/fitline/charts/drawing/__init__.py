"""Charts on Matplotlib figures. Lengths are in inches, laid out by hand, which is twice as fast."""
