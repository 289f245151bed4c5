"""Feature maps, shared by learning and pricing. Importing them loads NumPy alone."""

from regretopt.features.base import FeatureMap
from regretopt.features.function import FunctionMap, as_feature_map
from regretopt.features.network import RandomNetwork

__all__ = ["FeatureMap", "FunctionMap", "RandomNetwork", "as_feature_map"]
