"""ONNX's backend interface on Pippin's executor, and single nodes as Caffe2 operators."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend import base

from pippin import _core
from pippin._arrays import dtype_name, to_array
from pippin._model import load


def _as_declared(value: Any, declared: onnx.TypeProto) -> Any:
    """In the types that NumPy itself lacks, such as bfloat16, and with strings as objects."""
    kind = declared.WhichOneof("value")
    if value is None:
        return None
    if kind == "optional_type":
        return _as_declared(value, declared.optional_type.elem_type)
    if kind == "sequence_type" and isinstance(value, list):
        return [_as_declared(item, declared.sequence_type.elem_type) for item in value]
    if kind == "tensor_type" and declared.tensor_type.elem_type:
        return value.astype(helper.tensor_dtype_to_np_dtype(declared.tensor_type.elem_type))
    return value


class BackendRep(base.BackendRep):
    """Reusable, and safe to share among threads."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = load(model)
        self._types = [output.type for output in model.graph.output]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a mapping, a list in the model's order, or the one array."""
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self._model.inputs]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(names):
                raise _core.BadInputError(f"expected {len(names)} inputs, got {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        inputs = {
            name: numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
            for name, value in inputs.items()
        }
        results = self._model.predict(inputs)
        outputs = base.namedtupledict("Outputs", list(results))
        return outputs(*map(_as_declared, results.values(), self._types))


class Caffe2Ops(NamedTuple):
    init_ops: list[bytes]
    """Serialised OperatorDefs, to run once."""
    ops: list[bytes]
    interface_blobs: list[str]
    """What `init_ops` make and `ops` read."""


Known = Mapping[str, np.ndarray[Any, Any] | onnx.TypeProto]


def _known_array(name: str, known: np.ndarray[Any, Any] | onnx.TypeProto) -> _core.Array:
    if not isinstance(known, onnx.TypeProto):
        return to_array(name, known)
    if not known.tensor_type.HasField("shape"):
        raise _core.UnsupportedError(
            f"'{name}' must be a tensor of known rank; its sizes may be free"
        )
    array = _core.Array()
    array.name = name
    array.dtype = dtype_name(helper.tensor_dtype_to_np_dtype(known.tensor_type.elem_type))
    array.shape = [
        d.dim_value if d.HasField("dim_value") else -1 for d in known.tensor_type.shape.dim
    ]
    return array


class NodeConverter:
    """Its new blobs get names that differ from all that it has seen or given. Use one a net."""

    def __init__(self) -> None:
        self._converter = _core.NodeConverter()

    def convert_node(self, node: onnx.NodeProto, opset: int, known: Known) -> Caffe2Ops:
        """`known` has the type of each value that the node reads, or a constant's elements."""
        arrays = [_known_array(name, value) for name, value in known.items()]
        return Caffe2Ops(*self._converter.convert_node(node.SerializeToString(), opset, arrays))


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise _core.UnsupportedError(f"the only device is CPU, not {device}")
        return BackendRep(model)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """At `opset_version`, or else at the newest opset of the installed onnx."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], "node", ports, results),
            opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        )
        return cls.prepare(model, device).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return _core.supports_device(device)

    @classmethod
    def supports_op(cls, op_type: str, domain: str = "") -> bool:
        return _core.supports_op(op_type, domain)

    @classmethod
    def convert_node(cls, node: onnx.NodeProto, opset: int, known: Known) -> Caffe2Ops:
        """For one node alone. For the nodes of a net, share a NodeConverter."""
        return NodeConverter().convert_node(node, opset, known)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
supports_op = Backend.supports_op
convert_node = Backend.convert_node
