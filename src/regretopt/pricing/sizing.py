"""How large a fit should be."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from regretopt.features.network import RandomNetwork

S = dict(units=None, paths=None, hunits=None, hedge=None, lead=1.0, bias=1.0)


def draw_network(inputs: int, units: int, seed: int, constant: bool) -> RandomNetwork:
    """ReLU units on standardised inputs, in random directions, with their bends spread evenly through the data."""
    rng = np.random.default_rng([seed, inputs, units])
    weights = rng.standard_normal((inputs, units))
    weights[0] *= S["lead"]
    weights[-1] *= S["lead"]
    weights /= np.linalg.norm(weights, axis=0)
    biases = S["bias"] * ndtri((np.arange(units) + 0.5) / max(units, 1))
    return RandomNetwork(weights, biases * np.sign(weights[0]), "relu", True, constant)


def training_paths(inputs: int, controlled: bool, tolerance: float) -> int:
    return S["paths"] or (4096 if inputs <= 2 and controlled else 16384 if controlled else 32768)


def hidden_units(inputs: int, rows: int) -> int:
    return S["units"] or int(min(8 * inputs, rows // 50))


def hedge_units(inputs: int, instruments: int, rows: int) -> int:
    return int(min(S["hunits"] or 8 * inputs, 32, rows // (50 * (instruments + 1))))


SOURCE_PATHS = 8192
