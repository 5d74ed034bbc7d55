"""A small model for each TFLite operator. The expected values come from LiteRT."""

from tflite_cases import detection, quantised, recurrent, subgraphs, tensors
from tflite_cases.specs import CASES, assert_matches, const, floats, integers, tensor_of

__all__ = ["CASES", "HASHTABLES", "assert_matches", "const", "floats", "integers", "tensor_of"]

tensors.elementwise_cases()
tensors.window_cases()
tensors.linear_cases()
tensors.shape_cases()
tensors.index_cases()
recurrent.recurrent_cases()
quantised.quantised_cases()
quantised.sparse_case()
subgraphs.control_cases()
detection.detection_cases()
recurrent.integer_lstm_case()
subgraphs.stablehlo_cases()
HASHTABLES = subgraphs.hashtable_graph()
