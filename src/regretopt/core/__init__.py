"""Summaries, ridge, weights, the regret-optimal solve and the automatic default, in NumPy and SciPy."""
