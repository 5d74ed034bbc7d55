"""Special functions, by series and quadrature that reach the precision of fp32."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30)
"""The numbers of order 2, 4, 6 and 8."""
_SHIFT = 6
"""From here on, the asymptotic series of the gamma function and its kin are accurate."""


def as_float(x: Any) -> Tensor:
    if not torch.is_tensor(x):
        return torch.full((), float(x))
    return x if x.is_floating_point() else x.float()


def polynomial(coefficients: Sequence[float], x: Tensor) -> Tensor:
    """The constant term comes first."""
    total = torch.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _parity(n: Tensor) -> Tensor:
    """-1 to the power of a whole number."""
    return 1 - 2 * (n - 2 * (n / 2).floor())


def _steps_from(x: Tensor) -> Tensor:
    return x[..., None] + torch.arange(_SHIFT, dtype=x.dtype)


def _lgamma(x: Tensor) -> Tensor:
    """Stirling's series, with Euler's reflection for negative numbers."""
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    series = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    stirling = (positive - 0.5) * z.log() - z + math.log(2 * math.pi) / 2
    stirling = stirling + polynomial(series, 1 / (z * z)) / z
    direct = stirling - (_steps_from(positive) / z[..., None]).log().sum(-1)
    direct = torch.where((x == 1) | (x == 2), 0.0, direct)
    sine = (math.pi * (x - x.round())).sin().abs()
    result = torch.where(x < 0, math.log(math.pi) - sine.log() - direct, direct)
    return torch.where(x.isinf(), math.inf, result)


def _digamma(x: Tensor) -> Tensor:
    positive = torch.where(x < 0, 1 - x, x)
    z = positive + _SHIFT
    series = [0.0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))]
    direct = z.log() - 0.5 / z - polynomial(series, 1 / (z * z))
    direct = direct - (1 / _steps_from(positive)).sum(-1)
    offset = x - x.round()
    reflected = torch.where(offset == 0, math.nan, direct - math.pi / (math.pi * offset).tan())
    return torch.where(x < 0, reflected, direct)


def _zeta_of_positive(s: Tensor, q: Tensor) -> Tensor:
    """The Euler-Maclaurin formula."""
    z = q + _SHIFT
    tail, rising = z / (s - 1) + 0.5, s / z
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        tail = tail + rising * (bernoulli / math.factorial(2 * k))
        rising = rising * (s + (2 * k - 1)) * (s + 2 * k) / (z * z)
    return _steps_from(q).pow(-s[..., None]).sum(-1) + tail * z.pow(-s)


def _zeta(s: Any, q: Any) -> Tensor:
    """Hurwitz's. For a negative `q`, the terms below zero are a difference of two more."""
    s, q = torch.broadcast_tensors(as_float(s), as_float(q))
    fraction = q - q.floor()
    starts = torch.stack([torch.where(q > 0, q, fraction), 1 - fraction, 1 - q])
    above, nearest, beyond = _zeta_of_positive(s, starts).unbind()
    mirrored = torch.where(s == s.floor(), above + _parity(s) * (nearest - beyond), math.nan)
    result = torch.where(q > 0, above, torch.where(fraction == 0, math.inf, mirrored))
    return torch.where(s == 1, math.inf, torch.where(s < 1, math.nan, result))


def _polygamma(n: int, x: Tensor) -> Tensor:
    if n == 0:
        return _digamma(as_float(x))
    return _zeta(n + 1, x) * float((-1) ** (n + 1) * math.factorial(n))


def _erfcx_of_positive(x: Tensor) -> Tensor:
    """Where 1 - erf(x) cancels, the midpoint rule for 2x/pi times that of exp(-t^2)/(t^2+x^2)."""
    step = 0.5
    squares = ((torch.arange(9, dtype=x.dtype) + 0.5) * step).square()
    terms = (-squares).exp() / (squares / x[..., None] + x[..., None])
    near = x.clamp(max=1.5)
    direct = (near * near).exp() * (1 - near.erf())
    return torch.where(x < 1.5, direct, terms.sum(-1) * (2 * step / math.pi))


def _erfcx(x: Tensor) -> Tensor:
    of_size = _erfcx_of_positive(x.abs())
    return torch.where(x < 0, 2 * (x * x).exp() - of_size, of_size)


def _inverse_erf(x: Tensor, rest: Tensor) -> Tensor:
    """Newton's method on log(erfc), or a series near 0. `rest` is 1 - |x|, with all its digits."""
    goal = rest.log()
    y = (-goal).sqrt()
    for _ in range(4):
        scaled = _erfcx_of_positive(y)
        y = y + (scaled.log() - y * y - goal) * scaled * (math.sqrt(math.pi) / 2)
    y = torch.where(rest == 0, math.inf, y)
    small = x * (math.sqrt(math.pi) / 2)
    series = small * polynomial([1, 1 / 3, 7 / 30, 127 / 630], small * small)
    return torch.where(x.abs() < 0.15, series, torch.where(x < 0, -y, y))


def _erfinv(x: Tensor) -> Tensor:
    return _inverse_erf(x, 1 - x.abs())


def _ndtri(p: Tensor) -> Tensor:
    return math.sqrt(2) * _inverse_erf(2 * p - 1, 2 * torch.minimum(p, 1 - p))


def _chebyshev_t(x: Tensor, n: Tensor) -> Tensor:
    size = x.abs()
    value = torch.where(size <= 1, (n * size.acos()).cos(), (n * size.acosh()).cosh())
    return torch.where(x < 0, _parity(n) * value, value)


def _chebyshev_u(x: Tensor, n: Tensor) -> Tensor:
    size = x.abs()
    angle, rapidity = size.acos(), size.acosh()
    inside = ((n + 1) * angle).sin() / angle.sin()
    outside = ((n + 1) * rapidity).sinh() / rapidity.sinh()
    value = torch.where(size == 1, n + 1, torch.where(size < 1, inside, outside))
    return torch.where(x < 0, _parity(n) * value, value)


def _chebyshev_v(x: Tensor, n: Tensor) -> Tensor:
    return _chebyshev_u(x, n) - _chebyshev_u(x, n - 1)


def _chebyshev_w(x: Tensor, n: Tensor) -> Tensor:
    return _chebyshev_u(x, n) + _chebyshev_u(x, n - 1)


def _chebyshev(kind: Callable[..., Tensor], is_shifted: bool, x: Any, n: Any) -> Tensor:
    x, degree = as_float(x), as_float(n).trunc()
    value = kind(2 * x - 1 if is_shifted else x, degree)
    return torch.where(degree < 0, 0.0, torch.where(degree == 0, 1.0, value))


def of_floats(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: function(as_float(x))


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.digamma.default: of_floats(_digamma),
    aten.erfinv.default: of_floats(_erfinv),
    aten.lgamma.default: of_floats(_lgamma),
    aten.polygamma.default: _polygamma,
    aten.special_chebyshev_polynomial_t.default: partial(_chebyshev, _chebyshev_t, False),
    aten.special_chebyshev_polynomial_u.default: partial(_chebyshev, _chebyshev_u, False),
    aten.special_chebyshev_polynomial_v.default: partial(_chebyshev, _chebyshev_v, False),
    aten.special_chebyshev_polynomial_w.default: partial(_chebyshev, _chebyshev_w, False),
    aten.special_erfcx.default: of_floats(_erfcx),
    aten.special_ndtri.default: of_floats(_ndtri),
    aten.special_shifted_chebyshev_polynomial_t.default: partial(_chebyshev, _chebyshev_t, True),
    aten.special_shifted_chebyshev_polynomial_u.default: partial(_chebyshev, _chebyshev_u, True),
    aten.special_shifted_chebyshev_polynomial_v.default: partial(_chebyshev, _chebyshev_v, True),
    aten.special_shifted_chebyshev_polynomial_w.default: partial(_chebyshev, _chebyshev_w, True),
    aten.special_zeta.default: _zeta,
}
