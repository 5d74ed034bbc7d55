"""Exports an ExportedProgram, by way of its module."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pippin._core import BadInputError
from pippin._torch.calling import private_copy
from pippin._torch.engine import Functions
from pippin._torch.export import Export
from pippin._torch.modules import export_module, functions_of
from pippin._torch.ports import input_tensors
from pippin._torch.sizes import BATCH_NAMES

_EXAMPLE_FILE = "example.npz"


def _own_example(program: torch.export.ExportedProgram, module: torch.nn.Module) -> dict[str, Any]:
    if program.example_inputs is None:
        raise BadInputError("the program holds no example; give one with `inputs`")
    positional, named = program.example_inputs
    return dict(inspect.signature(module.forward).bind(*positional, **named).arguments)


def _own_sizes(program: torch.export.ExportedProgram, ports: list[str]) -> dict[str, Any]:
    """`shapes` and `dims` for those of the program's flexible sizes that have bounds."""
    given = program.graph_signature.user_inputs
    nodes = [node for node in program.graph.find_nodes(op="placeholder") if node.name in given]
    tensors = [node.meta["val"] for node in nodes if torch.is_tensor(node.meta["val"])]
    names: dict[Any, str] = {}
    shapes, dims = {}, {}
    for port, tensor in zip(ports, tensors, strict=True):
        entries: list[Any] = []
        for axis, size in enumerate(tensor.shape):
            symbol = size.node.expr if isinstance(size, torch.SymInt) else None
            bounds = program.range_constraints.get(symbol)
            if bounds is None or not bounds.upper.is_Integer:
                entries.append(None)
                continue
            entries.append(names.setdefault(symbol, f"{port}_{axis}"))
            dims[names[symbol]] = (max(int(bounds.lower), 1), int(bounds.upper))
        shapes[port] = entries
    return {"shapes": shapes, "dims": dims}


def export_program(
    program: torch.export.ExportedProgram, options: Mapping[str, Any], folder: Path
) -> Export:
    module = program.module()
    options = dict(options)
    if not isinstance(options.get("inputs"), Mapping | list | tuple | torch.Tensor):
        options["inputs"] = _own_example(program, module)
    dims = options.get("dims") or {}
    is_sized = options.get("shapes") or any(name in dims for name in BATCH_NAMES)
    if program.example_inputs is not None and not is_sized:
        example = input_tensors(_own_example(program, module))
        own = _own_sizes(program, list(example))
        options["dims"] = own["dims"] | dims
        options["shapes"] = {
            port: tuple(name or size for name, size in zip(names, example[port].shape, strict=True))
            for port, names in own["shapes"].items()
            if any(names)
        }
    return export_module(module, options, folder)


def _load(path: Path) -> torch.export.ExportedProgram:
    """Loading a .pt2 file can run code that it holds."""
    try:
        return torch.export.load(path)
    except Exception as error:
        raise BadInputError(f"{path}: PyTorch cannot load it: {error}") from error


def load_program_functions(path: Path, export: Export) -> Functions:
    program = _load(path)
    module = private_copy(program.module())
    return functions_of(module, _own_example(program, module), export)


def export_program_file(path: Path, options: Mapping[str, Any], folder: Path) -> Export:
    export = export_program(_load(path), options, folder)
    for example in export.defaults.pop("inputs", [])[:1]:
        np.savez(folder / _EXAMPLE_FILE, **example)
        export.defaults["inputs"] = str(folder / _EXAMPLE_FILE)
    return export
