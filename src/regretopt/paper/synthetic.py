"""The data of Section 3.1: five datasets, each labelled by its own random network."""

import math

import numpy as np

from regretopt.features.network import RandomNetwork

DATASETS, ROWS, INPUTS, TEACHER_UNITS, FEATURE_UNITS = 5, 100, 5, 10, 500
ETA = 10.0


def draw_datasets(rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """One run's (U, y) pairs, all under the same random features."""
    features = RandomNetwork.draw(INPUTS, FEATURE_UNITS, "relu", seed=rng, include_constant=True)
    datasets = []
    for X in rng.standard_normal((DATASETS, ROWS, INPUTS)):
        hidden = RandomNetwork(*_layer(rng, INPUTS, TEACHER_UNITS)).transform(X)
        weights, bias = _layer(rng, TEACHER_UNITS, 1)
        datasets.append((features.transform(X), hidden @ weights[:, 0] + bias))
    return datasets


def _layer(rng: np.random.Generator, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Xavier-uniform weights, and biases uniform on ±0.1."""
    bound = math.sqrt(6 / (inputs + outputs))
    return rng.uniform(-bound, bound, (inputs, outputs)), rng.uniform(-0.1, 0.1, outputs)
