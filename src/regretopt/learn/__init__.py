"""scikit-learn estimators, the target-only splitter and diagnostics."""
