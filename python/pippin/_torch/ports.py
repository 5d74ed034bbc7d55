"""A module's nested arguments and results, as named tensors."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pippin._core import UnsupportedError

Tensors = dict[str, torch.Tensor]
NARROW_FLOATS = (torch.float16, torch.bfloat16)


def port_name(text: str) -> str:
    return re.sub(r"\W", "_", text)


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype in NARROW_FLOATS else tensor


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """The parts of a container that names them."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    names = getattr(value, "_fields", None) or getattr(value, "__match_args__", None)
    if isinstance(value, tuple) and names:
        return dict(zip(names, value, strict=False))
    return None


def _leaves(name: str, value: Any) -> list[tuple[str, Any]]:
    parts = _fields(value)
    if parts is None and isinstance(value, list | tuple):
        parts = dict(enumerate(value))
    if parts is None:
        return [(port_name(name), value)]
    return [leaf for key, part in parts.items() for leaf in _leaves(f"{name}_{key}", part)]


def _named(leaves: list[tuple[str, torch.Tensor]]) -> Tensors:
    names = [name for name, _ in leaves]
    for name in names:
        if names.count(name) > 1:
            raise UnsupportedError(f"two ports of the module would both be called '{name}'")
    return dict(leaves)


def input_tensors(arguments: Mapping[str, Any]) -> Tensors:
    """Copies, on the CPU. An argument that is no array is a constant, and gets no port."""
    tensors = []
    for name, value in (leaf for entry in arguments.items() for leaf in _leaves(*entry)):
        if isinstance(value, np.ndarray):
            value = torch.from_numpy(value.copy())
        if not torch.is_tensor(value):
            continue
        if value.is_complex():
            raise UnsupportedError(f"the input '{name}' is complex; pass its two parts")
        copy = value.detach().cpu().clone(memory_format=torch.contiguous_format)
        tensors.append((name, widened(copy)))
    return _named(tensors)


def with_tensors(name: str, value: Any, tensors: Tensors) -> Any:
    """The argument `value`, with each of its arrays taken from `tensors`."""
    parts = _fields(value)
    if parts is not None:
        new = {key: with_tensors(f"{name}_{key}", part, tensors) for key, part in parts.items()}
        return new if isinstance(value, Mapping) else type(value)(**new)
    if isinstance(value, list | tuple):
        items = [with_tensors(f"{name}_{i}", item, tensors) for i, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    return tensors.get(port_name(name), value)


def output_tensors(result: Any) -> Tensors:
    """A complex result gets a last axis for its two parts."""
    parts = _fields(result) or {"output": result}
    tensors = []
    for name, value in (leaf for key, part in parts.items() for leaf in _leaves(str(key), part)):
        if value is None:
            continue
        if isinstance(value, int | float | torch.SymInt):
            value = torch.full((), value)
        if not torch.is_tensor(value):
            raise UnsupportedError(f"the result '{name}' is a {type(value).__name__}, not a tensor")
        if value.is_complex():
            value = torch.view_as_real(value.resolve_conj())
        tensors.append((name, widened(value)))
    if not tensors:
        raise UnsupportedError("the module returns no tensor")
    return _named(tensors)
