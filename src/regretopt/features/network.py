"""A random network with one hidden layer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regretopt.features.base import FeatureMap, as_rows

ACTIVATIONS = ("relu", "leaky_relu", "tanh")
LEAKY_SLOPE = 0.01


@dataclass(frozen=True, eq=False)
class RandomNetwork(FeatureMap):
    """The hidden layer `activation(X @ weights + biases)`, with weights (inputs, units) and biases (units,).

    The columns are, in this order: the inputs if `include_inputs`, the units, and a 1 if `include_constant`.
    """

    weights: np.ndarray
    biases: np.ndarray
    activation: str = "relu"
    include_inputs: bool = False
    include_constant: bool = False

    def __post_init__(self) -> None:
        for name in ("weights", "biases"):
            object.__setattr__(self, name, np.array(getattr(self, name), dtype=np.float64, order="C"))
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"activation is {self.activation!r}; choose one of {', '.join(ACTIVATIONS)}.")
        if self.weights.ndim != 2 or self.biases.shape != self.weights.shape[1:]:
            raise ValueError(
                f"weights has shape {self.weights.shape} and biases {self.biases.shape}; "
                "give (inputs, units) and (units,)."
            )
        if not (np.isfinite(self.weights).all() and np.isfinite(self.biases).all()):
            raise ValueError("weights or biases hold NaN or infinity; give finite numbers.")

    @classmethod
    def draw(
        cls,
        inputs: int,
        units: int,
        activation: str = "relu",
        *,
        seed: Any = 0,
        weight_scale: float = 1.0,
        include_inputs: bool = False,
        include_constant: bool = False,
    ) -> Self:
        """Draw N(0, weight_scale²) weights, then N(0, 1) biases. `seed` is anything that `default_rng` takes."""
        if inputs < 1 or units < 0:
            raise ValueError(f"inputs is {inputs} and units {units}; give at least 1 input and 0 or more units.")
        rng = np.random.default_rng(seed)
        weights = weight_scale * rng.standard_normal((inputs, units))
        return cls(weights, rng.standard_normal(units), activation, include_inputs, include_constant)

    @property
    def inputs(self) -> int:
        return self.weights.shape[0]

    @property
    def units(self) -> int:
        return self.weights.shape[1]

    @property
    def size(self) -> int:
        """The number of features, p."""
        return self.inputs * self.include_inputs + self.units + self.include_constant

    @property
    def blocks(self) -> np.ndarray:
        return np.repeat([0, 1, 0], [self.inputs * self.include_inputs, self.units, self.include_constant])

    def transform(self, X: Any) -> np.ndarray:
        X = as_rows(X, self.inputs)
        first = self.inputs * self.include_inputs
        features = np.empty((len(X), self.size))
        features[:, :first] = X[:, :first]
        features[:, first + self.units :] = 1.0
        hidden = np.matmul(X, self.weights, out=features[:, first : first + self.units])
        hidden += self.biases
        if self.activation == "tanh":
            np.tanh(hidden, out=hidden)
        else:
            np.maximum(hidden, LEAKY_SLOPE * hidden if self.activation == "leaky_relu" else 0.0, out=hidden)
        return features
