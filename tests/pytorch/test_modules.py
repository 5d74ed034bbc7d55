"""Modules and programs, against PyTorch's own results."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import pippin
from pippin._torch import translations


def assert_same(model, module, **inputs):
    with torch.no_grad():
        want = module(**inputs)
    got = model.predict({name: x.numpy() for name, x in inputs.items()})["output"]
    np.testing.assert_allclose(got, want, atol=0.02 * want.abs().max().item())


class Formula(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.formula = formula

    def forward(self, x):
        return self.formula(x)


class Smoother(nn.Module):
    def __init__(self, first, assigns):
        super().__init__()
        self.assigns = assigns
        self.register_buffer("level", torch.full((1, 4), first))

    def forward(self, x):
        if self.assigns:
            self.level = 0.5 * self.level + x
        else:
            self.level.mul_(0.5).add_(x)
        return self.level * 2


def inverse(**settings):
    def formula(x):
        window = torch.hamming_window(settings.get("win_length", 16))
        bins = torch.complex(x[..., 0], x[..., 1])
        return torch.istft(bins, 16, 4, window=window, **settings)

    return Formula(formula)


ZOO = {
    "convolutions": (lambda: nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)), (1, 3, 8, 8)),
    "attention": (lambda: nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), (1, 5, 16)),
    "weight_norm": (lambda: nn.utils.weight_norm(nn.Conv1d(2, 3, 3)), (1, 2, 9)),
    "writes_to_input": (lambda: nn.ReLU(inplace=True), (2, 8)),
    "istft": (inverse, (2, 9, 6, 2)),
    "istft_padded": (lambda: inverse(win_length=12, normalized=True, length=18), (9, 6, 2)),
    "istft_uncentred": (lambda: inverse(center=False), (1, 9, 6, 2)),
}


@pytest.mark.parametrize("name", ZOO)
def test_zoo(name, out):
    make, shape = ZOO[name]
    module = make().eval()
    done = pippin.convert(module, out, inputs=torch.randn(shape), verify=True)
    assert "export_agrees" in done.json["notice_codes"]
    assert_same(pippin.load(out), module, **{done.inputs[0].name: torch.randn(shape)})


def test_translations(out):
    def formula(x):
        ties = x.round()
        return [
            *ties.cummax(1),
            *torch.cummin(ties, dim=-1),
            *x.kthvalue(3, 1),
            x.cumprod(1),
            torch.cdist(x, x[:2] + 1, p=1),
            torch.searchsorted(torch.arange(-1.0, 2.0), ties, right=True),
            torch.searchsorted(ties.cummax(1).values, ties),
            torch.bucketize(ties, torch.arange(-1.0, 2.0)),
            nn.AdaptiveMaxPool2d((2, 3))(x[None]),
            nn.AdaptiveMaxPool1d(1)(x),
            x * torch.hann_window(7, periodic=False),
            x * torch.blackman_window(7),
        ]

    x = torch.randn(3, 7)
    pippin.convert(Formula(formula), out, inputs=torch.randn(3, 7), precision="fp32")
    for got, want in zip(pippin.load(out).predict({"x": x}).values(), formula(x), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_ports_and_constant_arguments(out):
    class Pair(nn.Module):
        def forward(self, left, rest, *, negates=False):
            total = left + rest[0] * rest[1]
            return {"total": -total if negates else total, "left": left}

    x, y, z = torch.randn(3, 2, 8)
    done = pippin.convert(Pair(), out, inputs={"left": x, "rest": [y, z], "negates": True})
    assert [port.name for port in done.inputs] == ["left", "rest_0", "rest_1"]
    assert [port.name for port in done.outputs] == ["total", "left_out"]
    got = pippin.load(out).predict({"left": x, "rest_0": y, "rest_1": z})
    np.testing.assert_allclose(got["total"], -(x + y * z), atol=0.02)


@pytest.mark.parametrize(("first", "assigns"), [(0.0, False), (3.0, False), (3.0, True)])
def test_buffer_becomes_state(first, assigns, out):
    module = Smoother(first, assigns)
    pippin.convert(module, out, inputs={"x": torch.randn(1, 4)}, verify=True)
    assert module.training and (module.level == first).all()
    model = pippin.load(out)
    for _ in range(4):
        assert_same(model, module, x=torch.randn(1, 4))


@pytest.mark.parametrize(
    "sizes",
    [
        {"dims": {"batch": (1, 6)}},
        {"shapes": {"input": ((1, 6), 4)}},
        {"shapes": {"input": "1x4,5x4"}},
        {"shapes": {"input": ("rows", 4)}, "dims": {"rows": [1, 5]}},
    ],
)
def test_flexible_sizes(sizes, out):
    module = nn.Linear(4, 8)
    pippin.convert(module, out, inputs={"input": torch.randn(1, 4)}, verify=True, **sizes)
    for rows in (1, 5):
        assert_same(pippin.load(out), module, input=torch.randn(rows, 4))


def test_bfloat16_module_is_left_as_it_was(out):
    module = nn.Linear(4, 8).bfloat16()
    pippin.convert(module, out, inputs=torch.randn(2, 4).bfloat16())
    assert module.weight.dtype == torch.bfloat16
    assert_same(pippin.load(out), copy.deepcopy(module).float(), input=torch.randn(2, 4))


def test_verify_tells_another_module(out):
    module, inputs = nn.Linear(4, 8), {"input": torch.randn(3, 4)}
    pippin.convert(module, out, inputs=inputs)
    assert pippin.verify(module, out, inputs=inputs).passed
    assert pippin.verify(nn.Linear(4, 8), out, inputs=inputs).status == "differs"


def test_state_outside_buffers_is_refused(out):
    class Counter(nn.Module):
        calls = 0

        def forward(self, x):
            self.calls += 1
            return x * (1 + self.calls // 1000)

    with pytest.raises(pippin.UnsupportedError, match="'calls', which is not a buffer"):
        pippin.convert(Counter(), out, inputs=torch.randn(4))
    assert not out.exists()


def test_late_echo_is_refused(out):
    class Echo(nn.Module):
        def __init__(self):
            super().__init__()
            self.line = [torch.zeros(4)] * 20

        def forward(self, x):
            self.line = [*self.line[1:], x]
            return x + self.line[0]

    with pytest.raises(pippin.UnsupportedError):
        pippin.convert(Echo(), out, inputs=torch.randn(4))


def test_counter_in_a_buffer(out):
    class Mean(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(4))
            self.register_buffer("count", torch.tensor(0.0))

        def forward(self, x):
            self.count += 1
            self.total += x
            return self.total / self.count

    module, inputs = Mean(), {"x": torch.randn(4)}
    pippin.convert(module, out, inputs=inputs, verify=True)
    assert pippin.verify(module, out, inputs=inputs).passed
    model = pippin.load(out)
    for _ in range(3):
        assert_same(model, module, x=torch.randn(4))


@pytest.mark.parametrize("is_odd", [lambda n: 10 < n < 15, lambda n: n == 7, lambda n: n % 2 == 1])
def test_branch_on_a_size_is_refused(is_odd, out):
    module = Formula(lambda x: -x if is_odd(x.shape[0]) else x * 2)
    with pytest.raises(pippin.UnsupportedError, match="differs from PyTorch"):
        pippin.convert(module, out, inputs=torch.randn(4, 2), dims={"batch": (2, 20)})


def test_example_of_zeros_hides_no_fault(out, monkeypatch):
    monkeypatch.setitem(translations._TRANSLATIONS, torch.sin, lambda x: x.tanh())
    with pytest.raises(pippin.UnsupportedError, match="differs from PyTorch"):
        pippin.convert(Formula(lambda x: torch.sin(x)), out, inputs=torch.zeros(8))


def test_verify_takes_every_example_to_pytorch(out, monkeypatch):
    monkeypatch.setitem(translations._TRANSLATIONS, torch.abs, lambda x: x.abs().clamp(max=100))
    examples = [{"x": torch.randn(8)} for _ in range(9)] + [{"x": torch.randn(8) * 1000}]
    with pytest.raises(pippin.VerificationError, match="export itself differs from PyTorch"):
        pippin.convert(Formula(lambda x: torch.abs(x)), out, inputs=examples, verify=True)


def test_samples_from_files_go_to_pytorch(out, tmp_path, monkeypatch):
    export = torch.onnx.export

    def with_fault(*args, **kwargs):
        program = export(*args, **kwargs)
        next(node for node in program.model.graph if node.op_type == "Sin").op_type = "Identity"
        return program

    monkeypatch.setattr(torch.onnx, "export", with_fault)
    # For the examples, which are small, the sine is its argument.
    module = nn.Sequential(Formula(lambda x: (x / 1000).sin()), nn.Linear(4, 4, bias=False))
    (tmp_path / "samples").mkdir()
    np.savez(tmp_path / "samples/large.npz", input=np.float32([[900, -2000, 1500, 3000]]))
    options = {"inputs": tmp_path / "samples", "shapes": {"input": (1, 4)}, "precision": "fp32"}
    pippin.convert(module, out, **options)
    with pytest.raises(
        pippin.VerificationError, match=r"(?s)is '0/Identity.*modules.py:\d+"
    ) as end:
        pippin.convert(module, out, verify=True, **options)
    assert end.value.conversion.status == "differs"


def test_pytorch_is_the_reference_between_steps(out):
    module = nn.Sequential(nn.Conv2d(3, 4, 8), nn.Flatten()).eval()
    edits = {"images": {"input": pippin.Image(scale=1 / 255)}, "labels": list("abcd")}
    calls = []
    module.register_forward_pre_hook(lambda _, given: calls.append(given[0]))
    done = pippin.convert(
        module, out, inputs=torch.randn(1, 3, 8, 8), post="softmax", verify=True, **edits
    )
    assert done.verification.json["reference"] == "PyTorch"
    assert calls[-1].min() >= 0 and calls[-1].max() <= 1


def test_fault_of_the_exporter_names_its_layer(out, monkeypatch):
    export = torch.onnx.export

    def with_fault(*args, **kwargs):
        program = export(*args, **kwargs)
        next(node for node in program.model.graph if node.op_type == "Sin").op_type = "Cos"
        return program

    monkeypatch.setattr(torch.onnx, "export", with_fault)
    module = nn.Sequential(nn.Linear(4, 4), Formula(lambda x: x.sin()), nn.Linear(4, 4))
    with pytest.raises(pippin.UnsupportedError, match=r"(?s)is '1/Cos.*test_modules.py:\d+"):
        pippin.convert(module, out, inputs=torch.randn(2, 4))


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        (lambda x: x if x.sum() > 0 else -x, r"cannot export the module at .*test_modules.py:\d+"),
        (lambda x: x + torch.randn_like(x), "draws random numbers"),
        (lambda x: x.igamma(x), "no translation of .*igamma"),
        (lambda x: "text", "not a tensor"),
    ],
)
def test_refusals(formula, complaint, out):
    with pytest.raises(pippin.UnsupportedError, match=complaint):
        pippin.convert(Formula(formula), out, inputs=torch.randn(4))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "needs an example"),
        ({"inputs": {"y": torch.ones(4)}}, "fails on its inputs"),
        ({"inputs": torch.ones(4), "shapes": {"y": (4,)}}, "no input 'y'"),
        ({"inputs": torch.ones(4), "dims": {"time": (1, 4)}}, "no input has a size called 'time'"),
    ],
)
def test_bad_input(options, complaint, out):
    with pytest.raises(pippin.BadInputError, match=complaint):
        pippin.convert(Formula(torch.relu), out, **options)


@pytest.mark.parametrize("name", ["m.mlpackage", "m.aimodel", "m.onnx"])
def test_no_path_in_the_model(name, tmp_path):
    module = nn.Sequential(nn.Linear(4, 4), Formula(lambda x: x.sin()))
    pippin.convert(module, tmp_path / name, inputs=torch.randn(2, 4))
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for trace in (Path(__file__).name, "site-packages", "pippin-", str(tmp_path)):
        assert trace.encode() not in written


def test_program_keeps_its_flexible_size(out):
    module = nn.Linear(4, 8)
    rows = torch.export.Dim("rows", min=1, max=9)
    program = torch.export.export(module, (torch.randn(3, 4),), dynamic_shapes=({0: rows},))
    pippin.convert(program, out, verify=True)
    assert_same(pippin.load(out), module, input=torch.randn(9, 4))


def test_program_file_with_state(out, tmp_path):
    module = Smoother(1.0, assigns=False)
    program = torch.export.export(copy.deepcopy(module), (torch.randn(1, 4),))
    torch.export.save(program, tmp_path / "m.pt2")
    with pytest.raises(pippin.BadInputError, match="trust-code"):
        pippin.convert(tmp_path / "m.pt2", out)
    pippin.convert(tmp_path / "m.pt2", out, trust_code=True, verify=True)
    model = pippin.load(out)
    for _ in range(3):
        assert_same(model, module, x=torch.randn(1, 4))
