"""Control flow, StableHLO and hash tables."""

import numpy as np
from flatbuffers import flexbuffers

from tflite_cases.specs import Spec, case, const, floats, integers, register, tensor_of
from tflite_models import (
    F32,
    I32,
    I64,
    Graph,
    schema,
    table,
)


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
    test.returning(test.op("LESS", [count, tensor_of(test, [4])], dtype=bool))
    count, x = body.input(I32([0])), body.input(floats(3))
    body.returning(
        body.op("ADD", [count, tensor_of(body, [1])], table("AddOptions"), I32), body.op("SIN", [x])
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
