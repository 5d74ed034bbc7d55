"""Scatters, selections, padding and pooling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    """ONNX has no mean, and wants as many values as indices."""
    if x.dim() == 0:
        flat = index.reshape(-1), source.reshape(-1)
        return x[None].scatter_reduce(0, *flat, reduce, include_self=include_self).reshape(())
    for axis, size in enumerate(index.shape):
        if source.shape[axis] != size:
            fewer = source.narrow(axis, 0, size)
            return x.scatter_reduce(dim, index, fewer, reduce, include_self=include_self)
    if reduce != "mean":
        return NotImplemented
    total = x.scatter_reduce(dim, index, source, "sum", include_self=include_self)
    count = torch.ones_like(x)
    count = count.scatter_reduce(
        dim, index, torch.ones_like(source), "sum", include_self=include_self
    )
    return total / count if x.is_floating_point() else total // count


def _scatter(x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str) -> Tensor:
    if not torch.is_tensor(source):
        source = x.new_full(index.shape, source)
    return x.scatter_reduce(dim, index, source, {"add": "sum", "multiply": "prod"}[reduce])


def _index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    if source.dim() > 0:
        shape = [-1 if axis == dim % source.dim() else 1 for axis in range(source.dim())]
        index = index.reshape(shape).expand(source.shape)
    return x.scatter_reduce(dim, index.long(), source, reduce, include_self=include_self)


def _put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    flat = x.reshape(-1).index_put([index.reshape(-1)], source.reshape(-1), accumulate)
    return flat.reshape(x.shape)


def _as_strided_scatter(
    x: Tensor, source: Tensor, size: Sequence[int], stride: Sequence[int], offset: int | None = None
) -> Any:
    if not x.is_contiguous() or x.storage_offset() != 0:
        return NotImplemented
    index = torch.full((), offset or 0)
    for count, step in zip(size, stride, strict=True):
        index = index[..., None] + torch.arange(count) * step
    return _put(x, index, source)


def _masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return x.reshape(-1).index_select(0, mask.reshape(-1).nonzero().squeeze(1))


def _pad_with_constant(x: Tensor, pad: Sequence[int], value: complex = 0) -> Any:
    if not x.is_complex() or value != 0:
        return NotImplemented
    return torch.view_as_complex(aten.constant_pad_nd(torch.view_as_real(x), [0, 0, *pad]))


def _pad(x: Tensor, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Any:
    """ONNX crops before it pads, and so loses what PyTorch would repeat."""
    if mode == "constant":
        return _pad_with_constant(x, pad, value or 0)
    if mode == "circular" or not any(type(size) is int and size < 0 for size in pad):
        return NotImplemented
    for step, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True)):
        last = x.shape[-1 - step] - 1
        index = torch.arange(-before, last + 1 + after)
        index = index.clamp(0, last) if mode == "replicate" else last - (last - index.abs()).abs()
        x = x.index_select(-1 - step, index)
    return x


def _avg_pool(
    op: Any,
    rank: int,
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The exporter ignores the divisor."""
    if divisor_override is None:
        return NotImplemented
    result = op(x, kernel, stride, padding, ceil_mode, False) / divisor_override
    for axis in range(-rank, 0):
        size, step, margin = (
            each[axis % len(each)] for each in (kernel, stride or kernel, padding)
        )
        starts = torch.arange(result.shape[axis]) * step - margin
        counts = (starts + size).clamp(max=x.shape[axis]) - starts.clamp(min=0)
        result = result * counts.to(x.dtype).reshape(-1, *[1] * (-1 - axis))
    return result


def _adaptive_max_pool(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The last axis goes first, so that the first of equal values counts."""
    pooled = x.shape[-len(sizes) :]
    positions = torch.arange(pooled.numel()).reshape(pooled).expand(x.shape)
    for axis in range(-1, -len(sizes) - 1, -1):
        length, count, best = x.shape[axis], sizes[axis], []
        for cell in range(count):
            start, end = cell * length // count, ((cell + 1) * length + count - 1) // count
            best.append(x.narrow(axis, start, end - start).argmax(axis, keepdim=True) + start)
        index = torch.cat(best, axis)
        x, positions = x.gather(axis, index), positions.gather(axis, index)
    return x, positions


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.adaptive_max_pool2d.default: _adaptive_max_pool,
    aten.adaptive_max_pool3d.default: _adaptive_max_pool,
    aten.as_strided_scatter.default: _as_strided_scatter,
    aten.avg_pool2d.default: partial(_avg_pool, aten.avg_pool2d.default, 2),
    aten.avg_pool3d.default: partial(_avg_pool, aten.avg_pool3d.default, 3),
    aten.constant_pad_nd.default: _pad_with_constant,
    aten.index_reduce.default: _index_reduce,
    aten.masked_select.default: _masked_select,
    aten.pad.default: _pad,
    aten.put.default: _put,
    aten.scatter.reduce: _scatter,
    aten.scatter.value_reduce: _scatter,
    aten.scatter_reduce.two: _scatter_reduce,
}
