"""RNNs and LSTMs."""

import numpy as np

from tflite_cases.specs import (
    case,
    const,
    floats,
    integers,
    levels,
    register,
    state,
    tensor_of,
    weights,
)
from tflite_models import (
    F32,
    RELU,
    RELU_N1_TO_1,
    TANH,
    Graph,
    quantization,
    table,
)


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
    operands = [tensor_of(graph, spec) for spec in (*specs, *[None] * 3, *biases, None, None)]
    for dtype, scale in ((np.int8, hidden), (np.int16, quantization(2**-12))):
        operands.append(graph.tensor(dtype, (1, 4), is_variable=True, quantization=scale))
    options = table("UnidirectionalSequenceLSTMOptions", fused_activation_function=TANH)
    name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    y = graph.op(name, [*operands, *[-1] * 4], options, np.int8, quantization=hidden)
    scales = [*[quantization(2**-12)] * 4, hidden]
    graph.body.operators[0].intermediates = [graph.tensor(np.int8, quantization=q) for q in scales]
    register(name, graph.returning(y))
