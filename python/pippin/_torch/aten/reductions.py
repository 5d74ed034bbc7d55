"""Scans, order statistics, and reductions whose usual translation fails for some arguments."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _along_an_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets `function(x, dim, ...)` take a scalar, which PyTorch takes for a vector of one."""

    def decompose(x: Tensor, dim: int = -1, *args: Any, **kwargs: Any) -> Any:
        if x.dim() > 0:
            return function(x, dim, *args, **kwargs)
        results = function(x[None], 0, *args, **kwargs)
        if torch.is_tensor(results):
            return results.reshape(())
        return tuple(result.reshape(()) for result in results)

    return decompose


def _doublings(length: int) -> list[int]:
    """The distances over which a scan joins its partial results."""
    return [2**power for power in range(max(length - 1, 0).bit_length())]


def _delayed(x: Tensor, start: Tensor, dim: int, distance: int) -> Tensor:
    earlier = x.narrow(dim, 0, x.shape[dim] - distance)
    return torch.cat([start.narrow(dim, 0, distance), earlier], dim)


def _scan(join: Callable[..., Tensor], neutral: float, x: Tensor, dim: int) -> Any:
    if type(x.shape[dim]) is not int:
        return NotImplemented
    x = x.clone()
    for distance in _doublings(x.shape[dim]):
        x = join(x, _delayed(x, torch.full_like(x, neutral), dim, distance))
    return x


def _cumprod(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    return _scan(
        torch.mul, 1, x.to(dtype or (x.dtype if x.is_floating_point() else torch.long)), dim
    )


def _log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    gap = torch.where(x == y, 0.0, (x - y).abs())  # Equal infinities have no difference.
    return torch.maximum(x, y) + (-gap).exp().log1p()


def _positions(x: Tensor, dim: int) -> Tensor:
    return torch.ones_like(x, dtype=torch.long).cumsum(dim) - 1


def _running_extreme(beats: Callable[..., Tensor], x: Tensor, dim: int) -> Any:
    """Of equal values the last one counts, and a NaN beats any number."""
    if type(x.shape[dim]) is not int:
        return NotImplemented
    values, indices = x.clone(), _positions(x, dim)
    for distance in _doublings(x.shape[dim]):
        earlier = _delayed(values, values, dim, distance)
        wins = beats(earlier, values) | ((earlier != earlier) & (values == values))
        values = torch.where(wins, earlier, values)
        indices = torch.where(wins, _delayed(indices, indices, dim, distance), indices)
    return values, indices


def _picked(x: Tensor, dim: int, index: Tensor, keepdim: bool) -> tuple[Tensor, Tensor]:
    values = x.gather(dim, index)
    return (values, index) if keepdim else (values.squeeze(dim), index.squeeze(dim))


def _ascending(x: Tensor, dim: int) -> Tensor:
    """The order in which NaNs come last."""
    keys = torch.where(x != x, math.inf, x) if x.is_floating_point() else x
    return keys.sort(dim).indices


def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    if x.dim() == 0:
        return _picked(x[None], 0, torch.zeros(1, dtype=torch.long), keepdim=False)
    return _picked(x, dim, _ascending(x, dim).narrow(dim, k - 1, 1), keepdim)


def _median(skips_nans: bool, x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """The lower of two middle values."""
    is_nan = x != x
    count = (~is_nan).long().sum(dim, keepdim=True)
    index = _ascending(x, dim).gather(dim, (count - 1).clamp(min=0) // 2)
    if not skips_nans:
        index = torch.where(count < x.shape[dim], is_nan.float().argmax(dim, keepdim=True), index)
    return _picked(x, dim, index, keepdim)


def _mode(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """The least of the most frequent values, at its last place."""
    if type(x.shape[dim]) is not int:
        return NotImplemented
    order = _ascending(x, dim)
    values, positions = x.gather(dim, order), _positions(x, dim).float()
    starts_run = values != _delayed(values, values, dim, 1)
    run_starts = _scan(torch.maximum, 0, torch.where(starts_run, positions, 0.0), dim)
    longest = (positions - run_starts).argmax(dim, keepdim=True)
    return _picked(x, dim, order.gather(dim, longest), keepdim)


def _sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """It becomes ONNX's TopK, which keeps equal values in their order."""
    return aten.sort.default(x, dim, descending)


def _extreme(op: Any, x: Tensor, dim: Sequence[int] = (), keepdim: bool = False) -> Any:
    if x.dim() == 0:
        return x.clone()
    return NotImplemented if dim else op(x, list(range(x.dim())), keepdim)


def _vector_norm(
    x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False, **options: Any
) -> Any:
    if dim or not keepdim or x.dim() == 0:
        return NotImplemented
    return aten.linalg_vector_norm.default(x, order, list(range(x.dim())), True, **options)


def _prod(x: Tensor, dims: Sequence[int], **_: Any) -> Tensor:
    for dim in sorted(dims, reverse=True):
        x = x.prod(dim)
    return x


def _histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    low, high = x.new_full((), min), x.new_full((), max)
    if min == max:
        margin = (x.min() == x.max()).to(x.dtype)
        low, high = x.min() - margin, x.max() + margin
    x = x.reshape(-1, 1)
    bin_index = ((x - low) * bins / (high - low)).floor().clamp(max=bins - 1)
    is_counted = (bin_index == torch.arange(bins, dtype=x.dtype)) & (x <= high)
    return is_counted.to(x.dtype).sum(0)


def _pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1).unbind()
    return torch.linalg.vector_norm(x[first] - x[second], p, dim=-1)


def _cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Any:
    """ONNX's takes classes, but no probabilities."""
    if not target.is_floating_point():
        return NotImplemented
    axis = min(x.dim() - 1, 1)
    target = target * (1 - label_smoothing) + label_smoothing / x.shape[axis]
    terms = (x.log_softmax(axis) * target).movedim(axis, -1)
    losses = -(terms if weight is None else terms * weight).sum(-1)
    return (torch.clone, torch.mean, torch.sum)[reduction](losses)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten._pdist_forward.default: _pdist,
    aten.amax.default: partial(_extreme, aten.amax.default),
    aten.amin.default: partial(_extreme, aten.amin.default),
    aten.cross_entropy_loss.default: _cross_entropy,
    aten.cummax.default: _along_an_axis(partial(_running_extreme, torch.gt)),
    aten.cummin.default: _along_an_axis(partial(_running_extreme, torch.lt)),
    aten.cumprod.default: _along_an_axis(_cumprod),
    aten.histc.default: _histc,
    aten.kthvalue.default: _kthvalue,
    aten.linalg_vector_norm.default: _vector_norm,
    aten.logcumsumexp.default: _along_an_axis(partial(_scan, _log_add_exp, -math.inf)),
    aten.median.default: lambda x: _median(False, x.reshape(-1), 0)[0],
    aten.median.dim: _along_an_axis(partial(_median, False)),
    aten.mode.default: _along_an_axis(_mode),
    aten.nanmedian.default: lambda x: _median(True, x.reshape(-1), 0)[0],
    aten.nanmedian.dim: _along_an_axis(partial(_median, True)),
    aten.sort.stable: _sort,
    torch.ops.prims.prod.default: _prod,
}
