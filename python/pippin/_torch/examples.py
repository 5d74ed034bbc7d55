"""Inputs for a module: those that the user gave, and others like them."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from pippin._core import BadInputError
from pippin._torch.ports import Tensors
from pippin._torch.sizes import Shapes, entries_of, is_name, span_of


def _drawn_for(shapes: Mapping[str, Any], dims: Mapping[str, Any]) -> dict[str, Any]:
    generator = torch.Generator().manual_seed(0)
    example = {}
    for port, shape in shapes.items():
        entries = [dims.get(size, 1) if is_name(size) else size for size in entries_of(shape)]
        example[port] = torch.randn([span_of(s).lowest for s in entries], generator=generator)
    return example


def _by_name(module: torch.nn.Module, values: tuple[Any, ...]) -> dict[str, Any]:
    try:
        return dict(inspect.signature(module.forward).bind(*values).arguments)
    except TypeError as error:
        raise BadInputError(f"the inputs do not suit the module's forward: {error}") from None


def read_examples(module: torch.nn.Module, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each is the arguments of one call, by name."""
    inputs = options.get("inputs")
    is_path = isinstance(inputs, str | os.PathLike)
    if is_path and str(inputs).endswith(".npz"):
        try:
            with np.load(str(inputs)) as arrays:
                return [dict(arrays)]
        except (OSError, ValueError) as error:
            raise BadInputError(f"cannot read {inputs}: {error}") from None
    if inputs is None or is_path or (isinstance(inputs, list) and not inputs):
        if not options.get("shapes"):
            raise BadInputError(
                "a module needs an example: give `inputs` with tensors under the names of its "
                "forward, or `shapes` if they are all floats"
            )
        return [_drawn_for(options["shapes"], options.get("dims") or {})]
    examples = []
    for given in inputs if isinstance(inputs, list) else [inputs]:
        if not isinstance(given, Mapping):
            given = _by_name(module, given if isinstance(given, tuple) else (given,))
        examples.append(dict(given))
    return examples


def resized(tensors: Tensors, shapes: Shapes) -> Tensors:
    """Cuts or repeats each tensor, so that its values stay of the kind that the module takes."""
    results = {}
    for port, tensor in tensors.items():
        for axis, size in enumerate(shapes[port]):
            if size == tensor.shape[axis]:
                continue
            if tensor.shape[axis] == 0:
                raise BadInputError(f"the example for '{port}' is empty, so it cannot be enlarged")
            tensor = tensor.index_select(axis, torch.arange(size) % tensor.shape[axis])
        results[port] = tensor
    return results


def varied(tensors: Tensors, generator: torch.Generator) -> Tensors:
    """Floats are drawn at the example's scale. Others are shuffled, as they may be indices."""
    results = {}
    for port, tensor in tensors.items():
        if tensor.is_floating_point() and tensor.numel() > 0 and tensor.isfinite().all():
            spread = tensor.std(correction=0).item() or 1.0
            noise = torch.randn(tensor.shape, generator=generator, dtype=tensor.dtype)
            results[port] = tensor.mean() + spread * noise
        else:
            order = torch.randperm(tensor.numel(), generator=generator)
            results[port] = tensor.flatten()[order].reshape(tensor.shape)
    return results
