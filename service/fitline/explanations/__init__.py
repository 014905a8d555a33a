"""Why a model predicts what it does, worked out from the stored model and its reference rows."""
