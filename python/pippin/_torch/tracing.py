"""Drives torch.export and torch.onnx."""

import contextlib
import io
import logging
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import onnx_ir
import torch
from onnx_ir.passes.common import (
    ClearMetadataAndDocStringPass,
    NameFixPass,
    RemoveUnusedNodesPass,
)

from pippin._core import Error, UnsupportedError
from pippin._torch.aten import add_decompositions
from pippin._torch.ports import Tensors
from pippin._torch.sizes import Axes
from pippin._torch.translations import Translating
from pippin._torch.untrained import require_trained

_OPSET = 20
_FRAMEWORK = (str(Path(torch.__file__).parent), str(Path(__file__).parent), "<")
_WRAPPERS = re.compile(r"^inner\.?(caller\.?)?(module\b\.?)?")


@dataclass(frozen=True)
class Trace:
    path: Path
    weight_bytes: int
    program: torch.export.ExportedProgram
    inputs: list[str]
    nodes: dict[str, str]
    """By a value of the program, the name of the ONNX node that gives it."""
    lines: dict[str, str]
    """By node."""
    guarded_sizes: list[int]
    """The numbers with which the module compared a flexible size."""


class _Positional(torch.nn.Module):
    def __init__(self, inner: torch.nn.Module, inputs: list[str]) -> None:
        super().__init__()
        self.inner = inner
        self.inputs = inputs

    def forward(self, *tensors: torch.Tensor) -> Tensors:
        with Translating():
            results: Tensors = self.inner(dict(zip(self.inputs, tensors, strict=True)))
        return results


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and prints a whole graph when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _patches_for(module: torch.nn.Module) -> Any:
    """transformers' exporters know which parts of its models cannot be traced as they are."""
    base = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", ())
    has_its_models = any(isinstance(part, base) for part in module.modules())
    if not has_its_models or find_spec("transformers.exporters") is None:
        return contextlib.nullcontext()
    import_module("transformers.exporters.exporter_dynamo")  # It registers the patches.
    return import_module("transformers.exporters.utils").apply_patches("dynamo")


def _last_line(stack: str) -> str:
    frames = re.findall(r'File "([^"]+)", line (\d+)', stack)
    own = [f"{file}:{line}" for file, line in frames if not file.startswith(_FRAMEWORK)]
    return own[-1] if own else ""


def _module_of(node: torch.fx.Node) -> str:
    stack = list(node.meta.get("nn_module_stack", {}).values())
    return _WRAPPERS.sub("", stack[-1][0]) if stack else ""


def _failure(error: BaseException, program: Any) -> UnsupportedError:
    chain = [error]
    while chain[-1].__cause__ is not None:
        chain.append(chain[-1].__cause__)
    cause = (str(chain[-1]).strip() or repr(chain[-1])).splitlines()[0]
    if lacking := re.search(r"No ONNX function found for <OpOverload\(op='([^']+)'", cause):
        cause = f"its exporter has no translation of {lacking[1]}"
    location = _last_line("".join(traceback.format_tb(chain[-1].__traceback__)))
    if program is not None:
        location = ""
        blamed = re.search(r"translating node %(\w+)", " ".join(map(str, chain)))
        for node in program.graph.nodes:
            if blamed and node.name == blamed[1]:
                location = _last_line(node.meta.get("stack_trace") or "")
                location += f" in '{_module_of(node)}'" if _module_of(node) else ""
    where = f" at {location.strip()}" if location else ""
    return UnsupportedError(f"PyTorch cannot export the module{where}: {cause}")


def _guarded_sizes(program: torch.export.ExportedProgram) -> list[int]:
    values = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    sizes = (size for value in values for size in getattr(value, "shape", ()))
    symbol = next((size for size in sizes if isinstance(size, torch.SymInt)), None)
    guards = symbol.node.shape_env.guards if symbol is not None else []
    simple = (guard.expr for guard in guards if guard.expr.is_Relational)
    return sorted({int(e.rhs) for e in simple if e.lhs.is_Symbol and e.rhs.is_Integer})


def _name_nodes(model: onnx_ir.Model, program: Any) -> tuple[dict[str, str], dict[str, str]]:
    """Names each node after its module. Gives `Trace.nodes` and `Trace.lines`."""
    origins = {node.name: node for node in program.graph.nodes}
    nodes, lines = {}, {}
    for index, node in enumerate(model.graph):
        made_from = re.match(r"%(\w+)", node.metadata_props.get("pkg.torch.onnx.fx_node", ""))
        origin = origins.get(made_from[1]) if made_from else None
        if origin is None:
            continue
        node.name = f"{_module_of(origin)}/{node.op_type}_{index}".lstrip("/")
        nodes[origin.name] = node.name
        if line := _last_line(origin.meta.get("stack_trace") or ""):
            lines[node.name] = line
    return nodes, lines


def _name_sizes(graph: onnx_ir.Graph, axes: Mapping[str, Axes]) -> None:
    """Only the inputs keep flexible sizes. Pippin infers the others."""
    for value in (value for node in graph.all_nodes() for value in node.outputs):
        if value.shape is not None:
            value.shape = onnx_ir.Shape([s if isinstance(s, int) else None for s in value.shape])
    for value in graph.inputs:
        if value.name in axes:
            value.shape = onnx_ir.Shape(axes[value.name])


def trace(module: torch.nn.Module, example: Tensors, axes: Mapping[str, Axes], path: Path) -> Trace:
    """Writes a module that takes and gives named tensors. `axes` names the flexible sizes."""
    inputs = list(example)
    flexible = tuple(
        {i: torch.export.Dim.AUTO for i, s in enumerate(axes.get(port, ())) if isinstance(s, str)}
        for port in inputs
    )
    tensors = tuple(x.clone() for x in example.values())
    program = None
    try:
        with _quiet(), _patches_for(module):
            traced = torch.export.export(
                _Positional(module, inputs), tensors, dynamic_shapes=(flexible,), strict=False
            )
            program = traced
            add_decompositions(traced)
            exported = torch.onnx.export(
                traced,
                input_names=inputs,
                output_names=list(traced.call_spec.out_spec.context),
                opset_version=_OPSET,
                optimize=False,
                verbose=False,
            )
    except Error:
        raise
    except Exception as error:
        raise _failure(error, program) from error
    model = exported.model
    RemoveUnusedNodesPass()(model)
    require_trained(map(traced.state_dict.get, model.graph.initializers))
    nodes, lines = _name_nodes(model, exported.exported_program)
    _name_sizes(model.graph, axes)
    NameFixPass()(model)
    ClearMetadataAndDocStringPass()(model)
    for value in [*model.graph.inputs, *model.graph.initializers.values(), *model.graph.outputs]:
        value.metadata_props.clear()
    onnx_ir.save(model, path, external_data=f"{path.name}.data")
    weight_bytes = sum(value.const_value.nbytes for value in model.graph.initializers.values())
    guarded = _guarded_sizes(traced)
    return Trace(path, weight_bytes, exported.exported_program, inputs, nodes, lines, guarded)
