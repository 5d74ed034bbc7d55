"""Bessel's functions: a power series near zero, and Hankel's expansion far from it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pippin._torch.aten.special import of_floats, polynomial

aten = torch.ops.aten

_EULER = 0.5772156649015329
_FAR = 6.0
"""Here the cancellation in the series of J and Y equals the least term of their expansion."""
_FAR_FOR_I = 9.0
_SERIES_TERMS, _HANKEL_TERMS, _NODES = 16, 12, 48


def _series_terms(order: float) -> list[float]:
    return [1 / (math.factorial(k) * math.gamma(k + order + 1)) for k in range(_SERIES_TERMS)]


def _series(order: float, sign: int, x: Tensor) -> Tensor:
    """Of J for the sign -1, and of I for 1, without the factor (x/2)^order."""
    return polynomial(_series_terms(order), x * x * (sign / 4))


def _hankel_terms(order: float) -> list[float]:
    terms = [1.0]
    for k in range(1, _HANKEL_TERMS):
        terms.append(terms[-1] * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k))
    return terms


def _wave(order: float, phase: float, x: Tensor) -> Tensor:
    """J far from zero. With a phase of a quarter turn it is Y."""
    terms, square = _hankel_terms(order), -1 / (x * x)
    p, q = polynomial(terms[::2], square), polynomial(terms[1::2], square) / x
    # x - lag would lose the lag's digits where x is large.
    lag = (2 * order + 1) * math.pi / 4 + phase
    cosine, sine = math.cos(lag), math.sin(lag)
    wave = x.cos() * (p * cosine + q * sine) + x.sin() * (p * sine - q * cosine)
    return wave * (2 / math.pi / x).sqrt()


def _j(order: int, x: Tensor) -> Tensor:
    far = _wave(order, 0, x.abs()) * x.sign() ** order
    return torch.where(x.abs() < _FAR, _series(order, -1, x) * (x / 2) ** order, far)


def _y(order: int, x: Tensor) -> Tensor:
    def digamma(n: int) -> float:
        return sum(1 / k for k in range(1, n)) - _EULER

    terms = enumerate(_series_terms(order))
    weighted = [term * (digamma(k + 1) + digamma(k + order + 1)) for k, term in terms]
    near = 2 * (x / 2).log() * _series(order, -1, x) - polynomial(weighted, x * x / -4)
    if order == 1:
        near = near * (x / 2) - 2 / x
    result = torch.where(x < _FAR, near / math.pi, _wave(order, math.pi / 2, x))
    return torch.where(x == 0, -math.inf, result)


def _scaled_i(order: int, x: Tensor) -> Tensor:
    size = x.abs()
    near = _series(order, 1, x) * (x / 2) ** order * (-size).exp()
    far = polynomial(_hankel_terms(order), -1 / size) / (2 * math.pi * size).sqrt()
    return torch.where(size < _FAR_FOR_I, near, far * x.sign() ** order)


def _i(order: int, x: Tensor) -> Tensor:
    return _scaled_i(order, x) * x.abs().exp()


def _scaled_k(order: float, x: Tensor) -> Tensor:
    """The midpoint rule for the integral of exp(x - x cosh t) cosh(order t), up to exp(-20)."""
    step = (10 / x).sqrt().asinh() * (2 / _NODES)
    t = step[..., None] * (torch.arange(_NODES, dtype=x.dtype) + 0.5)
    terms = (-2 * x[..., None] * (t / 2).sinh().square()).exp() * (order * t).cosh()
    return torch.where(x == 0, math.inf, terms.sum(-1) * step)


def _k(order: float, x: Tensor) -> Tensor:
    return _scaled_k(order, x) * (-x).exp()


def _airy_ai(x: Tensor) -> Tensor:
    size, third = x.abs(), 1 / 3
    z = size * size.sqrt() * (2 / 3)
    decaying = (size / 3).sqrt() * _k(third, z) / math.pi
    near = _series(-third, -1, z) / 3 ** (2 / 3) + size * _series(third, -1, z) / 3 ** (4 / 3)
    far = size.sqrt() / 3 * (_wave(third, 0, z) + _wave(-third, 0, z))
    return torch.where(x > 1e-6, decaying, torch.where(z < _FAR, near, far))


def _spherical_j0(x: Tensor) -> Tensor:
    return torch.where(x.isinf(), 0.0, torch.where(x == 0, 1.0, x.sin() / x))


_FUNCTIONS: dict[Any, Callable[[Tensor], Tensor]] = {
    aten.i0.default: partial(_i, 0),
    aten.special_airy_ai.default: _airy_ai,
    aten.special_bessel_j0.default: partial(_j, 0),
    aten.special_bessel_j1.default: partial(_j, 1),
    aten.special_bessel_y0.default: partial(_y, 0),
    aten.special_bessel_y1.default: partial(_y, 1),
    aten.special_i0e.default: partial(_scaled_i, 0),
    aten.special_i1.default: partial(_i, 1),
    aten.special_i1e.default: partial(_scaled_i, 1),
    aten.special_modified_bessel_i0.default: partial(_i, 0),
    aten.special_modified_bessel_i1.default: partial(_i, 1),
    aten.special_modified_bessel_k0.default: partial(_k, 0),
    aten.special_modified_bessel_k1.default: partial(_k, 1),
    aten.special_scaled_modified_bessel_k0.default: partial(_scaled_k, 0),
    aten.special_scaled_modified_bessel_k1.default: partial(_scaled_k, 1),
    aten.special_spherical_bessel_j0.default: _spherical_j0,
}
DECOMPOSITIONS = {op: of_floats(function) for op, function in _FUNCTIONS.items()}
