"""PyTorch itself, as the engine that gives a verification its expected values."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Functions = Callable[[str, dict[str, "torch.Tensor"]], dict[str, "torch.Tensor"]]
"""Runs the function of that name. Inputs and results go by the ports of its export."""


class Engine:
    """`load` is called when the source must first run. `cause` explains a fault of the export."""

    def __init__(
        self,
        load: Callable[[], Functions],
        cause: Callable[[dict[str, "torch.Tensor"]], str] = lambda _: "",
    ) -> None:
        self._functions = cache(load)
        self._cause = cause
        self._last_inputs: dict[str, torch.Tensor] = {}

    def predict(self, function: str, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        import torch

        self._last_inputs = {port: torch.tensor(array) for port, array in inputs.items()}
        with torch.no_grad():
            results = self._functions()(function, dict(self._last_inputs))
        return {port: tensor.numpy(force=True) for port, tensor in results.items()}

    def locate_fault(self) -> str:
        """A sentence on where the export parts from PyTorch, on the last inputs."""
        return self._cause(self._last_inputs)
