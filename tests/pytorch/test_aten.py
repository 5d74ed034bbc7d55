"""The ops that Pippin decomposes, against PyTorch's own kernels, on the whole of their domains."""

import numpy as np
import pytest
import torch
from torch import linalg, special
from torch.nn import functional
from torch.utils import _pytree as pytree

import pippin

INF, NAN = float("inf"), float("nan")


class Formulas(torch.nn.Module):
    def __init__(self, formulas):
        super().__init__()
        self.formulas = formulas

    def forward(self, x):
        results = {name: pytree.tree_leaves(f(x)) for name, f in self.formulas.items()}
        return {f"{name}_{i}": y for name, ys in results.items() for i, y in enumerate(ys)}


def assert_as_pytorch(formulas, example, inputs, out, tolerance=2e-5):
    module = Formulas(formulas)
    pippin.convert(module, out, inputs=example, precision="fp32")
    model = pippin.load(out)
    for x in [example, *inputs]:
        got = model.predict({"x": x})
        for name, want in module(x).items():
            found = got[name].reshape(want.shape)
            np.testing.assert_allclose(found, want, 10 * tolerance, tolerance, err_msg=name)


def named(owner, names):
    return {name: getattr(owner, name) for name in names.split()}


def test_gamma_functions(out):
    formulas = named(torch, "lgamma digamma")
    formulas["trigamma"] = lambda x: x.polygamma(1)
    formulas["fourth"] = lambda x: x.polygamma(3)
    formulas["zeta"] = lambda x: special.zeta(x.abs() / 4 + 0.5, x.flip(0))
    wide = torch.cat([torch.arange(-20.3, 11), torch.logspace(-4, 4, 32)])
    assert_as_pytorch(formulas, torch.rand(64) * 3, [wide], out)


def test_error_functions(out):
    formulas = {"erfcx": lambda x: special.erfcx(x * 20 - 3), "ndtri": special.ndtri}
    formulas["erfinv"] = lambda x: (2 * x - 1).erfinv()
    inputs = [torch.linspace(0, 1, 65), torch.logspace(-30, 3, 65)]
    assert_as_pytorch(formulas, torch.rand(65), inputs, out)


def test_bessel_functions(out):
    names = "i0 i0e i1 i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1 spherical_bessel_j0 airy_ai"
    names += " modified_bessel_k0 modified_bessel_k1 scaled_modified_bessel_k1"
    inputs = [torch.linspace(-16, 16, 129), torch.logspace(-6, 1.8, 129)]
    assert_as_pytorch(named(special, names), torch.rand(129), inputs, out)


def test_chebyshev_polynomials(out):
    def of_each_degree(polynomial):
        return lambda x: polynomial(x, torch.arange(-1.0, 7)[:, None])

    names = " ".join(f"chebyshev_polynomial_{kind}" for kind in "tuvw")
    polynomials = named(special, f"{names} shifted_chebyshev_polynomial_u")
    formulas = {name: of_each_degree(each) for name, each in polynomials.items()}
    assert_as_pytorch(formulas, torch.rand(17), [torch.linspace(-2, 2, 17)], out)


def test_arithmetic(out):
    formulas = named(torch, "signbit frexp")
    for name, op in named(torch, "copysign fmax fmin hypot nextafter").items():
        formulas[name] = lambda x, op=op: op(x[:, None], x)
    edges = torch.tensor([0, -0.0, 1, -2, 0.99999994, 3e30, INF, -INF, NAN])
    assert_as_pytorch(formulas, torch.randn(9), [edges], out)


def test_factorisations(out):
    def definite(x):
        return x @ x.mT + torch.eye(3)

    def lu_solve(x, **options):
        return linalg.lu_solve(*linalg.lu_factor(x[..., :3]), definite(x), **options)

    formulas = {
        "lu": linalg.lu,
        "lu_tall": lambda x: linalg.lu_factor_ex(x.mT),
        "lu_adjoint": lambda x: lu_solve(x, adjoint=True),
        "lu_right": lambda x: lu_solve(x, left=False),
        "solve": lambda x: linalg.solve(x[..., :3], x[..., 3]),
        "inverse": lambda x: linalg.inv(definite(x)),
        "cholesky": lambda x: linalg.cholesky(definite(x), upper=True),
        "cholesky_solve": lambda x: torch.cholesky_solve(x, linalg.cholesky(definite(x))),
        "cholesky_inverse": lambda x: torch.cholesky_inverse(definite(x).triu(), upper=True),
        "triangular": lambda x: torch.triangular_solve(x, definite(x), transpose=True),
        "qr": linalg.qr,
        "qr_complete": lambda x: linalg.qr(x.mT, mode="complete"),
        "householder": lambda x: linalg.householder_product(*torch.geqrf(x.mT)),
    }
    assert_as_pytorch(formulas, torch.randn(2, 3, 4), [torch.randn(2, 3, 4)], out, 1e-4)


def test_spectra(out):
    formulas = named(linalg, "svdvals pinv")
    formulas["eigvalsh"] = lambda x: linalg.eigvalsh(x[..., :3], "U")
    formulas["exp"] = lambda x: linalg.matrix_exp(x[..., :3])
    inputs = [torch.ones(2, 3, 4), torch.zeros(2, 3, 4), torch.eye(3, 4).repeat(2, 1, 1)]
    assert_as_pytorch(formulas, torch.randn(2, 3, 4), inputs, out, 1e-4)


def test_singular_vectors_are_refused(out):
    with pytest.raises(pippin.UnsupportedError, match="no translation of aten._linalg_svd"):
        pippin.convert(Formulas({"svd": linalg.svd}), out, inputs=torch.randn(2, 2))


def test_reductions(out):
    formulas = named(torch, "amax median pdist")
    formulas |= {
        "medians": lambda x: x.median(1),
        "nanmedian": lambda x: torch.where(x > 1, NAN, x).nanmedian(0).values,
        "median_with_nans": lambda x: torch.where(x > 1, NAN, x).median(0).values,
        "mode": lambda x: x.round().mode(1),
        "stable": lambda x: x.round().sort(stable=True, descending=True),
        "logcumsumexp": lambda x: (x * 100).logcumsumexp(1),
        "norm": lambda x: linalg.norm(x, keepdim=True),
        "histc": lambda x: x.histc(5, -1, 2),
        "cross_entropy": lambda x: functional.cross_entropy(x, x.softmax(1), label_smoothing=0.1),
        "scalar": lambda x: x[0, 0].cummax(0),
    }
    assert_as_pytorch(formulas, torch.randn(4, 6), [torch.randn(4, 6).round()], out)


def test_indexing(out):
    def index():
        return torch.arange(4) // 3 * 2

    formulas = {
        "mean": lambda x: x.index_reduce(1, index(), x * 2, "mean", include_self=False),
        "product": lambda x: x.scatter(2, index()[None, None], x, reduce="multiply"),
        "put": lambda x: x.put(index(), x[0, :, 0], accumulate=True),
        "strided": lambda x: x.as_strided_scatter(x[0, :2, :3], (2, 3), (1, 4), 5),
        "replicate": lambda x: functional.pad(x, (-5, 3, 1, -1), "replicate"),
        "reflect": lambda x: functional.pad(x, (-2, 2), "reflect"),
        "divisor": lambda x: functional.avg_pool2d(x, 3, 2, 1, True, divisor_override=2),
        "indices": lambda x: functional.adaptive_max_pool2d(x.round(), (3, 2), True),
        "longer_fft": lambda x: torch.view_as_real(torch.fft.ifftn(x, s=(8,))),
    }
    assert_as_pytorch(formulas, torch.randn(2, 4, 5), [torch.randn(2, 4, 5)], out)
