"""Quantised and sparse tensors."""

import numpy as np

from tflite_cases.specs import case, floats, levels, register, result
from tflite_models import (
    I32,
    I64,
    RELU,
    SAME,
    Graph,
    schema,
    table,
)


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
