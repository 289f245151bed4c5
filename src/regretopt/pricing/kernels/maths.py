"""Elementary functions without branches or library calls, so that loops over them vectorise.

The single-precision polynomials are least-squares fits at Chebyshev nodes, to the relative error stated.
"""

import math

import numpy as np
from numpy import float32 as f32
from numpy import float64 as f64

from regretopt.pricing.kernels.device import scalar

_LN2 = math.log(2.0)
_EXP = tuple(1.0 / math.factorial(k) for k in range(10, -1, -1))
_ATANH = tuple(2.0 / k for k in range(15, 0, -2))
# fmt: off
_EXP32 = tuple(map(f32, (0.008291710356, 0.04191506611, 0.1666766314, 0.4999889874, 0.999999666, 1.000000071)))
_LOG32 = tuple(map(f32, (0.0851393357, -0.1426050353, 0.1498060269, -0.1657948969, 0.1995577049, -0.2500127909,
                         0.3333419602, -0.4999999727, 0.999999974)))
_MILLS = (0.033010883, -0.1898900893, 0.3768634719, -0.3039165966, 0.27448065, -0.00068113631, 0.113197826,
          0.09703918139, 0.09989580559)
_MILLS32 = tuple(map(f32, _MILLS))
_CENTRE = tuple(map(f32, (3.957704392e-08, 4.851835516e-07, -4.981123473e-06, -6.207921532e-06, 0.000309114839,
                          -0.001773041639, -0.005908129616, 0.3488026845, 2.12331356)))
_WING = tuple(map(f32, (6.010984884e-05, 2.885857975e-05, -0.0004468795165, 0.0007112870166, -0.0008574426754,
                        0.001495888266, -0.002951500924, 0.004642890802, 1.424637682, 4.717088899)))
# fmt: on


@scalar
def horner(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@scalar
def exp(x: float) -> float:
    """eˣ to 1e-12, with x held to ±700."""
    x = min(max(x, -700.0), 700.0)
    shifted = f64(x * (1.0 / _LN2) + 6755399441056767.0)  # adding 1.5·2⁵² + 1023 leaves the exponent in the low bits
    power = np.int64(shifted.view(np.int64) << 52).view(f64)
    return horner(_EXP, x - (shifted - 6755399441056767.0) * _LN2) * power


@scalar
def log(x: float) -> float:
    """ln x to 1e-13, with x held above 1e-300."""
    bits = f64(max(x, 1e-300)).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between √½ and √2
    mantissa = np.int64(bits - (exponent << 52)).view(f64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return np.int32(exponent) * _LN2 + s * horner(_ATANH, s * s)


@scalar
def normal_cdf(z: float) -> float:
    """Φ(z), with the smaller tail right to 2e-8 of itself out to nine deviations."""
    t = 1.0 / (1.0 + 0.25 * abs(z))
    tail = exp(-0.5 * z * z) * t * horner(_MILLS, t)
    return tail if z < 0.0 else 1.0 - tail


@scalar
def exp32(x: f32) -> f32:
    """eˣ in single precision, with x held to ±60 so that products of results stay normal numbers."""
    x = min(max(x, f32(-60.0)), f32(60.0))
    shifted = f32(x * f32(1.0 / _LN2) + f32(12583039.0))  # 1.5·2²³ + 127
    power = np.int32(shifted.view(np.int32) << 23).view(f32)
    return horner(_EXP32, x - (shifted - f32(12583039.0)) * f32(_LN2)) * power


@scalar
def log32(x: f32) -> f32:
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)
    excess = np.int32(bits - (exponent << 23)).view(f32) - f32(1.0)
    return f32(exponent) * f32(_LN2) + excess * horner(_LOG32, excess)


@scalar
def normal_cdf32(z: f32) -> f32:
    t = f32(1.0) / (f32(1.0) + f32(0.25) * abs(z))
    tail = exp32(f32(-0.5) * z * z) * t * horner(_MILLS32, t)
    return tail if z < f32(0.0) else f32(1.0) - tail


@scalar
def normal_from_bits(bits: np.uint32) -> f32:
    """Φ⁻¹((bits + ½) / 2³²) to 1e-6, in the variable −ln 4p(1−p) of Giles (2011). It is exactly odd."""
    upper = bits >= np.uint32(0x80000000)
    p = (f32(np.int32(np.uint32(~bits) if upper else np.uint32(bits))) + f32(0.5)) * f32(2.0**-32)
    w = -log32(f32(4.0) * p * (f32(1.0) - p))
    centre = horner(_CENTRE, w - f32(2.5))
    wing = horner(_WING, f32(math.sqrt(abs(w))) - f32(3.5))
    size = (centre if w < f32(5.0) else wing) * (f32(1.0) - f32(2.0) * p)
    return size if upper else -size
