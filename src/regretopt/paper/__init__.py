"""The published experiments, as configurations of the product."""
