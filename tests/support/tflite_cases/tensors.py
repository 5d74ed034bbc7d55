"""Arithmetic, windows, shapes and indices."""

import numpy as np

from tflite_cases.specs import bools, case, const, floats, integers, register, tensor_of, weights
from tflite_models import (
    F32,
    I32,
    I64,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    VALID,
    Graph,
    schema,
)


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
        operands = [graph.input(floats(2, 3, 6)), tensor_of(graph, lengths)]
        spectrum = graph.op("RFFT2D", operands, dtype=np.complex64)
        flat = graph.op("RESHAPE", [spectrum, tensor_of(graph, [2, -1])], dtype=np.complex64)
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
