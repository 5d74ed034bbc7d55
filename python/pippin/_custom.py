"""Custom conversion functions for `pippin.compat`.

Each chosen node becomes an op that nobody knows, which is converted to a custom layer. The layers
that the function built then take that layer's place.
"""

import copy
import itertools
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import onnx
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder
from onnx import helper, numpy_helper

import pippin
from pippin._options import PathLike

_DOMAIN = "pippin.compat"
_STAND_IN = "PippinStandIn"
_PLACES_BY_RANK = {1: [2], 2: [1, 2], 3: [2, 3, 4], 4: [1, 2, 3, 4], 5: [0, 1, 2, 3, 4]}


@dataclass
class Node:
    name: str
    op_type: str
    attrs: dict[str, Any]
    inputs: list[str]
    outputs: list[str]
    input_tensors: dict[str, Any]
    """The inputs that are constant."""


@dataclass
class Graph:
    shape_dict: dict[str, tuple[int | str | None, ...]]
    """Where an output of the node is missing, the function must add it."""
    onnx_coreml_shape_mapping: dict[str, list[int]] = field(default_factory=dict)
    """Before iOS 13, each value's places in [sequence, batch, channels, height, width]."""
    _names: set[str] = field(default_factory=set)

    def get_unique_edge_name(self, name: str) -> str:
        wishes = itertools.chain([name], (f"{name}_{number}" for number in itertools.count()))
        unique = next(w for w in wishes if w not in self._names and w not in self.shape_dict)
        self._names.add(unique)
        return unique


class Errors:
    def __init__(self) -> None:
        self.custom_layer_nodes: list[Node] = []

    def unsupported_op_configuration(
        self, builder: Any, node: Node, graph: Graph, message: str
    ) -> NoReturn:
        raise pippin.UnsupportedError(f"{node.op_type} '{node.name}': {message}")

    def missing_initializer(self, node: Node, message: str) -> NoReturn:
        raise pippin.UnsupportedError(f"{node.op_type} '{node.name}' needs a constant: {message}")


CustomFunction = Callable[[Any, Node, Graph, Errors], object]


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            found[node.output[0]] = node.attribute[0].t
    return found


class CustomNodes:
    def __init__(
        self,
        model: PathLike | onnx.ModelProto,
        functions: Mapping[str, CustomFunction],
        exact_ranks: bool,
    ) -> None:
        self.source = model
        self._exact_ranks = exact_ranks
        self._errors = Errors()
        self._built: list[tuple[Node, list[Any]]] = []
        if not functions:
            return
        own = (
            copy.deepcopy(model)
            if isinstance(model, onnx.ModelProto)
            else onnx.load(os.fspath(model))
        )
        self.source = own
        own.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
        for node in own.graph.node:
            if function := functions.get(node.name) or functions.get(node.op_type):
                self._replace(own, node, function)

    @property
    def any(self) -> bool:
        return bool(self._built)

    def _replace(
        self, model: onnx.ModelProto, proto: onnx.NodeProto, function: CustomFunction
    ) -> None:
        constants = _constants(model.graph)
        node = Node(
            proto.name or "_".join(proto.output),
            proto.op_type,
            {attribute.name: _attribute(attribute) for attribute in proto.attribute},
            list(proto.input),
            list(proto.output),
            {n: numpy_helper.to_array(constants[n]) for n in proto.input if n in constants},
        )
        types = pippin.inspect(model, values=True).values
        tensors = {n: t for n, t in types.items() if isinstance(t, pippin.TensorType)}
        graph = Graph({n: t.shape for n, t in tensors.items() if t.shape is not None})
        graph.onnx_coreml_shape_mapping = {
            name: list(_PLACES_BY_RANK[len(shape)])
            for name, shape in graph.shape_dict.items()
            if len(shape) in _PLACES_BY_RANK and not self._exact_ranks
        }
        variables = [name for name in node.inputs if name and name not in constants]
        self._built.append((node, self._layers(function, node, graph, variables)))

        for name in node.outputs:
            if name not in graph.shape_dict:
                raise pippin.UnsupportedError(
                    f"the shape of '{name}', from {node.op_type} '{node.name}', is not known; "
                    "declare it in the model, or set graph.shape_dict in the function"
                )
            declared = helper.make_tensor_value_info(
                name, onnx.TensorProto.FLOAT, graph.shape_dict[name]
            )
            for port in (
                *model.graph.output,
                *model.graph.value_info,
                model.graph.value_info.add(name=name),
            ):
                if port.name == name:
                    port.type.CopyFrom(declared.type)
        op_type = f"{_STAND_IN}{len(self._built) - 1}"
        proto.CopyFrom(
            helper.make_node(op_type, variables, node.outputs, node.name, domain=_DOMAIN)
        )

    def _layers(
        self, function: CustomFunction, node: Node, graph: Graph, variables: list[str]
    ) -> list[Any]:
        def feature(name: str) -> tuple[str, Any]:
            sizes = [
                size if isinstance(size, int) else 1 for size in graph.shape_dict.get(name, ())
            ]
            return name, datatypes.Array(*(sizes or [1]))

        builder = NeuralNetworkBuilder(
            [feature(name) for name in dict.fromkeys(variables)],
            [(name, None) for name in node.outputs],
            disable_rank5_shape_mapping=self._exact_ranks,
        )
        function(builder, node, graph, self._errors)
        layers = list(builder.nn_spec.layers)
        written = {name for layer in layers for name in layer.output}
        if missing := set(node.outputs) - written:
            raise pippin.BadInputError(
                f"the function for '{node.name}' does not compute {sorted(missing)}"
            )
        for name in sorted(
            {n for layer in layers for n in layer.input} & set(node.input_tensors) - written
        ):
            value = node.input_tensors[name].astype("float32")
            if self._exact_ranks:
                builder.add_load_constant_nd(f"load {name}", name, value, list(value.shape) or [1])
            else:
                builder.add_load_constant(f"load {name}", name, value, [1, 1, 1, *value.shape][-3:])
            layers.insert(0, builder.nn_spec.layers[-1])
        return layers

    def splice_into(self, spec: Any, allow_others: bool) -> None:
        if not self._built:
            return
        network = getattr(spec, spec.WhichOneof("Type"))
        layers = []
        for layer in network.layers:
            name = layer.custom.className
            if name.startswith(_STAND_IN):
                layers += self._rewired(int(name.removeprefix(_STAND_IN)), layer)
            elif name and not allow_others:
                raise pippin.UnsupportedError(f"{name} needs a function, or add_custom_layers=True")
            else:
                layers.append(copy.deepcopy(layer))
        del network.layers[:]
        network.layers.extend(layers)

    def _rewired(self, index: int, stand_in: Any) -> list[Any]:
        node, built = self._built[index]
        variables = [name for name in node.inputs if name and name not in node.input_tensors]
        blobs = dict(
            zip(variables + node.outputs, [*stand_in.input, *stand_in.output], strict=True)
        )
        layers = copy.deepcopy(built)
        for layer in layers:
            layer.name = f"{stand_in.name}/{layer.name}"
            for names in (layer.input, layer.output):
                names[:] = [blobs.get(name, f"{stand_in.name}/{name}") for name in names]
        return layers
