"""Arithmetic that ONNX lacks."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pippin._torch.aten.special import as_float

aten = torch.ops.aten


def _signbit(x: Tensor) -> Tensor:
    """The reciprocal tells the two zeros apart. Arithmetic cannot tell the sign of a NaN."""
    return (x < 0) | (1 / as_float(x) < 0)


def _copysign(x: Tensor, sign: Any) -> Tensor:
    size = as_float(x).abs()
    return torch.where(_signbit(as_float(sign)), -size, size)


def _skipping_nans(beats: Callable[..., Tensor], x: Tensor, y: Tensor) -> Tensor:
    return torch.where(beats(x, y) | (y != y), x, y)


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    large, small = torch.maximum(x.abs(), y.abs()), torch.minimum(x.abs(), y.abs())
    ratio = torch.where(large == small, 1.0, small / large)
    return torch.where(x.isinf() | y.isinf(), math.inf, large * (1 + ratio * ratio).sqrt())


def _nextafter(x: Tensor, goal: Tensor) -> Tensor:
    """A step of just over half a unit in the last place rounds to the neighbour."""
    kind = torch.finfo(x.dtype)
    finite = x.clamp(kind.min, kind.max)
    step = (finite.abs() * (kind.eps / 2 * (1 + kind.eps))).clamp(min=kind.tiny * kind.eps)
    moved = torch.where(x.isinf(), finite, torch.where(goal > x, x + step, x - step))
    return torch.where(x == goal, goal, torch.where(goal.isnan(), goal, moved))


def _frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    is_usual = x.isfinite() & (x != 0)
    exponent = torch.where(is_usual, x.abs().log2().floor(), 0.0)
    half = (exponent / 2).floor()  # The whole power could overflow.
    scaled = x / 2**half / 2 ** (exponent - half)
    # The logarithm may have been rounded across a whole number.
    excess = (scaled.abs() >= 1).to(x.dtype) + (scaled.abs() >= 2).to(x.dtype)
    excess = torch.where(is_usual, excess, 0.0)
    return scaled / 2**excess, (exponent + excess).int()


def _arange(start: Any, end: Any, step: Any = 1, **options: Any) -> Any:
    """The exporter fails on a mixture of whole numbers and floats."""
    if {type(start), type(end), type(step)} != {int, float} or options.get("dtype"):
        return NotImplemented
    options["dtype"] = torch.get_default_dtype()
    return aten.arange.start_step(float(start), float(end), float(step), **options)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.arange.start: _arange,
    aten.arange.start_step: _arange,
    aten.copysign.Scalar: _copysign,
    aten.copysign.Tensor: _copysign,
    # The exporter promotes the types of an op, but not those of its aliases.
    aten.divide.Tensor: torch.div,
    aten.fmax.default: partial(_skipping_nans, torch.gt),
    aten.fmin.default: partial(_skipping_nans, torch.lt),
    aten.frexp.Tensor: _frexp,
    aten.hypot.default: _hypot,
    aten.multiply.Tensor: torch.mul,
    aten.nextafter.default: _nextafter,
    aten.signbit.default: _signbit,
    aten.subtract.Tensor: torch.sub,
    aten.true_divide.Tensor: torch.div,
    torch.ops.prims.signbit.default: _signbit,
}
