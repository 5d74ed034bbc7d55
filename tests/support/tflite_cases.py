"""A small model for each TFLite operator. The expected values come from LiteRT."""

from dataclasses import dataclass, field

import numpy as np
from flatbuffers import flexbuffers

from cli import assert_close
from tflite_models import (
    F32,
    I32,
    I64,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Graph,
    quantization,
    schema,
    table,
)

CASES = {}
random = np.random.default_rng(0)


@dataclass
class Spec:
    """A tensor of a case. A bare array is an input, and a list or an int an int32 constant."""

    role: str
    array: np.ndarray
    fields: dict = field(default_factory=dict)


def floats(*shape, low=-2, high=2):
    return random.uniform(low, high, shape).astype(F32)


def integers(*shape, low=-9, high=9, dtype=I32):
    return random.integers(low, high, shape, endpoint=True).astype(dtype)


def bools(*shape):
    return random.random(shape) < 0.5


def const(array, **fields):
    return Spec("constant", np.asarray(array), fields)


def weights(*shape):
    return const(floats(*shape, low=-0.7, high=0.7))


def state(*shape):
    return Spec("variable", np.zeros(shape))


def levels(dtype, shape, scale, zero=0, axis=0, role="input"):
    limits = np.iinfo(dtype)
    array = integers(
        *shape, low=max(limits.min + 1, -9999), high=min(limits.max, 9999), dtype=dtype
    )
    return Spec(role, array, {"quantization": quantization(scale, zero, axis)})


def result(dtype, scale, zero=0):
    return Spec("result", np.zeros((), dtype), {"quantization": quantization(scale, zero)})


def place(graph, spec):
    if spec is None:
        return -1
    if isinstance(spec, np.ndarray):
        return graph.input(spec)
    if not isinstance(spec, Spec):
        return graph.constant(np.array(spec, I32))
    if spec.role == "variable":
        return graph.variable(*spec.array.shape)
    if spec.role == "result":
        return graph.tensor(spec.array.dtype, **spec.fields)
    return getattr(graph, spec.role)(spec.array, **spec.fields)


def register(name, graph):
    number = sum(key.rpartition("-")[0] == name for key in CASES)
    CASES[f"{name}-{number}"] = graph


def case(name, inputs, kind=None, /, out=(F32,), custom=None, **options):
    graph = Graph()
    operands = [place(graph, spec) for spec in inputs]
    outputs = [place(graph, o) if isinstance(o, Spec) else graph.tensor(o) for o in out]
    graph.add(name, operands, outputs, kind and table(f"{kind}Options", **options), custom)
    register(name, graph.returning(*outputs))


def assert_matches(graph, got, want):
    """TFLite's integer kernels round in their own ways, so a quantised result may be a step off."""
    assert len(got) == len(want)
    for index, ours, theirs in zip(graph.body.outputs, got, want, strict=True):
        if graph.body.tensors[index].quantization:
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours.astype(I64), theirs.astype(I64), atol=1, rtol=0)
        else:
            assert_close(ours, theirs)


def elementwise_cases():
    plain = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1"
    for name in f"{plain} RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH".split():
        case(name, [floats(2, 9, low=-7, high=7)])
    for name in ("LOG", "RSQRT", "SQRT"):
        case(name, [floats(2, 5, low=0.1)])
    for name, fused in (("Add", RELU), ("Sub", RELU6), ("Mul", RELU_N1_TO_1), ("Div", RELU)):
        case(name.upper(), [floats(2, 3, 4), floats(3, 1)], name, fused_activation_function=fused)
    case("DIV", [integers(12), integers(12, low=1)], "Div", out=[I32])
    for name in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM"):
        case(name, [floats(3, 4), floats(4)])
        case(name, [integers(3, 4), integers(4, low=1)], out=[I32])
    for name in ("ADD", "MAXIMUM", "MINIMUM", "MULTIPLY"):
        case(f"STABLEHLO_{name}", [floats(3, 4), floats(3, 4)])
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        case(name, [integers(5, 4, low=0, high=2), integers(4, low=0, high=2)], out=[bool])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        case(name, [bools(3, 4), bools(4)], out=[bool])
    case("LOGICAL_NOT", [bools(6)], out=[bool])
    case("SQUARED_DIFFERENCE", [floats(3, 4), floats(4)])
    case("POW", [floats(3, 4, low=0.1), floats(4)])
    case("ADD_N", [floats(2, 3), floats(2, 3), floats(2, 3)])
    case("ATAN2", [F32([1, 1, -1, -2, 0, 0, 3, 0]), F32([2, -1, -3, 1, -1, 0, 0, 2])])
    case("BITWISE_XOR", [integers(6), integers(6)], out=[I32])
    case("RIGHT_SHIFT", [integers(8, low=-99, high=99), integers(8, low=-1, high=5)], out=[I32])
    case("BITCAST", [integers(6, dtype=np.int8)], out=[np.uint8])
    case("CAST", [floats(8, low=-9, high=9)], out=[I32])
    case("LEAKY_RELU", [floats(8)], "LeakyRelu", alpha=0.3)
    case("PRELU", [floats(1, 3, 3, 4), weights(1, 1, 4)])
    for approximate in (False, True):
        case("GELU", [floats(9)], "Gelu", approximate=approximate)
    case("SELECT", [bools(3), floats(3, 3), floats(3, 3)])
    case("SELECT_V2", [bools(3), floats(3, 3), floats(3, 1)])
    case("FAKE_QUANT", [floats(20)], "FakeQuant", min=-1.1, max=1.4, num_bits=5)
    case(
        "BUCKETIZE",
        [F32([[-3, 0, 0.5], [1, 7, -1]])],
        "Bucketize",
        boundaries=[-1, 0, 1],
        out=[I32],
    )


def window_cases():
    for padding in (SAME, VALID):
        window = {"padding": padding, "stride_h": 2, "stride_w": 3}
        dilated = {**window, "dilation_h_factor": 2, "fused_activation_function": RELU6}
        x = floats(2, 8, 10, 4)
        case("CONV_2D", [x, weights(5, 3, 2, 4), weights(5)], "Conv2D", **dilated)
        case("CONV_2D", [x, weights(6, 3, 3, 2), weights(6)], "Conv2D", **window)
        filters = [weights(1, 3, 2, 8), weights(8)]
        case("DEPTHWISE_CONV_2D", [x, *filters], "DepthwiseConv2D", depth_multiplier=2, **dilated)
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            case(name, [x], "Pool2D", filter_height=3, filter_width=4, **window)
        sizes = [1, 8, 9, 3] if padding == SAME else [1, 10, 10, 3]
        operands = [sizes, weights(3, 3, 4, 2), floats(1, 4, 3, 2), weights(3)]
        case("TRANSPOSE_CONV", operands, "TransposeConv", fused_activation_function=RELU, **window)
        operands = [floats(1, 5, 6, 7, 2), weights(2, 3, 2, 2, 3), weights(3)]
        case("CONV_3D", operands, "Conv3D", stride_d=1, dilation_d_factor=2, **window)
        sizes = [1, 2, 6, 6, 3] if padding == SAME else [1, 3, 7, 7, 3]
        operands = [sizes, weights(2, 3, 4, 3, 2), floats(1, 2, 3, 2, 2), weights(3)]
        case("CONV_3D_TRANSPOSE", operands, "Conv3D", stride_d=1, **window)
    for name, kind in (("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor")):
        for grid in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            for sizes in ([8, 18], [7, 4]):
                case(f"RESIZE_{name}", [floats(1, 4, 6, 2), sizes], f"Resize{kind}", **grid)
    case("DEPTH_TO_SPACE", [floats(1, 2, 3, 8)], "DepthToSpace", block_size=2)
    case("SPACE_TO_DEPTH", [floats(1, 4, 6, 2)], "SpaceToDepth", block_size=2)
    response = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.6}
    case(
        "LOCAL_RESPONSE_NORMALIZATION",
        [floats(1, 2, 2, 7)],
        "LocalResponseNormalization",
        **response,
    )


def linear_cases():
    for keep in (False, True):
        operands = [floats(2, 3, 4), weights(5, 4), weights(5) if keep else None]
        case(
            "FULLY_CONNECTED",
            operands,
            "FullyConnected",
            keep_num_dims=keep,
            fused_activation_function=RELU,
        )
        for name in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
            case(name, [floats(2, 3, 4), [-1, 0, 2]], "Reducer", keep_dims=keep)
    case("MEAN", [integers(4, 5), [1]], "Reducer", out=[I32])
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        case(name, [bools(9, 2), [1]], "Reducer", out=[bool])
    case("BATCH_MATMUL", [floats(2, 4, 3), floats(4, 5)], "BatchMatMul", adj_x=True)
    case("BATCH_MATMUL", [floats(2, 3, 4), floats(2, 5, 4)], "BatchMatMul", adj_y=True)
    case("ARG_MAX", [floats(3, 4), [-1]], "ArgMax", output_type=schema.TensorType.INT64, out=[I64])
    case("ARG_MIN", [floats(3, 4), [0]], "ArgMin", output_type=schema.TensorType.INT32, out=[I32])
    case("CUMSUM", [floats(3, 4), 1], "Cumsum", exclusive=True)
    case("CUMSUM", [floats(3, 4), 0], "Cumsum", reverse=True)
    case("SOFTMAX", [floats(3, 4)], "Softmax", beta=0.7)
    case("L2_NORMALIZATION", [floats(3, 4)], "L2Norm")
    for lengths in ([1, 8], [4, 4]):
        graph = Graph()
        operands = [graph.input(floats(2, 3, 6)), place(graph, lengths)]
        spectrum = graph.op("RFFT2D", operands, dtype=np.complex64)
        flat = graph.op("RESHAPE", [spectrum, place(graph, [2, -1])], dtype=np.complex64)
        parts = [graph.op(name, [flat]) for name in ("REAL", "IMAG", "COMPLEX_ABS")]
        register("RFFT2D", graph.returning(*parts))


def shape_cases():
    x = floats(3, 4, 5)
    case("RESHAPE", [x, [2, -1]])
    case("RESHAPE", [x], "Reshape", new_shape=[-1, 6])
    case("SQUEEZE", [floats(1, 3, 1)], "Squeeze")
    case("SQUEEZE", [floats(1, 3, 1)], "Squeeze", squeeze_dims=[-1])
    case("EXPAND_DIMS", [x, -2])
    case("TRANSPOSE", [x, [2, 0, 1]])
    case("CONCATENATION", [x, floats(3, 2, 5)], "Concatenation", axis=-2)
    case("PACK", [x, floats(3, 4, 5)], "Pack", values_count=2, axis=-1)
    case("UNPACK", [x], "Unpack", num=4, axis=1, out=[F32] * 4)
    case("SPLIT", [1, x], "Split", num_splits=2, out=[F32] * 2)
    case("SPLIT_V", [x, [1, -1, 2], 2], "SplitV", num_splits=3, out=[F32] * 3)
    case("SLICE", [x, [1, 0, 2], [2, -1, 2]])
    case("SLICE", [x, I32([1, 0, 2]), [2, -1, 2]])
    for bounds, masks in (
        ([[0, -1, 1], [2, 0, 9], [1, -2, 2]], {}),
        ([[1, 1, 1], [2, 3, 3], [1, -1, 1]], {"begin_mask": 3, "end_mask": 6}),
        ([[-1, 1, 2], [0, 3, 3], [1, 1, 1]], {"shrink_axis_mask": 5}),
        ([I32([-1, 1]), I32([0, 3]), [1, 1]], {"shrink_axis_mask": 1}),
        ([[0, 0, 1], [0, 0, 3], [1, 1, 1]], {"ellipsis_mask": 1, "new_axis_mask": 2}),
        ([[1, 1, 2], [2, 2, 2], [1, 1, 1]], {"offset": True}),
    ):
        case("STRIDED_SLICE", [x, *bounds], "StridedSlice", **masks)
    pads = [[0, 0], [2, 1], [0, 3]]
    case("PAD", [x, pads])
    case("PADV2", [x, pads, const(F32(1.5))])
    for mode in (0, 1):
        case("MIRROR_PAD", [x, pads], "MirrorPad", mode=mode)
    case("TILE", [x, [1, 2, 2]])
    case("BROADCAST_TO", [floats(3, 1), [2, 3, 4]])
    case("BROADCAST_ARGS", [I32([2, 1, 4]), I32([3, 1])], out=[I32])
    case("FILL", [[2, 3], floats()])
    case("ZEROS_LIKE", [x])
    case("REVERSE_V2", [x, [1]])
    case("REVERSE_SEQUENCE", [x, I32([2, 5, 1, 3])], "ReverseSequence", seq_dim=2, batch_dim=1)
    case("SHAPE", [x], "Shape", out_type=schema.TensorType.INT32, out=[I32])
    case("RANK", [x], out=[I32])
    case("RANGE", [np.array(2, I32), 11, 3], out=[I32])
    case("SPACE_TO_BATCH_ND", [floats(2, 3, 5, 2), [2, 3], [[1, 0], [0, 1]]])
    case("BATCH_TO_SPACE_ND", [floats(12, 2, 2, 2), [2, 3], [[1, 0], [0, 2]]])
    case("DILATE", [floats(2, 3), [2, 3], const(F32(7))])


def index_cases():
    x = floats(3, 4, 5)
    case("GATHER", [x, I32([[0, 3], [1, 1]])], "Gather", axis=1)
    case("GATHER", [x, I32([[0], [4], [2]])], "Gather", axis=-1, batch_dims=1)
    case("GATHER_ND", [x, I32([[0, 3], [2, 1]])])
    case("EMBEDDING_LOOKUP", [I32([2, 0, 2]), weights(3, 4)])
    case("HASHTABLE_LOOKUP", [I32([7, 3, 1]), [1, 4, 7], weights(3, 2)], out=[F32, np.uint8])
    case("SCATTER_ND", [I32([[1], [3], [1]]), floats(3, 2), [4, 2]])
    operands = [I32([[0, 1], [2, 0]]), [3, 2], floats(2), const(F32(-1))]
    case("SPARSE_TO_DENSE", operands, "SparseToDense")
    case("DYNAMIC_UPDATE_SLICE", [x, floats(1, 4, 2), I32([1, 0, 9])])
    case("SEGMENT_SUM", [floats(4, 2), [0, 0, 1, 2]])
    for kind in ("SUM", "PROD", "MAX", "MIN"):
        case(f"UNSORTED_SEGMENT_{kind}", [floats(5, 2), I32([2, 0, -1, 2, 1]), 3])
    case("ONE_HOT", [I32([0, 2, -1]), 4, const(F32(5)), const(F32(-1))], "OneHot", axis=0)
    case("TOPK_V2", [x, 2], out=[F32, I32])
    case("WHERE", [bools(3, 4)], out=[I64])
    case("UNIQUE", [F32([3, 1, 3, 2, 1])], "Unique", out=[F32, I32])
    case("MATRIX_DIAG", [floats(2, 3)])
    case("MATRIX_SET_DIAG", [floats(2, 4, 3), floats(2, 3)])


def lstm_weights(coupled=False, peephole=False, projected=False):
    """For 3 features and 4 cells, which a projection takes to 2."""

    def gates(*shape, count=4):
        return [None if coupled else weights(*shape), *(weights(*shape) for _ in range(count - 1))]

    peepholes = gates(4, count=3) if peephole else [None] * 3
    projection = [weights(2, 4), weights(2)] if projected else [None] * 2
    return [*gates(4, 3), *gates(4, 2 if projected else 4), *peepholes, *gates(4), *projection]


def recurrent_cases():
    def rnn_weights():
        return [weights(4, 3), weights(4, 4), weights(4), state(2, 4)]

    tanh = {"fused_activation_function": TANH}
    rows, sequence = floats(2, 3), floats(2, 5, 3)
    case("RNN", [rows, *rnn_weights()], "RNN", **tanh)
    for fused in (RELU, RELU_N1_TO_1):
        case(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            [sequence, *rnn_weights()],
            "SequenceRNN",
            fused_activation_function=fused,
        )
    operands = [sequence, *rnn_weights(), *rnn_weights(), None, None, None]
    case(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        operands,
        "BidirectionalSequenceRNN",
        merge_outputs=True,
        **tanh,
    )
    states = [state(2, 4), state(2, 4)]
    case("LSTM", [rows, *lstm_weights(peephole=True), *states], "LSTM", **tanh)
    name, kind = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    case(name, [sequence, *lstm_weights(), *states], kind, **tanh)
    case(
        name,
        [floats(5, 2, 3), *lstm_weights(), *states],
        kind,
        time_major=True,
        cell_clip=0.3,
        **tanh,
    )
    operands = [sequence, *lstm_weights(True, True, True), state(2, 2), state(2, 4)]
    case(name, operands, kind, proj_clip=0.4, **tanh)
    case(name, [sequence, *lstm_weights(), *states, *(weights(4) for _ in range(4))], kind, **tanh)
    operands = [
        sequence,
        *lstm_weights(),
        *lstm_weights(peephole=True),
        *states,
        *states,
        *[None] * 9,
    ]
    case(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        operands,
        "BidirectionalSequenceLSTM",
        time_major=False,
        out=[F32] * 2,
        **tanh,
    )
    operands = [rows, weights(4, 3), weights(4, 5), weights(2), state(2, 20)]
    case("SVDF", operands, "SVDF", rank=2, fused_activation_function=RELU)


def integer_lstm_case():
    """Its hidden value saturates at the range of the last intermediate."""
    graph = Graph()
    hidden = quantization(1 / 512)

    def gates(*shape):
        return [levels(np.int8, shape, 0.01, role="constant") for _ in range(4)]

    biases = [const(integers(4), quantization=quantization(0.0002)) for _ in range(4)]
    specs = [levels(np.int8, (1, 5, 3), 0.02), *gates(4, 3), *gates(4, 4)]
    operands = [place(graph, spec) for spec in (*specs, *[None] * 3, *biases, None, None)]
    for dtype, scale in ((np.int8, hidden), (np.int16, quantization(2**-12))):
        operands.append(graph.tensor(dtype, (1, 4), is_variable=True, quantization=scale))
    options = table("UnidirectionalSequenceLSTMOptions", fused_activation_function=TANH)
    name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    y = graph.op(name, [*operands, *[-1] * 4], options, np.int8, quantization=hidden)
    scales = [*[quantization(2**-12)] * 4, hidden]
    graph.body.operators[0].intermediates = [graph.tensor(np.int8, quantization=q) for q in scales]
    register(name, graph.returning(y))


def quantised_cases():
    window = {"padding": SAME, "stride_h": 1, "stride_w": 1}
    scales = np.array([0.002, 0.004, 0.003])
    for dtype, bias_type, scale, zero in ((np.int8, I32, 0.02, -5), (np.int16, I64, 0.0002, 0)):
        x = levels(dtype, (1, 4, 4, 3), scale, zero)
        bias = levels(bias_type, (3,), scale * scales, role="constant")
        y = [result(dtype, 0.03, zero)]
        filters = levels(np.int8, (3, 2, 2, 3), scales, role="constant")
        case(
            "CONV_2D", [x, filters, bias], "Conv2D", out=y, fused_activation_function=RELU, **window
        )
        filters = levels(np.int8, (1, 2, 2, 3), scales, axis=3, role="constant")
        case(
            "DEPTHWISE_CONV_2D",
            [x, filters, bias],
            "DepthwiseConv2D",
            out=y,
            depth_multiplier=1,
            **window,
        )
        case("DEQUANTIZE", [x])
        case("QUANTIZE", [floats(9)], out=y)
    x, y = levels(np.uint8, (2, 6), 0.02, 120), [result(np.uint8, 0.05, 100)]
    filters = levels(np.uint8, (3, 6), 0.005, 130, role="constant")
    case(
        "FULLY_CONNECTED",
        [x, filters, levels(I32, (3,), 0.0001, role="constant")],
        "FullyConnected",
        out=y,
    )
    case("ADD", [x, levels(np.uint8, (6,), 0.01, 3)], "Add", out=y)
    case("CONCATENATION", [x, levels(np.uint8, (1, 6), 0.01, 3)], "Concatenation", out=y)
    case("RESHAPE", [x, [12]], out=y)
    case("PAD", [x, [[1, 0], [0, 1]]], out=[result(np.uint8, 0.02, 120)])
    case("SOFTMAX", [x], "Softmax", beta=1, out=[result(np.uint8, 1 / 256)])
    case("EMBEDDING_LOOKUP", [I32([2, 0]), levels(np.int8, (3, 4), 0.1, role="constant")])

    graph = Graph()
    half = graph.op("DEQUANTIZE", [graph.constant(floats(9, 9).astype(np.float16))])
    register(
        "DEQUANTIZE",
        graph.returning(graph.op("MUL", [graph.input(floats(9)), half], table("MulOptions"))),
    )


def sparse_case():
    """A 4 by 6 matrix in blocks of 2 by 3, of which one is empty."""

    def indices(*values):
        return table("Uint8Vector", values=list(values))

    kind = schema.SparseIndexVector.Uint8Vector
    columns = table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        array_segments_type=kind,
        array_segments=indices(0, 1, 3),
        array_indices_type=kind,
        array_indices=indices(1, 0, 1),
    )
    rows, height, width = (table("DimensionMetadata", dense_size=size) for size in (2, 2, 3))
    sparsity = table(
        "SparsityParameters",
        traversal_order=[0, 1, 2, 3],
        block_map=[0, 1],
        dim_metadata=[rows, columns, height, width],
    )
    graph = Graph()
    dense = graph.op("DENSIFY", [graph.constant(floats(18), shape=(4, 6), sparsity=sparsity)])
    product = graph.op("MUL", [graph.input(floats(4, 6)), dense], table("MulOptions"))
    register("DENSIFY", graph.returning(product))


def unary_subgraph(graph, name):
    inner = Graph(graph.model)
    return inner.returning(inner.op(name, [inner.input(floats(3))], shape=[3])).index


def control_cases():
    for condition in (True, False):
        graph = Graph()
        sides = table(
            "IfOptions",
            then_subgraph_index=unary_subgraph(graph, "SIN"),
            else_subgraph_index=unary_subgraph(graph, "EXP"),
        )
        operands = [graph.input(np.array([condition])), graph.input(floats(3))]
        register("IF", graph.returning(graph.op("IF", operands, sides)))

    graph = Graph()
    test, body = Graph(graph.model), Graph(graph.model)
    count, _ = test.input(I32([0])), test.input(floats(3))
    test.returning(test.op("LESS", [count, place(test, [4])], dtype=bool))
    count, x = body.input(I32([0])), body.input(floats(3))
    body.returning(
        body.op("ADD", [count, place(body, [1])], table("AddOptions"), I32), body.op("SIN", [x])
    )
    outputs = [graph.tensor(I32), graph.tensor(F32)]
    parts = table("WhileOptions", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    graph.add("WHILE", [graph.input(I32([1])), graph.input(floats(3))], outputs, parts)
    register("WHILE", graph.returning(*outputs))

    graph = Graph()
    composite = table(
        "StableHLOCompositeOptions",
        name="test.wave",
        decomposition_subgraph_index=unary_subgraph(graph, "COS"),
        composite_attributes=list(flexbuffers.Dumps({})),
    )
    wave = graph.op("STABLEHLO_COMPOSITE", [graph.input(floats(3))], composite, shape=[3])
    register("STABLEHLO_COMPOSITE", graph.returning(wave))

    def handle(owner):
        name = table("VarHandleOptions", container="", shared_name="total")
        return owner.op("VAR_HANDLE", [], name, type=schema.TensorType.RESOURCE)

    graph = Graph()
    setup = Graph(graph.model)
    setup.add("ASSIGN_VARIABLE", [handle(setup), setup.constant(floats(3))], [])
    graph.add("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=setup.index))
    total = handle(graph)
    before = graph.op("READ_VARIABLE", [total], shape=[3])
    graph.add(
        "ASSIGN_VARIABLE",
        [total, graph.op("ADD", [before, graph.input(floats(3))], table("AddOptions"))],
        [],
    )
    register("READ_VARIABLE", graph.returning(graph.op("READ_VARIABLE", [total], shape=[3])))


def combining_subgraph(graph, name):
    """Of two scalars. Without a name it gives the second."""
    inner = Graph(graph.model)
    pair = [inner.input(floats()), inner.input(floats())]
    return inner.returning(inner.op(name, pair) if name else pair[1]).index


def stablehlo_cases():
    case("STABLEHLO_AND", [integers(9), integers(9)], out=[I32])
    case("STABLEHLO_SHIFT_LEFT", [integers(9), integers(9, low=0)], out=[I32])
    pads = {"edge_padding_low": [1, -1], "edge_padding_high": [0, 2], "interior_padding": [2, 1]}
    case("STABLEHLO_PAD", [floats(3, 4), const(F32([7]))], "StablehloPad", **pads)
    case(
        "STABLEHLO_GATHER",
        [floats(3, 4, 2), I64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]])],
        "StablehloGather",
        out=[Spec("result", floats(), {"shape": [2, 3, 2, 2]})],
        offset_dims=[2, 3],
        collapsed_slice_dims=[0],
        start_index_map=[1, 0],
        index_vector_dim=2,
        slice_sizes=[1, 2, 2],
    )
    for name in (None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"):
        graph = Graph()
        starts = I64([[[0, 2], [1, 0], [2, 1]], [[0, 1], [2, 0], [0, 9]]])[:, : 3 if name else 1]
        options = table(
            "StablehloScatterOptions",
            update_window_dims=[2, 3],
            inserted_window_dims=[0],
            scatter_dims_to_operand_dims=[1, 0],
            index_vector_dim=2,
            update_computation_subgraph_index=combining_subgraph(graph, name),
        )
        operands = map(graph.input, (floats(3, 4, 2), starts, floats(*starts.shape[:2], 2, 2)))
        result = graph.op("STABLEHLO_SCATTER", operands, options)
        register("STABLEHLO_SCATTER", graph.returning(result))
    for name in ("STABLEHLO_ADD", "STABLEHLO_MAXIMUM"):
        graph = Graph()
        options = table(
            "StablehloReduceWindowOptions",
            window_dimensions=[2, 3],
            window_strides=[2, 1],
            base_dilations=[2, 1],
            window_dilations=[1, 2],
            padding=[1, 0, 2, 1],
            body_subgraph_index=combining_subgraph(graph, name),
        )
        operands = [graph.input(floats(4, 6)), graph.constant(F32([0.5]))]
        result = graph.op("STABLEHLO_REDUCE_WINDOW", operands, options)
        register("STABLEHLO_REDUCE_WINDOW", graph.returning(result))
    for index in (0, 1, 7):
        graph = Graph()
        branches = [unary_subgraph(graph, name) for name in ("SIN", "EXP", "ABS")]
        options = table("StablehloCaseOptions", branch_subgraph_indices=branches)
        operands = [graph.input(I32([index])), graph.input(floats(3))]
        result = graph.op("STABLEHLO_CASE", operands, options, shape=[3])
        register("STABLEHLO_CASE", graph.returning(result))


def hashtable_graph():
    """From numbers to words, and back from those words to other numbers."""
    kinds = schema.TensorType

    def handle(owner, number):
        key, value = (kinds.INT64, kinds.STRING)[:: 1 if number else -1]
        options = table("HashtableOptions", table_id=number, key_dtype=key, value_dtype=value)
        return owner.op("HASHTABLE", [], options, type=kinds.RESOURCE, shape=[1])

    def words(owner, *texts):
        offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        data = I32([len(texts), *offsets]).tobytes() + b"".join(texts)
        return owner.tensor(F32, [len(texts)], type=kinds.STRING, buffer=owner.buffer(data))

    graph = Graph()
    setup = Graph(graph.model)
    names = words(setup, b"one", b"three", b"five")
    setup.add("HASHTABLE_IMPORT", [handle(setup, 1), setup.constant(I64([1, 3, 5])), names], [])
    setup.add("HASHTABLE_IMPORT", [handle(setup, 0), names, setup.constant(I64([7, 8, 9]))], [])
    graph.add("CALL_ONCE", [], [], table("CallOnceOptions", init_subgraph_index=setup.index))
    forth, back = handle(graph, 1), handle(graph, 0)
    operands = [forth, graph.input(I64([5, 2, 1])), words(graph, b"none")]
    found = graph.op("HASHTABLE_FIND", operands, type=kinds.STRING)
    codes = graph.op("HASHTABLE_FIND", [back, found, graph.constant(I64([-1]))], dtype=I64)
    return graph.returning(codes, graph.op("HASHTABLE_SIZE", [back], dtype=I64))


def detection_cases():
    corners = floats(12, 2, low=0, high=0.5)
    boxes = np.concatenate([corners, corners + floats(12, 2, low=0.3, high=0.6)], 1)
    operands = [boxes, floats(12, low=0, high=1), 8, const(F32(0.4)), const(F32(0.2))]
    case("NON_MAX_SUPPRESSION_V4", operands, out=[I32, I32])
    case("NON_MAX_SUPPRESSION_V5", [*operands, const(F32(0))], out=[I32, F32, I32])
    soft = [*operands[:3], const(F32(0.8)), const(F32(0.2)), const(F32(0.25))]
    case("NON_MAX_SUPPRESSION_V5", soft, out=[I32, F32, I32])
    for regular in (False, True):
        options = {
            "max_detections": 4,
            "max_classes_per_detection": 1,
            "detections_per_class": 2,
            "use_regular_nms": regular,
            "nms_score_threshold": 0.3,
            "nms_iou_threshold": 0.5,
            "num_classes": 3,
            **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
        }
        operands = [
            floats(1, 12, 4),
            floats(1, 12, 4, low=0, high=1),
            const(floats(12, 4, low=0.2, high=0.8)),
        ]
        case(
            "TFLite_Detection_PostProcess",
            operands,
            out=[F32] * 4,
            custom=bytes(flexbuffers.Dumps(options)),
        )


elementwise_cases()
window_cases()
linear_cases()
shape_cases()
index_cases()
recurrent_cases()
quantised_cases()
sparse_case()
control_cases()
detection_cases()
integer_lstm_case()
stablehlo_cases()
HASHTABLES = hashtable_graph()
