"""LU, Cholesky and QR, and the systems that they solve, with a step for each row.

Pivots and signs are LAPACK's. Where PyTorch raises an error, as for a singular matrix, a model
gives infinities or NaNs.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

_MOST_ROWS = 64


def for_small_matrices(function: Callable[..., Any], most: int = _MOST_ROWS) -> Callable[..., Any]:
    """Declines unless the first argument is a real matrix of a fixed size that can be unrolled."""

    def decompose(a: Tensor, *args: Any, **kwargs: Any) -> Any:
        is_small = all(type(size) is int and 0 < size <= most for size in a.shape[-2:])
        return function(a, *args, **kwargs) if is_small and not a.is_complex() else NotImplemented

    return decompose


def _rows(a: Tensor) -> Tensor:
    return torch.arange(a.shape[-2])[:, None]


def _columns(a: Tensor) -> Tensor:
    return torch.arange(a.shape[-1])


def _row(a: Tensor, k: int) -> Tensor:
    return a.narrow(-2, k, 1)


def _column(a: Tensor, k: int) -> Tensor:
    return a.narrow(-1, k, 1)


def identity(a: Tensor, rows: int, columns: int) -> Tensor:
    """With the batch and the type of `a`."""
    ones = torch.arange(rows)[:, None] == torch.arange(columns)
    return ones.to(a.dtype).expand(*a.shape[:-2], rows, columns)


def _diagonal(a: Tensor) -> Tensor:
    on_it = torch.where(_rows(a) == _columns(a), a, 0.0)
    return on_it.sum(-1).narrow(-1, 0, min(a.shape[-2:]))


def _first_failure(fails: Tensor) -> Tensor:
    """LAPACK's `info`: a place that counts from 1, or 0."""
    return torch.where(fails.any(-1), fails.float().argmax(-1) + 1, 0).int()


def _swap_rows(a: Tensor, k: int, other: Tensor) -> Tensor:
    is_other = _rows(a) == other
    chosen = torch.where(is_other, a, 0.0).sum(-2, keepdim=True)
    return torch.where(_rows(a) == k, chosen, torch.where(is_other, _row(a, k), a))


def _lu_factor(a: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    rows, columns, pivots = _rows(a), _columns(a), []
    for k in range(min(a.shape[-2:])):
        best = torch.where(rows >= k, _column(a, k).abs(), -1.0).argmax(-2, keepdim=True)
        pivots.append(best.squeeze(-1) + 1)
        a = _swap_rows(a, k, best)
        lead = _column(_row(a, k), k)
        factors = _column(a, k) / torch.where(lead == 0, 1.0, lead)
        reduced = torch.where(columns == k, factors, a - factors * _row(a, k))
        a = torch.where((rows > k) & (columns >= k), reduced, a)
    return a, torch.cat(pivots, -1).int(), _first_failure(_diagonal(a) == 0)


def _permutation(lu: Tensor, pivots: Tensor) -> Tensor:
    """P, of A = P L U."""
    swapped = identity(lu, lu.shape[-2], lu.shape[-2])
    for k in range(pivots.shape[-1]):
        swapped = _swap_rows(swapped, k, pivots.narrow(-1, k, 1)[..., None].long() - 1)
    return swapped.mT


def _lu_unpack(lu: Tensor, pivots: Tensor, data: bool = True, permutation: bool = True) -> Any:
    if not (data and permutation):
        return NotImplemented
    rank = min(lu.shape[-2:])
    lower = lu.narrow(-1, 0, rank).tril(-1) + identity(lu, lu.shape[-2], rank)
    return _permutation(lu, pivots), lower, lu.narrow(-2, 0, rank).triu()


def _lu(a: Tensor, *, pivot: bool = True) -> Any:
    return _lu_unpack(*_lu_factor(a)[:2])


def _solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    if not left:
        return _solve_triangular(a.mT, b.mT, upper=not upper, unitriangular=unitriangular).mT
    rows, order = _rows(a), range(a.shape[-1])
    for k in reversed(order) if upper else order:
        known = _row(b, k) if unitriangular else _row(b, k) / _column(_row(a, k), k)
        b = torch.where(rows < k if upper else rows > k, b - _column(a, k) * known, b)
        b = torch.where(rows == k, known, b)
    return b


def _triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    system = a.mT if transpose else a
    x = _solve_triangular(system, b, upper=upper != transpose, unitriangular=unitriangular)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:]).clone()


def _lu_solve(
    lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    if not left:
        return _lu_solve(lu, pivots, b.mT, adjoint=not adjoint).mT
    permutation = _permutation(lu, pivots)
    if adjoint:
        y = _solve_triangular(lu.mT, b, upper=False)
        return permutation @ _solve_triangular(lu.mT, y, upper=True, unitriangular=True)
    y = _solve_triangular(lu, permutation.mT @ b, upper=False, unitriangular=True)
    return _solve_triangular(lu, y, upper=True)


def _solve(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    lu, pivots, info = _lu_factor(a)
    is_vector = b.dim() == 1 or b.shape == a.shape[:-1]
    x = _lu_solve(lu, pivots, b[..., None] if is_vector else b, left=left)
    return x.squeeze(-1) if is_vector else x, lu, pivots, info


def _inverse(a: Tensor, *, check_errors: bool = False) -> Any:
    lu, pivots, info = _lu_factor(a)
    return _lu_solve(lu, pivots, identity(a, *a.shape[-2:])), info


def _cholesky(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    a = a.mT if upper else a
    rows, columns = _rows(a), []
    for k in range(a.shape[-1]):
        column = torch.where(rows >= k, _column(a, k) / _column(_row(a, k), k).sqrt(), 0.0)
        columns.append(column)
        a = a - column * column.mT
    lower = torch.cat(columns, -1)
    return lower.mT if upper else lower, _first_failure(~(_diagonal(lower) > 0))


def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    return _solve_triangular(lower.mT, _solve_triangular(lower, b, upper=False), upper=True)


def _cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    return _cholesky_solve(identity(factor, *factor.shape[-2:]), factor, upper)


def _reflect(a: Tensor, reflectors: Tensor, k: int, tau: Tensor) -> Tensor:
    """Applies Householder's reflection whose vector lies below the diagonal, in column `k`."""
    rows = _rows(reflectors)
    vector = torch.where(rows > k, _column(reflectors, k), (rows == k).to(a.dtype))
    return a - tau * vector * (vector * a).sum(-2, keepdim=True)


def _geqrf(a: Tensor) -> Any:
    rows, columns, taus = _rows(a), _columns(a), []
    for k in range(min(a.shape[-2:])):
        column = _column(a, k)
        lead = _row(column, k)
        below = torch.where(rows > k, column, 0.0).square().sum(-2, keepdim=True)
        length = (lead * lead + below).sqrt()
        image = torch.where(below == 0, lead, torch.where(lead < 0, length, -length))
        tau = torch.where(below == 0, 0.0, (image - lead) / image)
        vector = torch.where(below == 0, 0.0, column / (lead - image))
        stored = torch.where(rows > k, vector, torch.where(rows == k, image, column))
        a = torch.where(columns == k, stored, a)
        a = torch.where(columns > k, _reflect(a, a, k, tau), a)
        taus.append(tau.squeeze(-1))
    return a, torch.cat(taus, -1)


def _ormqr(
    reflectors: Tensor, taus: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    if not left:
        return _ormqr(reflectors, taus, other.mT, transpose=not transpose).mT
    order = range(taus.shape[-1])
    for k in order if transpose else reversed(order):
        other = _reflect(other, reflectors, k, taus.narrow(-1, k, 1)[..., None])
    return other


def _householder_product(reflectors: Tensor, taus: Tensor) -> Tensor:
    return _ormqr(reflectors, taus, identity(reflectors, *reflectors.shape[-2:]))


def _qr(a: Tensor, mode: str = "reduced") -> Any:
    reflectors, taus = _geqrf(a)
    rank = a.shape[-2] if mode == "complete" else min(a.shape[-2:])
    q = a.new_zeros(0) if mode == "r" else _ormqr(reflectors, taus, identity(a, a.shape[-2], rank))
    return q, reflectors.narrow(-2, 0, rank).triu()


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    aten._linalg_solve_ex.default: _solve,
    aten.cholesky.default: lambda a, upper=False: _cholesky(a, upper=upper)[0],
    aten.cholesky_inverse.default: _cholesky_inverse,
    aten.cholesky_solve.default: _cholesky_solve,
    aten.geqrf.default: _geqrf,
    aten.linalg_cholesky_ex.default: _cholesky,
    aten.linalg_householder_product.default: _householder_product,
    aten.linalg_inv_ex.default: _inverse,
    aten.linalg_lu.default: _lu,
    aten.linalg_lu_factor_ex.default: _lu_factor,
    aten.linalg_lu_solve.default: _lu_solve,
    aten.linalg_qr.default: _qr,
    aten.linalg_solve_triangular.default: _solve_triangular,
    aten.lu_unpack.default: _lu_unpack,
    aten.ormqr.default: _ormqr,
    aten.triangular_solve.default: _triangular_solve,
}
DECOMPOSITIONS = {op: for_small_matrices(function) for op, function in _FUNCTIONS.items()}
