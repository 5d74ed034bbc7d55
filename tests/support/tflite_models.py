"""Builds small .tflite files with LiteRT's own schema, and runs them in LiteRT."""

import flatbuffers
import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

F32, I32, I64 = np.float32, np.int32, np.int64
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


def tensor_type(dtype):
    return getattr(schema.TensorType, np.dtype(dtype).name.upper())


def table(kind, /, **fields):
    """One of the schema's tables, from fields under the schema's names."""
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        first, *rest = name.split("_")
        attribute = first + "".join(word.capitalize() for word in rest)
        assert hasattr(made, attribute), f"{kind} has no {name}"
        setattr(made, attribute, value)
    return made


def quantization(scale, zero=0, axis=0):
    scale = np.atleast_1d(scale).astype(F32)
    zeros = np.broadcast_to(zero, scale.shape).astype(I64)
    return table("QuantizationParameters", scale=scale, zero_point=zeros, quantized_dimension=axis)


class Graph:
    """One subgraph. Tensors are their indices."""

    def __init__(self, model=None):
        self.model = model or table(
            "Model", version=3, operator_codes=[], subgraphs=[], buffers=[table("Buffer")]
        )
        self.index = len(self.model.subgraphs)
        self.body = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.body)
        self.feeds = {}

    def tensor(self, dtype, shape=(), **fields):
        index = len(self.body.tensors)
        fields = {"type": tensor_type(dtype), "name": f"t{self.index}_{index}", **fields}
        self.body.tensors.append(table("Tensor", shape=list(shape), **fields))
        return index

    def buffer(self, data):
        self.model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def input(self, array, **fields):
        index = self.tensor(array.dtype, array.shape, **fields)
        self.body.inputs.append(index)
        self.feeds[self.body.tensors[index].name] = array
        return index

    def constant(self, array, **fields):
        fields = {"shape": array.shape, **fields}
        return self.tensor(array.dtype, buffer=self.buffer(array.tobytes()), **fields)

    def variable(self, *shape):
        return self.tensor(F32, shape, is_variable=True)

    def add(self, name, inputs, outputs, options=None, custom=None):
        code = getattr(schema.BuiltinOperator, name) if custom is None else 32
        kind = table("OperatorCode", builtin_code=code, deprecated_builtin_code=min(code, 127))
        kind.version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has dropped its first.
        op = table("Operator", opcode_index=len(self.model.operatorCodes))
        op.inputs, op.outputs = list(inputs), list(outputs)
        if custom is not None:
            kind.customCode, op.customOptions = name, np.frombuffer(custom, np.uint8)
        options_name = type(options).__name__.removesuffix("T")
        if options and hasattr(schema.BuiltinOptions, options_name):
            op.builtinOptionsType = getattr(schema.BuiltinOptions, options_name)
            op.builtinOptions = options
        elif options:
            op.builtinOptions2Type = getattr(schema.BuiltinOptions2, options_name)
            op.builtinOptions2 = options
        self.model.operatorCodes.append(kind)
        self.body.operators.append(op)

    def op(self, name, inputs, options=None, dtype=F32, custom=None, **fields):
        """Adds an operator with one result."""
        result = self.tensor(dtype, **fields)
        self.add(name, inputs, [result], options, custom)
        return result

    def returning(self, *outputs):
        self.body.outputs = list(outputs)
        return self

    def serialise(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        path = folder / "model.tflite"
        path.write_bytes(self.serialise())
        return path


def interpreter(path, *delegates):
    """With TFLite's own kernels, not XNNPACK."""
    return litert.Interpreter(
        model_path=str(path),
        experimental_delegates=list(delegates),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )


def invoke(loaded, feeds):
    """The outputs in order. Inputs are resized to the feeds."""
    for port in loaded.get_input_details():
        if tuple(port["shape"]) != feeds[port["name"]].shape:
            loaded.resize_tensor_input(port["index"], feeds[port["name"]].shape)
    loaded.allocate_tensors()
    for port in loaded.get_input_details():
        loaded.set_tensor(port["index"], feeds[port["name"]])
    loaded.invoke()
    return [loaded.get_tensor(port["index"]) for port in loaded.get_output_details()]


def metadata_buffer():
    """An input with a mean and a deviation, and an output with a file of labels."""
    builder = flatbuffers.Builder()

    def record(offsets, numbers=()):
        builder.StartObject(8)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in numbers:
            builder.PrependUint8Slot(slot, number, 0)
        return builder.EndObject()

    def list_of(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    mean, deviation = (builder.CreateNumpyVector(F32([n])) for n in (127.5, 63.25))
    source = record({4: list_of(record({1: record({0: mean, 1: deviation})}, [(0, 1)]))})
    scores = record({6: list_of(record({0: builder.CreateString("labels.txt")}, [(2, 2)]))})
    subgraph = record({2: list_of(source), 3: list_of(scores)})
    builder.Finish(record({3: list_of(subgraph)}), b"M001")
    return bytes(builder.Output())
