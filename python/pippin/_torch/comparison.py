"""Compares an export, as Pippin runs it, with PyTorch's own results."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pippin._commands import inspect
from pippin._core import Error, UnsupportedError
from pippin._model import load
from pippin._torch.ports import Tensors
from pippin._torch.tracing import Trace

MIN_SNR = 60.0
"""That of any model that computes in fp32."""
_ELEMENT_TOLERANCE = 0.01
_ROUNDING_OF_ZERO = 1e-6
_VALUES_A_RUN = 64
_MOST_KEPT_BYTES = 2**31


def _snr(want: NDArray[Any], got: NDArray[Any]) -> float:
    error = np.square(want - got).sum()
    if error == 0 or (not want.any() and np.abs(got).max() < _ROUNDING_OF_ZERO):
        return math.inf
    signal = np.square(want).sum()
    return 10 * math.log10(signal / error) if signal > 0 else -math.inf


def measure(expected: torch.Tensor, got: NDArray[Any]) -> tuple[float, str]:
    """The SNR, and what is wrong, if anything."""
    want = expected.detach().numpy()
    if want.shape != got.shape:
        return -math.inf, f"has the shape {list(got.shape)} in place of {list(want.shape)}"
    if want.dtype.kind != "f":
        wrong = np.count_nonzero(want != got)
        return (-math.inf, f"differs in {wrong} of {want.size} values") if wrong else (math.inf, "")
    finite = np.isfinite(want) & np.isfinite(got)
    if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
        return -math.inf, "has other infinities or NaNs"
    want, got = want[finite].astype(np.float64), got[finite].astype(np.float64)
    snr = _snr(want, got)
    if not snr >= MIN_SNR:
        return snr, f"has an SNR of {snr:.0f} dB"
    if want.any():  # Large values must not drown small ones.
        tolerance = _ELEMENT_TOLERANCE * (np.abs(want) + np.median(np.abs(want[want != 0])))
        if wrong := np.count_nonzero(np.abs(want - got) > tolerance + _ROUNDING_OF_ZERO):
            return snr, f"differs in {wrong} of {want.size} values"
    return snr, ""


def _arrays(tensors: Tensors) -> dict[str, NDArray[Any]]:
    return {port: tensor.detach().numpy() for port, tensor in tensors.items()}


class _Recorder(torch.fx.Interpreter):
    def __init__(self, module: torch.fx.GraphModule) -> None:
        super().__init__(module)
        self.values: Tensors = {}

    def run_node(self, node: torch.fx.Node) -> Any:
        value = super().run_node(node)
        if torch.is_tensor(value) and not value.is_complex():
            self.values[node.name] = value.clone()
        return value


def _first_divergence(trace: Trace, inputs: Tensors) -> str | None:
    """The first node whose value is not that of the traced program. Empty if there is none, and
    None if the program does not take these inputs."""
    recorder = _Recorder(trace.program.module())
    try:
        recorder.run(*(inputs[port].clone() for port in trace.inputs))
    except Exception:
        return None
    known = inspect(trace.path, values=True).values
    names = [name for name in recorder.values if name in trace.nodes]
    inner = [name for name in names if name in known and name not in inputs]
    for start in range(0, len(inner), _VALUES_A_RUN):
        model = load(trace.path, outputs=inner[start : start + _VALUES_A_RUN])
        taken = _arrays({port.name: inputs[port.name] for port in model.inputs})
        for name, got in model.predict(taken).items():
            if measure(recorder.values[name], got)[1]:
                return trace.nodes[name]
    return ""


def cause_of_fault(trace: Trace, inputs: Tensors) -> str:
    try:
        node = _first_divergence(trace, inputs)
    except Error:
        return ""
    if node is None:
        return " The traced module does not take these sizes."
    if not node:
        return (
            " Each layer agrees with the trace, so the module does what a trace cannot hold: it may"
            " branch on a size, or change an attribute that is not a buffer."
        )
    return f" The first layer that diverges is '{node}'."


class Comparison:
    """Runs an export call by call. An export that differs is refused."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._model = load(trace.path)
        self._is_large = trace.weight_bytes > _MOST_KEPT_BYTES
        self.snr = math.inf
        self.calls = 0

    def run(self, inputs: Tensors, expected: Mapping[str, torch.Tensor]) -> Tensors:
        """Gives all of the export's outputs, once the expected ones agree."""
        shapes = ", ".join(f"{port} {list(x.shape)}" for port, x in list(inputs.items())[:3])
        if self._is_large and self.calls:
            # A model that runs twice keeps its weights in memory, where PyTorch has them already.
            self._model = load(self._trace.path)
        try:
            results = self._model.predict(_arrays(inputs))
        except Error as error:
            raise UnsupportedError(
                f"PyTorch runs {shapes}, but its export fails: {error}"
            ) from None
        self.calls += 1
        for port in expected.keys() - results.keys():
            raise UnsupportedError(f"PyTorch gives '{port}' for {shapes}, and its export does not")
        for port, want in expected.items():
            snr, fault = measure(want, results[port])
            if fault:
                raise UnsupportedError(
                    f"the export differs from PyTorch: in call {self.calls}, with {shapes}, "
                    f"'{port}' {fault}.{cause_of_fault(self._trace, inputs)}"
                )
            self.snr = min(self.snr, snr)
        return {port: torch.from_numpy(array.copy()) for port, array in results.items()}


def agreement(*comparisons: Comparison) -> dict[str, str]:
    """The notice for exports that have passed."""
    snr = min(comparison.snr for comparison in comparisons)
    calls = sum(comparison.calls for comparison in comparisons)
    closeness = "exactly" if snr == math.inf else f"at {snr:.0f} dB or more"
    text = f"the export agrees with PyTorch {closeness} in {calls} calls"
    return {"export_agrees": text}
