"""Feature maps, shared by learning and pricing. Importing them loads NumPy alone."""

from regretopt.features.base import FeatureMap
from regretopt.features.columns import Columns
from regretopt.features.compose import Chain, Projection, Scale, Stack
from regretopt.features.function import FunctionMap, as_feature_map
from regretopt.features.kernels import Fourier, Hinges, Nystroem, Polynomial
from regretopt.features.network import RandomNetwork
from regretopt.features.trees import Trees

__all__ = [
    "Chain",
    "Columns",
    "FeatureMap",
    "Fourier",
    "FunctionMap",
    "Hinges",
    "Nystroem",
    "Polynomial",
    "Projection",
    "RandomNetwork",
    "Scale",
    "Stack",
    "Trees",
    "as_feature_map",
]
