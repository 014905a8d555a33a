"""`auto`: unlike models on shared folds, blended, within a time budget."""
