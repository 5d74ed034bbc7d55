"""Functions that the exporter lacks or gets wrong, in terms of those that it has.

These are replaced while a module is traced. Single ops are replaced later, by the package `aten`.
"""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional


def _istft(
    input: torch.Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: torch.Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Any:
    """The inverse transform and the overlapping sum are one transposed convolution."""
    if return_complex:
        return NotImplemented
    hop = hop_length or n_fft // 4
    if window is None:
        window = torch.ones(win_length or n_fft)
    margin = n_fft - window.shape[0]
    window = functional.pad(window, (margin // 2, margin - margin // 2))

    bins = torch.arange(n_fft // 2 + 1)
    turns = (bins[:, None] * torch.arange(n_fft)) % n_fft
    angles = turns.to(window.dtype) * (2 * math.pi / n_fft)
    # Each bin but the first and the middle one stands for its mirror image too.
    counts = 2 - ((bins == 0) | (2 * bins == n_fft)).to(window.dtype)
    scale = counts[:, None] * window / (math.sqrt(n_fft) if normalized else n_fft)
    basis = torch.cat([angles.cos() * scale, -angles.sin() * scale])[:, None]

    parts = torch.view_as_real(input)[..., : n_fft // 2 + 1, :, :]
    spectra = torch.cat([parts[..., 0], parts[..., 1]], -2)
    spectra = spectra if input.dim() == 3 else spectra[None]
    sound = functional.conv_transpose1d(spectra, basis, stride=hop)[:, 0]
    ones = torch.ones_like(spectra[:1, :1])
    envelope = functional.conv_transpose1d(ones, window.square()[None, None], stride=hop)[:, 0]

    start = n_fft // 2 if center else 0
    end = sound.shape[-1] - start if length is None else start + length
    sound = sound[:, start:end] / envelope[:, start:end]
    if length is not None:
        sound = functional.pad(sound, (0, length - sound.shape[-1]))
    return sound if input.dim() == 3 else sound[0]


def _cosine_window(
    weights: tuple[float, ...], length: int, periodic: bool, dtype: torch.dtype | None
) -> Any:
    """The exporter's windows are all periodic, and its Hamming window has other weights."""
    dtype = dtype or torch.get_default_dtype()
    if length == 1:
        return torch.ones(1, dtype=dtype)
    angles = (
        torch.arange(length, dtype=dtype) * (2 * math.pi) / (length if periodic else length - 1)
    )
    return sum(weight * (order * angles).cos() for order, weight in enumerate(weights))


def _hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: torch.dtype | None = None,
    device: Any = None,
) -> Any:
    return _cosine_window((alpha, -beta), window_length, periodic, dtype)


def _window(
    weights: tuple[float, ...],
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    device: Any = None,
) -> Any:
    return _cosine_window(weights, window_length, periodic, dtype)


def _searchsorted(
    sorted_sequence: torch.Tensor,
    input: torch.Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
) -> Any:
    if not torch.is_tensor(input):
        return NotImplemented
    bounds = sorted_sequence if sorted_sequence.dim() == 1 else sorted_sequence[..., None, :]
    values = input[..., None]
    is_after = bounds > values if right or side == "right" else bounds >= values
    return (~is_after).long().sum(-1).to(torch.int32 if out_int32 else torch.long)


def _bucketize(
    input: torch.Tensor, boundaries: torch.Tensor, *, out_int32: bool = False, right: bool = False
) -> Any:
    return _searchsorted(boundaries, input, out_int32=out_int32, right=right)


def _adaptive_max_pool(
    rank: int, input: torch.Tensor, output_size: Any, return_indices: bool = False
) -> Any:
    if return_indices:
        return NotImplemented
    sizes = [output_size] * rank if isinstance(output_size, int) else output_size
    for axis, count in enumerate(sizes, start=input.dim() - rank):
        if count is None:
            continue
        length, maxima = input.shape[axis], []
        for cell in range(count):
            start, end = cell * length // count, ((cell + 1) * length + count - 1) // count
            maxima.append(input.narrow(axis, start, end - start).amax(axis, keepdim=True))
        input = torch.cat(maxima, axis)
    return input


def _cdist(x1: torch.Tensor, x2: torch.Tensor, p: float = 2.0, compute_mode: str = "") -> Any:
    return torch.linalg.vector_norm(x1[..., None, :] - x2[..., None, :, :], p, dim=-1)


_TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    functional.adaptive_max_pool1d: partial(_adaptive_max_pool, 1),
    functional.adaptive_max_pool2d: partial(_adaptive_max_pool, 2),
    functional.adaptive_max_pool3d: partial(_adaptive_max_pool, 3),
    torch.blackman_window: partial(_window, (0.42, -0.5, 0.08)),
    torch.bucketize: _bucketize,
    torch.cdist: _cdist,
    torch.hamming_window: _hamming_window,
    torch.hann_window: partial(_window, (0.5, -0.5)),
    torch.istft: _istft,
    torch.searchsorted: _searchsorted,
    torch.Tensor.istft: _istft,
}


def _takes(translation: Callable[..., Any], args: Any, kwargs: Any) -> bool:
    try:
        inspect.signature(translation).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


class Translating(torch.overrides.TorchFunctionMode):
    """Leaves a call as it is if its translation lacks an argument, or gives NotImplemented."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _TRANSLATIONS and _takes(_TRANSLATIONS[func], args, kwargs):
            result = _TRANSLATIONS[func](*args, **kwargs)
            if result is not NotImplemented:
                return result
        return func(*args, **kwargs)
