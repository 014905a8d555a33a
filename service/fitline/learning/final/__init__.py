"""From the selected candidates to the stored model."""
