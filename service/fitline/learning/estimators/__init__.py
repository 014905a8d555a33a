"""scikit-learn estimators of our own, and the numerics behind the sweeps."""
