"""Singular values, the eigenvalues of symmetric matrices, and functions of a matrix.

Singular vectors and eigenvectors are left out: their signs are arbitrary, and no other algorithm
gives LAPACK's.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pippin._torch.aten.factorisations import for_small_matrices, identity

aten = torch.ops.aten

_MOST_ROWS = 16
_TINY = 1e-30
_TAYLOR_TERMS, _MOST_SQUARINGS = 10, 32


def _orthogonalised(a: Tensor) -> tuple[Tensor, Tensor]:
    """A V, whose columns are orthogonal, and V: Jacobi's method, with disjoint pairs at once."""
    rows, count = a.shape[-2:]
    scale = a.abs().amax((-2, -1), keepdim=True).clamp(min=_TINY)
    both = torch.cat([a / scale, identity(a, count, count)], -2)
    own, rounds = torch.arange(count), []
    for total in range(count):
        partners = (total + count - own) % count
        tie_breaks = torch.where(partners > own, _TINY, -_TINY)
        rounds.append((partners, tie_breaks, (partners != own) / 2))
    sweeps = count - 1 if count <= 2 else 3 + count.bit_length()
    for partners, tie_breaks, halves in rounds * sweeps:
        other = both.index_select(-1, partners)
        mine, theirs = both.narrow(-2, 0, rows), other.narrow(-2, 0, rows)
        product = (mine * theirs).sum(-2, keepdim=True)
        gap = ((mine - theirs) * (mine + theirs)).sum(-2, keepdim=True)
        angle = (2 * product / torch.where(gap == 0, tie_breaks, gap)).atan() * halves
        both = both * angle.cos() + other * angle.sin()
    return both.narrow(-2, 0, rows) * scale, both.narrow(-2, rows, count)


def _symmetric(a: Tensor, triangle: str) -> Tensor:
    lower = a if triangle == "L" else a.mT
    return lower.tril() + lower.tril(-1).mT


def _svdvals(a: Tensor, *, driver: str | None = None) -> Any:
    columns, _ = _orthogonalised(a.mT if a.shape[-2] < a.shape[-1] else a)
    return columns.square().sum(-2).sqrt().sort(descending=True).values


def _eigvalsh(a: Tensor, triangle: str = "L") -> Any:
    """Shifted until none of its eigenvalues is negative, a matrix has its singular vectors."""
    a = _symmetric(a, triangle)
    shift = a.square().sum((-2, -1), keepdim=True).sqrt()
    _, vectors = _orthogonalised(a + shift * identity(a, *a.shape[-2:]))
    return (vectors * (a @ vectors)).sum(-2).sort().values


def _pinv(
    a: Tensor, *, atol: Tensor | None = None, rtol: Tensor | None = None, hermitian: bool = False
) -> Tensor:
    if a.shape[-2] < a.shape[-1]:
        return _pinv(a.mT, atol=atol, rtol=rtol).mT
    columns, vectors = _orthogonalised(_symmetric(a, "L") if hermitian else a)
    values = columns.square().sum(-2).sqrt()
    absolute = a.new_zeros(()) if atol is None else atol.to(a.dtype)
    if rtol is None:
        rtol = torch.where(absolute > 0, 0.0, torch.finfo(a.dtype).eps * a.shape[-2])
    relative = rtol.to(a.dtype)[..., None] * values.amax(-1, keepdim=True)
    is_kept = values > torch.maximum(absolute[..., None], relative)
    inverses = torch.where(is_kept, 1 / values, 0.0)[..., None, :]
    return (vectors * inverses) @ (columns * inverses).mT


def _matrix_exp(a: Tensor) -> Tensor:
    """Scaling and squaring. A matrix whose norm is beyond the squarings gives NaNs."""
    norm = a.abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    squarings = norm.clamp(min=1).log2().ceil()
    scaled, one = a / 2**squarings, identity(a, *a.shape[-2:])
    result = one
    for k in range(_TAYLOR_TERMS, 0, -1):
        result = one + scaled @ result / k
    for k in range(_MOST_SQUARINGS):
        result = torch.where(squarings > k, result @ result, result)
    return torch.where(squarings > _MOST_SQUARINGS, math.nan, result)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.linalg_eigvalsh.default: for_small_matrices(_eigvalsh, _MOST_ROWS),
    aten.linalg_matrix_exp.default: for_small_matrices(_matrix_exp),
    aten.linalg_pinv.atol_rtol_tensor: for_small_matrices(_pinv, _MOST_ROWS),
    aten.linalg_svdvals.default: for_small_matrices(_svdvals, _MOST_ROWS),
}
