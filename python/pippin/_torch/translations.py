"""Functions that the exporter lacks or gets wrong, in terms of those that it has."""

import math
from collections.abc import Callable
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


def _hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: torch.dtype | None = None,
    **_: Any,
) -> Any:
    """ONNX's op of this name has other coefficients."""
    dtype = dtype or torch.get_default_dtype()
    if window_length == 1:
        return torch.ones(1, dtype=dtype)
    period = window_length if periodic else window_length - 1
    return alpha - beta * (torch.arange(window_length, dtype=dtype) * (2 * math.pi) / period).cos()


_TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    torch.hamming_window: _hamming_window,
    torch.istft: _istft,
    torch.Tensor.istft: _istft,
}


class Translating(torch.overrides.TorchFunctionMode):
    """Applies the translations. One that returns NotImplemented leaves the call as it is."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _TRANSLATIONS:
            result = _TRANSLATIONS[func](*args, **kwargs)
            if result is not NotImplemented:
                return result
        return func(*args, **kwargs)
