"""From cells to typed values: inferred at upload, and applied again at `/predict`."""
